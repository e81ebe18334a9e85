"""Making the views' predictions of the clean picture (x0) agree."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.indexing import gather_columns
from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.drawing import pixels_of
from gesso_backend.texturing.blending import Blend, ProjectedView, nearest
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.sampler import MultiViewSampler

SYNC_UNTIL = 0.8  # the last steps are left free, to heal what resampling did
_SHARED_ATTENTION_UNTIL = 0.3  # the steps that settle palette and style


def denoise(
    sampler: MultiViewSampler, sync: bool, attend: bool = False, preview_over: Sequence[ProjectedView] | None = None
) -> list[ProjectedView]:
    """All views step together. With `sync` they share x0, and each keeps its own epsilon, which preserves detail."""
    context, latents, sync_latents = sampler.context, sampler.start, LatentSync(sampler)
    in_latents, in_colour = sync_steps(context) if sync else ((), ())
    for step in sampler.steps():
        reference = shared_attention(context, step) if attend else None
        clean, noise = sampler.predict(sampler.constrained(latents, step), step, reference)
        if step in in_latents:
            clean = sync_latents(clean)
        elif step in in_colour:
            sampler.solver.shift(jump := colour_changes(sampler, clean))
            clean = clean + jump
        latents = sampler.solver.step(clean, noise, step)
        if preview_over is not None:
            sampler.show(clean, preview_over)
    return sampler.finished(latents)


def shared_attention(context: SamplingContext, step: int) -> dict[int, Any] | None:
    """Room for the front view's features, on the steps when all views attend to them."""
    return {} if context.sync != "off" and step < _SHARED_ATTENTION_UNTIL * context.settings.steps else None


class LatentSync:
    """Blends latents as `Blend.reproject` would. What each takes from the others is worked out once, for all steps."""

    def __init__(self, sampler: MultiViewSampler) -> None:
        self._sampler = sampler

    def __call__(self, clean: Tensor) -> Tensor:
        targets, sources, shares, own_shares = self._table
        cells = clean.transpose(0, 1).flatten(1)
        taken = gather_columns(cells, sources) * shares
        blended = (cells * own_shares).scatter_add_(1, targets.expand_as(taken), taken)
        return blended.view_as(clean.transpose(0, 1)).transpose(0, 1).contiguous()

    @cached_property
    def _table(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For pairs of cells: the one that takes, the one that gives, and its share. Then 1 for cells that get none."""
        sampler, (count, _, side, _) = self._sampler, self._sampler.noise.shape
        cells = torch.arange(count * side**2, dtype=torch.float32, device=sampler.noise.device)
        blend = Blend(sampler.projected(cells.view(count, 1, side, side)), sampler.context.settings.sync_power)
        pairs = [(cells[:0].long(), cells[:0].long(), cells[:0])] + [
            (pixels.index[index], nearest(visibility, blend.images)[:, 0].long(), weights)
            for pixels in pixels_of(sampler.views, sampler.views[0].size // side)
            for index, visibility, weights in blend.pairs(pixels.points, cells.new_zeros(len(pixels.index)))
        ]
        targets, sources, weights = map(torch.cat, zip(*pairs, strict=True))
        totals = torch.zeros_like(cells).index_add_(0, targets, weights)
        return targets, sources, weights / totals[targets].clamp_min(torch.finfo(totals.dtype).tiny), totals == 0


def colour_changes(sampler: MultiViewSampler, clean: Tensor) -> Tensor:
    """What blending the decoded views does to their latents. In this difference, the VAE's own error cancels."""
    vae = sampler.context.denoiser.quick_vae
    images = sampler.decoded(clean, vae)
    blended = Blend(sampler.projected(images), sampler.context.settings.sync_power).reproject(sampler.views, images)
    after, before = (sampler.by_picture(lambda some: vae.encode(to_srgb(some)), each) for each in (blended, images))
    return after - before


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
