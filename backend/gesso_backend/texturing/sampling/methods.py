"""Three ways to paint views that agree. Each returns the finished views, in linear light."""

from collections.abc import Callable, Sequence

from torch import Tensor

from gesso_backend.models.solver import add_noise
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import SHARP
from gesso_backend.texturing.blending import Blend, ProjectedView, nearest
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.repainting import TrimapStrengths, repaint
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import SYNC_UNTIL, denoise, shared_attention

_TEXT2TEX = TrimapStrengths(generate=1.0, update=0.3, update_below=1.0)


def synced(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """After SyncMVD."""
    return denoise(MultiViewSampler(context, views), sync=True, attend=True, preview_over=())


def interlaced(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """After TexFusion: within a step the views take turns, each starting from what the others have just made.

    Every point belongs to the view that sees it best. A turn noises that view's newest x0 back to the step's level.
    """
    sampler = MultiViewSampler(context, views)
    clean, noise = sampler.known.clone(), sampler.noise.clone()
    correction: Tensor | float = 0.0
    for step in sampler.steps():
        reference = shared_attention(context, step)
        for turn, view in enumerate(views):
            own, owners = (
                slice(turn, turn + 1),
                sampler.projected(clean)[: turn if step == sampler.first_step else None],
            )
            if owners and step <= SYNC_UNTIL * context.settings.steps:
                clean[own] = Blend(owners, SHARP, nearest).reproject([view], clean[own])
            latents = sampler.constrained(add_noise(clean, noise, context.noise_schedule[step]) + correction, step)
            clean[own], noise[own] = sampler.predict(latents[own], step, reference, first=turn)
        correction = sampler.solver.correction(clean, step)
        sampler.show(clean)
    return sampler.finished(clean)


def sequential(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """After Text2Tex: each view generates what is bare, updates what it sees better and keeps the rest."""
    blended = context.blended(views[0].surface)
    for view in views:
        repaint(context, blended, [view], _TEXT2TEX)
    return blended.projections


METHODS: dict[str, Callable[[SamplingContext, Sequence[View]], list[ProjectedView]]] = {
    "synced": synced,
    "interlaced": interlaced,
    "sequential": sequential,
}
