"""Redrawing finished paint in close views: finer, or across the joins of a modular piece."""

from dataclasses import replace

import torch
from torch import Tensor

from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.view import Shot, View
from gesso_backend.texturing.blended_views import with_tones_of
from gesso_backend.texturing.blending import facing_weight, ramp
from gesso_backend.texturing.maps import Painting
from gesso_backend.texturing.planning.close_views import BORDER, ClosePass
from gesso_backend.texturing.sampling.context import BACKGROUND, InitImages, Parts, SamplingContext
from gesso_backend.texturing.sampling.repainting import feathered, inpaint
from gesso_backend.texturing.surface_paint import TONE_CELLS, CloseView, SurfacePaint

_LEAST_FACING = 0.35
_WORTH_REDRAWING = 0.2  # how much better than the pass's earlier views one must be


def redraw(context: SamplingContext, paint: SurfacePaint, painting: Painting, close_pass: ClosePass) -> None:
    """Adds the pass's views to `paint`, which `painting` shows over the old colours.

    Each view keeps what its neighbours have drawn, and so continues their lines. It keeps the broad tones beneath it
    too, or every view would show as a square.
    """
    tiling, first, size = paint.tiling, len(paint.close_views), context.settings.view_size
    steps = close_pass.work(context.settings.steps)
    if context.parts:
        context = replace(context, parts=Parts(context.parts.prompts, tiling.repeated(context.parts.of_triangles)))
    inside = _inside_border(size).to(tiling.piece.device)
    for camera in close_pass.cameras:
        view = View(tiling.surface, camera, size, shot=Shot.CLOSE)
        mask, points = view.points()
        own, visibility = tiling.on_piece(points), view.project_visible(points)
        present, reach = painting.over_the_old(own), close_pass.reach(points.positions)
        facing = torch.zeros_like(reach).index_put_((visibility.index,), facing_weight(visibility))
        may_change = (facing > _LEAST_FACING) & close_pass.is_wanted(own) & (present[:, -1] > 0)
        is_better = facing * inside[mask] > paint.quality(own, first) + _WORTH_REDRAWING
        freed, allowed, reach = view.image(torch.stack([may_change & is_better, may_change, reach], 1)).split(1)
        if not (freed * reach).any():
            context.reporter.advance(steps)
            continue
        before = view.image(present[:, :3], BACKGROUND)
        # The strength falls off into what is kept, so that lines which do not meet can bend towards each other.
        eased = ramp(feathered(freed, size // 12), 0, 0.5) * allowed
        init_images = InitImages(before[None], (eased * reach)[None] * steps / context.settings.steps, steps)
        image = with_tones_of(before, to_srgb(inpaint(context, view, init_images).image), mask, TONE_CELLS)
        if not close_pass.adds_detail:
            image = _with_contrast_of(before, image, freed * (reach > 0.5))
        alpha = feathered(ramp(eased, 0, 0.3), 2) * inside * ramp(reach, 0, 0.5)
        paint.close_views.append(CloseView.of(view, points.positions, image, alpha))


def _with_contrast_of(other: Tensor, image: Tensor, mask: Tensor) -> Tensor:
    """Only ever less than it has, by how much neighbouring pixels in the mask differ."""
    inside = mask[:, 1:, 1:] * mask[:, :-1, 1:] * mask[:, 1:, :-1]
    theirs, own = (
        ((each.diff(dim=1)[..., 1:].abs() + each.diff(dim=2)[:, 1:].abs()) * inside).sum() for each in (other, image)
    )
    tones = with_tones_of(image, torch.zeros_like(image), torch.ones_like(mask[0]))
    return tones.lerp(image, ((theirs + 1e-6) / (own + 1e-6)).clamp_max(1))


def _inside_border(size: int) -> Tensor:
    """(size, size), 0 at the frame's edge and rising to 1."""
    places = (torch.arange(size) + 0.5) / size
    line = ramp(places.minimum(1 - places), 0.25 * BORDER, BORDER)
    return line[:, None] * line
