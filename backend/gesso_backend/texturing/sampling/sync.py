"""Making the views' predictions of the clean picture (x0) agree."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.indexing import pick
from gesso_backend.images.colour import to_srgb
from gesso_backend.texturing.blending import Layer, nearest, reproject
from gesso_backend.texturing.sampling.context import Brief
from gesso_backend.texturing.sampling.sampler import Easel

SYNC_UNTIL = 0.8  # the last steps are left free, to heal what resampling did


class LatentSync:
    """Blends latents as `reproject` would. What each takes from each view is worked out once, for all the steps."""

    def __init__(self, easel: Easel) -> None:
        self._easel = easel

    def __call__(self, clean: Tensor) -> Tensor:
        sources, shares = self._table
        flat = clean.transpose(0, 1).flatten(1)
        return (pick(flat, sources) * shares).sum(1).view_as(clean.transpose(0, 1)).transpose(0, 1).contiguous()

    @cached_property
    def _table(self) -> tuple[Tensor, Tensor]:
        """Both (views + 1, cells of all views): the cell that each view lends, and its share. Last is its own."""
        views, (count, _, side, _) = self._easel.views, self._easel.noise.shape
        cells = torch.arange(count * side**2, device=self._easel.noise.device).view(count, 1, side, side)
        sources = cells.flatten().repeat(count + 1, 1)
        shares = torch.zeros_like(sources, dtype=torch.float32)
        layers = list(map(Layer.of, views, cells.float()))
        for view, own in zip(views, cells, strict=True):
            mask, points = view.points(stride=view.size // side)
            for number, layer in enumerate(layers):
                if len(targets := own[0][mask][(sighting := layer.view.sight(points)).index]):
                    sources[number, targets] = nearest(sighting, layer.image)[:, 0].long()
                    shares[number, targets] = layer.quality(sighting) ** self._easel.brief.settings.sync_power
        shares[-1] = ~shares.any(0)
        return sources, shares / shares.sum(0)


def sync_colours(easel: Easel, clean: Tensor) -> Tensor:
    """Blend the decoded views, and apply only the change, so that the VAE's own error cancels."""
    layers = easel.layers(clean)
    changes = []
    for layer in layers:
        easel.brief.reporter.checkpoint()
        blended = reproject(layers, layer, easel.brief.settings.sync_power)
        after, before = easel.brief.painter.encode(to_srgb(torch.stack([blended, layer.image])))
        changes.append(after - before)
    return clean + torch.stack(changes)


def sync_steps(brief: Brief) -> tuple[range, set[int]]:
    """The steps that sync in latent space, and those that sync in colour."""
    settings = brief.settings
    end = max(round(SYNC_UNTIL * settings.steps), 1)
    switch = min(round(settings.latent_sync_until * settings.steps), end)
    spread = np.linspace(end - 1, switch, settings.colour_syncs if switch < end else 0)
    return {
        "auto": (range(switch), set(spread.round().astype(int).tolist())),
        "latent": (range(end), set()),
        "colour": (range(0), set(range(end))),
        "off": (range(0), set()),
    }[brief.sync]
