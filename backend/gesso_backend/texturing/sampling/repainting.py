"""Painting one view over what is already there: the sequential method's step, and the refinement pass."""

from dataclasses import dataclass, replace

import torch
from torch.nn.functional import avg_pool2d, max_pool2d

from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import Canvas
from gesso_backend.texturing.blending import Layer, resolution
from gesso_backend.texturing.sampling.context import BACKGROUND, Brief, Ground
from gesso_backend.texturing.sampling.sampler import Easel, noised
from gesso_backend.texturing.view_planning import WELL_SEEN

_WORTH_UPDATING = 0.1  # how much better than the paint a view must be
_KEPT_TRUST = 0.2  # a kept pixel has only been through the VAE again, so its original should win


@dataclass(frozen=True)
class Zones:
    """Denoising strengths, from 0 (keep) to 1 (start from noise)."""

    generate: float  # where no view has painted
    update: float  # where this view is the better one
    update_below: float  # paint of this quality or more is always kept

    def work(self, steps: int) -> int:
        return max(round(self.generate * steps), 1)


REFINEMENT = Zones(generate=0.5, update=0.4, update_below=WELL_SEEN)


def refinement_after(whole_view: View) -> Zones:
    """Things scattered far apart are specks in a view of the whole, so there the close-ups do the painting."""
    return REFINEMENT if resolution(whole_view) > WELL_SEEN else replace(REFINEMENT, generate=1.0, update=0.8)


def repaint(brief: Brief, canvas: Canvas, view: View, zones: Zones) -> None:
    """Add the view to the canvas."""
    painter, ground = brief.painter, _ground(brief, canvas, view, zones)
    easel, strength = Easel(brief, [view], ground), ground.strengths[0]
    latents = easel.start
    for step in easel.steps():
        clean, noise = easel.predict(easel.constrained(latents, step), step)
        latents = noised(clean, noise, brief.levels[step + 1])
        if zones.generate == 1:  # a sketch would only blur paint that is merely being refined
            easel.show(clean, beneath=canvas.layers)

    (layer,) = easel.layers(easel.kept(latents))
    window = 2 * painter.stride + 1
    repainted = avg_pool2d(max_pool2d(strength.sign(), 3, 1, 1), window, 1, painter.stride).maximum(strength.sign())
    canvas.add(replace(layer, trust=layer.trust * (_KEPT_TRUST + (1 - _KEPT_TRUST) * repainted)))
    brief.show(lambda: canvas.layers)


def _ground(brief: Brief, canvas: Canvas, view: View, zones: Zones) -> Ground:
    """The canvas from this view. An underpainting limits where and how far it may change."""
    mask, points = view.points()
    steps = zones.work(brief.settings.steps)
    if brief.under:
        ground = brief.under.ground([view], brief.settings.steps)
        image, most, steps = ground.images[0], ground.strengths[0] * mask, min(steps, ground.steps)
    else:
        image, most = torch.full((3, *mask.shape), BACKGROUND, device=mask.device), mask[None].float()
    strength = zones.generate * mask[None]
    if canvas.layers:
        colours, quality = canvas.colours(points)
        sighting = view.sight(points)
        offered = torch.zeros_like(quality).index_put_((sighting.index,), Layer.of(view, image).quality(sighting))
        update = (quality < zones.update_below) & (offered > quality + _WORTH_UPDATING)
        image[:, mask] = to_srgb(colours).T.where(most[:, mask] > 0, image[:, mask])
        strength[:, mask] = torch.where(quality == 0, zones.generate, zones.update * update)
    return Ground(image[None], strength.minimum(most)[None], steps)
