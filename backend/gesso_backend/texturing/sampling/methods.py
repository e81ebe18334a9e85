"""Three ways to paint views that agree. Each returns the finished views, in linear light."""

from collections.abc import Callable, Sequence
from typing import Any

from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import SHARP
from gesso_backend.texturing.blending import ProjectedView, nearest, reproject
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.repainting import TrimapStrengths, repaint
from gesso_backend.texturing.sampling.sampler import MultiViewSampler, add_noise
from gesso_backend.texturing.sampling.sync import SYNC_UNTIL, LatentSync, sync_colours, sync_steps

_SHARED_ATTENTION_UNTIL = 0.3  # the steps that settle palette and style
_TEXT2TEX = TrimapStrengths(generate=1.0, update=0.3, update_below=1.0)


def synced(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """All views step together. They share x0, and each keeps its own epsilon, which preserves detail."""
    sampler = MultiViewSampler(context, views)
    in_latents, in_colour = sync_steps(context)
    latents, sync_latents = sampler.start, LatentSync(sampler)
    for step in sampler.steps():
        clean, noise = sampler.predict(sampler.constrained(latents, step), step, _reference(context, step))
        if step in in_latents:
            clean = sync_latents(clean)
        elif step in in_colour:
            clean = sync_colours(sampler, clean)
        latents = add_noise(clean, noise, context.noise_schedule[step + 1])
        sampler.show(clean)
    return sampler.projections(sampler.kept(latents))


def interlaced(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """After TexFusion: within a step the views take turns, each starting from what the others have just made.

    Every point belongs to the view that sees it best. A turn noises that view's newest x0 back to the step's level.
    """
    sampler = MultiViewSampler(context, views)
    clean, noise = sampler.known.clone(), sampler.noise.clone()
    for step in sampler.steps():
        reference = _reference(context, step)
        for turn, view in enumerate(views):
            owners = list(map(ProjectedView.of, views if step > sampler.first_step else views[:turn], clean))
            if owners and step <= SYNC_UNTIL * context.settings.steps:
                clean[turn] = reproject(owners, ProjectedView.of(view, clean[turn]), SHARP, nearest)
            own = slice(turn, turn + 1)
            latents = sampler.constrained(add_noise(clean, noise, context.noise_schedule[step]), step)[own]
            clean[own], noise[own] = sampler.predict(latents, step, reference, first=turn)
        sampler.show(clean)
    return sampler.projections(sampler.kept(clean))


def sequential(context: SamplingContext, views: Sequence[View]) -> list[ProjectedView]:
    """After Text2Tex: each view generates what is bare, updates what it sees better and keeps the rest."""
    blended = context.blended(views[0].surface)
    for view in views:
        repaint(context, blended, view, _TEXT2TEX)
    return blended.projections


def _reference(context: SamplingContext, step: int) -> dict[int, Any] | None:
    """Room for the front view's features, on the steps when all views attend to them."""
    return {} if context.sync != "off" and step < _SHARED_ATTENTION_UNTIL * context.settings.steps else None


METHODS: dict[str, Callable[[SamplingContext, Sequence[View]], list[ProjectedView]]] = {
    "synced": synced,
    "interlaced": interlaced,
    "sequential": sequential,
}
