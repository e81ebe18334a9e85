"""Redrawing finished paint in close views: finer, or across the joins of a modular piece."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.tiling import Tiling
from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.drawing import rasterise_views, render
from gesso_backend.rendering.view import Shot, View
from gesso_backend.runtime.lockstep import TOGETHER
from gesso_backend.texturing.blended_views import with_tones_of
from gesso_backend.texturing.blending import facing_weight, ramp
from gesso_backend.texturing.maps import Painting
from gesso_backend.texturing.planning.close_views import BORDER, ClosePass
from gesso_backend.texturing.sampling.context import BACKGROUND, InitImages, Parts, SamplingContext
from gesso_backend.texturing.sampling.repainting import feathered
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import denoise
from gesso_backend.texturing.surface_paint import TONE_CELLS, CloseView, SurfacePaint

_LEAST_FACING = 0.35
_SURVEY_SIZE = 64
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
    for cameras in _batches(tiling, close_pass.cameras, max(context.denoiser.batch_size(), TOGETHER)):
        views = [View(tiling.surface, camera, size, shot=Shot.CLOSE) for camera in cameras]
        rasterise_views(views)
        jobs = [job for view in views if (job := _to_redraw(view, paint, painting, close_pass, first, inside))]
        context.reporter.advance(steps * (len(views) - len(jobs)))
        if not jobs:
            continue
        strengths = torch.stack([job.eased * job.reach for job in jobs]) * steps / context.settings.steps
        init_images = InitImages(torch.stack([job.before for job in jobs]), strengths, steps)
        drawn = denoise(MultiViewSampler(context, [job.view for job in jobs], init_images), sync=False)
        for job, projection in zip(jobs, drawn, strict=True):
            image = with_tones_of(job.before, to_srgb(projection.image), job.view.mask, TONE_CELLS)
            if not close_pass.adds_detail:
                image = _with_contrast_of(job.before, image, job.freed * (job.reach > 0.5))
            alpha = feathered(ramp(job.eased, 0, 0.3), 2) * inside * ramp(job.reach, 0, 0.5)
            paint.close_views.append(CloseView.of(job.view, job.positions, image, alpha))


@dataclass(frozen=True)
class _Redrawing:
    """What one view is to draw. The masks are (1, size, size)."""

    view: View
    positions: Tensor  # of the points that it shows
    before: Tensor  # (3, size, size), sRGB
    freed: Tensor
    eased: Tensor  # `freed`, falling off into what is kept, so that lines which do not meet can bend towards each other
    reach: Tensor


def _to_redraw(
    view: View, paint: SurfacePaint, painting: Painting, close_pass: ClosePass, first: int, inside: Tensor
) -> _Redrawing | None:
    """`first` is the pass's first close view."""
    mask, points = view.points()
    own, visibility = paint.tiling.on_piece(points), view.project_visible(points)
    present, reach = painting.over_the_old(own), close_pass.reach(points.positions)
    facing = torch.zeros_like(reach).index_put_((visibility.index,), facing_weight(visibility.facing))
    may_change = (facing > _LEAST_FACING) & close_pass.is_wanted(own) & (present[:, -1] > 0)
    is_better = facing * inside[mask] > paint.quality(own, first) + _WORTH_REDRAWING
    freed, allowed, reach = view.image(torch.stack([may_change & is_better, may_change, reach], 1)).split(1)
    if not (freed * reach).any():
        return None
    eased = ramp(feathered(freed, view.size // 12), 0, 0.5) * allowed
    return _Redrawing(view, points.positions, view.image(present[:, :3], BACKGROUND), freed, eased, reach)


def _batches(tiling: Tiling, cameras: list[Camera], most: int) -> Iterator[list[Camera]]:
    """Each camera comes after all the earlier ones whose frames its own could overlap, and so continues their lines."""
    if tiling.extents or not cameras:  # among copies, frames overlap that lie far apart
        yield from ([camera] for camera in cameras)
        return
    views = [View(tiling.surface, camera, _SURVEY_SIZE) for camera in cameras]
    nowhere = tiling.surface.positions.new_full((len(views), 3, _SURVEY_SIZE, _SURVEY_SIZE), torch.nan)
    positions = render(views, lambda pixels: pixels.points.positions, nowhere).flatten(2)
    margin = 4 * cameras[0].width / _SURVEY_SIZE
    low = positions.nan_to_num(torch.inf).amin(2).cpu().numpy() - margin
    high = positions.nan_to_num(-torch.inf).amax(2).cpu().numpy() + margin
    turns = np.zeros(len(cameras), int)
    for number in range(1, len(cameras)):
        overlapping = ((low[:number] < high[number]) & (high[:number] > low[number])).all(1)
        turns[number] = turns[:number][overlapping].max(initial=-1) + 1
    for turn in range(turns.max() + 1):
        own = [cameras[number] for number in np.flatnonzero(turns == turn)]
        yield from (own[start : start + most] for start in range(0, len(own), most))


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
