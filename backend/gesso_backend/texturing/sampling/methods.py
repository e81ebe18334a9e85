"""Three ways to paint views that agree. Each returns the finished views, in linear light."""

from collections.abc import Callable, Sequence
from typing import Any

from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import SHARP
from gesso_backend.texturing.blending import Layer, nearest, reproject
from gesso_backend.texturing.sampling.context import Brief
from gesso_backend.texturing.sampling.repainting import Zones, repaint
from gesso_backend.texturing.sampling.sampler import Easel, noised
from gesso_backend.texturing.sampling.sync import SYNC_UNTIL, LatentSync, sync_colours, sync_steps

_SHARED_ATTENTION_UNTIL = 0.3  # the steps that settle palette and style
_TEXT2TEX = Zones(generate=1.0, update=0.3, update_below=1.0)


def synced(brief: Brief, views: Sequence[View]) -> list[Layer]:
    """All views step together. They share x0, and each keeps its own epsilon, which preserves detail."""
    easel = Easel(brief, views)
    in_latents, in_colour = sync_steps(brief)
    latents, sync_latents = easel.start, LatentSync(easel)
    for step in easel.steps():
        clean, noise = easel.predict(easel.constrained(latents, step), step, _reference(brief, step))
        if step in in_latents:
            clean = sync_latents(clean)
        elif step in in_colour:
            clean = sync_colours(easel, clean)
        latents = noised(clean, noise, brief.levels[step + 1])
        easel.show(clean)
    return easel.layers(easel.kept(latents))


def interlaced(brief: Brief, views: Sequence[View]) -> list[Layer]:
    """After TexFusion: within a step the views take turns, each starting from what the others have just made.

    Every point belongs to the view that sees it best. A turn noises that view's newest x0 back to the step's level.
    """
    easel = Easel(brief, views)
    clean, noise = easel.known.clone(), easel.noise.clone()
    for step in easel.steps():
        reference = _reference(brief, step)
        for turn, view in enumerate(views):
            owners = list(map(Layer.of, views if step > easel.first_step else views[:turn], clean))
            if owners and step <= SYNC_UNTIL * brief.settings.steps:
                clean[turn] = reproject(owners, Layer.of(view, clean[turn]), SHARP, nearest)
            own = slice(turn, turn + 1)
            latents = easel.constrained(noised(clean, noise, brief.levels[step]), step)[own]
            clean[own], noise[own] = easel.predict(latents, step, reference, first=turn)
        easel.show(clean)
    return easel.layers(easel.kept(clean))


def sequential(brief: Brief, views: Sequence[View]) -> list[Layer]:
    """After Text2Tex: each view generates what is bare, updates what it sees better and keeps the rest."""
    canvas = brief.canvas(views[0].surface)
    for view in views:
        repaint(brief, canvas, view, _TEXT2TEX)
    return canvas.layers


def _reference(brief: Brief, step: int) -> dict[int, Any] | None:
    """Room for the front view's features, on the steps when all views attend to them."""
    return {} if brief.sync != "off" and step < _SHARED_ATTENTION_UNTIL * brief.settings.steps else None


METHODS: dict[str, Callable[[Brief, Sequence[View]], list[Layer]]] = {
    "synced": synced,
    "interlaced": interlaced,
    "sequential": sequential,
}
