"""Views of parts that other parts cover, such as a head in a helmet. They leave the covers out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.core.data import Floats
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera, directions, framings
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import facings
from gesso_backend.texturing.blending import best_facing

_MOST_VIEWS, _MOST_PARTS = 16, 24
_LEAST_GAIN = 0.03  # the share of a part that a view uncovers, times the root of that part's share of the area
_NAMED_SHARE = 0.1  # a part with a prompt of its own counts as at least so large
_TOUCHING = 0.002  # a gap, where the surface spans 2
_MOST_ZOOM = 3
_CONTACT_SAMPLES, _SURVEY_SIZE = 150_000, 160
_DIRECTIONS = [*(Camera(azimuth, 10) for azimuth in (0, 180, 90, 270)), *directions(14)]


def uncovering_views(
    surface: DeviceMesh,
    samples: Points,
    earlier: Sequence[View],
    size: int,
    width: float,
    named: Tensor | None,
    packed: Callable[[View], View],
    check_cancelled: Callable[[], None],
) -> list[View]:
    """For those of `sample_every_part` that the earlier views missed, in frames of up to that width.

    What a part hides of itself gets no view, and nor does a face that lies flat against another.
    named: (triangles,), true for those that have a prompt of their own. The views of all others are `packed`.
    """
    if (parts := surface.parts) is None or parts.min() == parts.max():
        return []
    areas = surface.part_areas()
    counts = parts[samples.triangles].bincount(minlength=len(areas))
    shares = counts * areas.sqrt() / (counts * areas.sqrt()).sum()  # of all that is to be painted
    if named_parts := [] if named is None else parts[named].unique().tolist():
        shares[named_parts] = shares[named_parts].clamp_min(_NAMED_SHARE)
    worths = shares.sqrt() / counts.clamp_min(1)  # of a sample of each part
    samples = samples[best_facing(earlier, samples) == 0]
    if not _worth_uncovering(samples, parts, worths):
        return []
    samples = samples[~_lies_flat(surface, samples)]

    owners = parts[samples.triangles].cpu().numpy()
    hidden = {part: np.flatnonzero(owners == part) for part in _worth_uncovering(samples, parts, worths)}
    positions, worth_of = samples.positions.cpu().numpy(), worths.tolist()
    # For each part on its own: (directions, its hidden points), how squarely each sees each.
    alone = []
    for part, own in hidden.items():
        shown = parts == part
        alone += [View(surface, camera, _SURVEY_SIZE, shown) for camera in _framed(_DIRECTIONS, positions[own], width)]
    surveyed = facings(alone, samples, check_cancelled).abs().cpu().numpy()
    surveyed = surveyed.reshape(len(hidden), len(_DIRECTIONS), len(samples))
    cosines = {part: each[:, own] for (part, own), each in zip(hidden.items(), surveyed, strict=True)}

    views: list[View] = []
    while cosines and len(views) < _MOST_VIEWS:
        check_cancelled()
        gains = {part: worth_of[part] * (each / 0.5).clip(max=1).sum(1) for part, each in cosines.items()}
        part = max(gains, key=lambda part: gains[part].max())
        if gains[part][direction := gains[part].argmax()] < _LEAST_GAIN:
            break
        wanted = positions[hidden[part][cosines[part][direction] > 0]]
        view = View(surface, _framed([_DIRECTIONS[direction]], wanted, width)[0], size)
        views.append(_without_covers(view if part in named_parts else packed(view), wanted, part, len(areas)))
        cosines[part][direction] = 0
        is_left = (facings(views[-1:], samples)[0].abs() < 0.3).cpu().numpy()
        for each, own in hidden.items():
            cosines[each] *= is_left[own]
    return views


def _worth_uncovering(samples: Points, parts: Tensor, worths: Tensor) -> list[int]:
    totals = (worths * parts[samples.triangles].bincount(minlength=len(worths))).topk(min(_MOST_PARTS, len(worths)))
    return totals.indices[totals.values >= _LEAST_GAIN].tolist()


def _lies_flat(surface: DeviceMesh, points: Points) -> Tensor:
    """(points,), true where a face of another part is in the same plane, as a floor is under a crate."""
    assert surface.parts is not None
    others = surface.sample_points(_CONTACT_SAMPLES)
    found = KDTree(others.positions.cpu().numpy()).query(points.positions.cpu().numpy(), 12, workers=-1)[1]
    near = others.triangles[torch.tensor(found, device=surface.device)]  # (points, neighbours)
    planes, own = surface.planes[near], surface.planes[points.triangles, None, :3]
    gaps = (planes[..., :3] * points.positions[:, None]).sum(2) + planes[..., 3]
    is_parallel = (planes[..., :3] * own).sum(2).abs() > 0.99
    return (
        is_parallel & (gaps.abs() < _TOUCHING) & (surface.parts[near] != surface.parts[points.triangles, None])
    ).any(1)


def _framed(cameras: list[Camera], positions: Floats, width: float) -> list[Camera]:
    """With some of their surroundings. A frame is wider than `width` only if the positions are."""
    return [
        replace(camera, width=max(camera.width, min(max(2 * camera.width, width / _MOST_ZOOM), width)))
        for camera in framings(cameras, torch.from_numpy(positions))
    ]


def _without_covers(view: View, wanted: Floats, part: int, count: int) -> View:
    """Of so many parts, the others stay in the picture, so that the model knows what it is painting."""
    parts = view.surface.parts
    assert parts is not None
    positions = view.surface.positions.new_tensor(wanted)
    columns, rows = view.camera.project(positions, view.size)[:, :2].clamp(0, view.size - 1).long().T
    shown = torch.ones_like(parts, dtype=torch.bool)
    for _ in range(4):
        triangles = view.raster.triangles[rows, columns]
        counts = parts.new_zeros(count).index_add_(0, parts[triangles], (triangles >= 0).long())
        counts[part] = 0
        if counts.sum() <= 0.05 * len(wanted):
            return view
        shown = shown & (counts <= 0.01 * len(wanted))[parts]
        view = replace(view, shown=shown)
    return replace(view, shown=parts == part)
