"""Making the views' predictions of the clean picture (x0) agree."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.indexing import gather_columns
from gesso_backend.images.colour import to_srgb
from gesso_backend.texturing.blending import ProjectedView, nearest, reproject
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.sampler import MultiViewSampler

SYNC_UNTIL = 0.8  # the last steps are left free, to heal what resampling did


class LatentSync:
    """Blends latents as `reproject` would. What each takes from each view is worked out once, for all the steps."""

    def __init__(self, sampler: MultiViewSampler) -> None:
        self._sampler = sampler

    def __call__(self, clean: Tensor) -> Tensor:
        sources, shares = self._table
        by_channel = clean.transpose(0, 1)
        blended = (gather_columns(by_channel.flatten(1), sources) * shares).sum(1)
        return blended.view_as(by_channel).transpose(0, 1).contiguous()

    @cached_property
    def _table(self) -> tuple[Tensor, Tensor]:
        """Both (views + 1, cells of all views): the cell to take from each view, and its share. Last is its own."""
        views, (count, _, side, _) = self._sampler.views, self._sampler.noise.shape
        cells = torch.arange(count * side**2, device=self._sampler.noise.device).view(count, 1, side, side)
        sources = cells.flatten().repeat(count + 1, 1)
        shares = torch.zeros_like(sources, dtype=torch.float32)
        projections = list(map(ProjectedView.of, views, cells.float()))
        power = self._sampler.context.settings.sync_power
        for view, own in zip(views, cells, strict=True):
            mask, points = view.points(stride=view.size // side)
            for number, projection in enumerate(projections):
                if len(targets := own[0][mask][(visibility := projection.view.project_visible(points)).index]):
                    sources[number, targets] = nearest(visibility, projection.image)[:, 0].long()
                    shares[number, targets] = projection.view_weight(visibility) ** power
        shares[-1] = ~shares.any(0)
        return sources, shares / shares.sum(0)


def sync_colours(sampler: MultiViewSampler, clean: Tensor) -> Tensor:
    """Blend the decoded views, and apply only the change, so that the VAE's own error cancels."""
    projections = sampler.projections(clean)
    changes = []
    for projection in projections:
        sampler.context.reporter.check_cancelled()
        blended = reproject(projections, projection, sampler.context.settings.sync_power)
        after, before = sampler.context.denoiser.encode(to_srgb(torch.stack([blended, projection.image])))
        changes.append(after - before)
    return clean + torch.stack(changes)


def sync_steps(context: SamplingContext) -> tuple[range, set[int]]:
    """The steps that sync in latent space, and those that sync in colour."""
    settings = context.settings
    end = max(round(SYNC_UNTIL * settings.steps), 1)
    switch = min(round(settings.latent_sync_until * settings.steps), end)
    spread = np.linspace(end - 1, switch, settings.colour_syncs if switch < end else 0)
    return {
        "auto": (range(switch), set(spread.round().astype(int).tolist())),
        "latent": (range(end), set()),
        "colour": (range(0), set(range(end))),
        "off": (range(0), set()),
    }[context.sync]
