"""Cameras inside rooms, after SceneTex: upright, at eye height, and with the lens of an interior photograph."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.data import Floats
from gesso_backend.geometry.connectivity import label_pieces
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera, cameras_around
from gesso_backend.rendering.drawing import Pixels, rasterise_views, render
from gesso_backend.rendering.view import Shot, View
from gesso_backend.texturing.blending import best_facing

_LENS = 36 / 24  # the frame's width at a distance of 1: 24 mm on a full-frame sensor
_EYE_HEIGHT, _LOWEST_CEILING = 1.6, 2.1  # metres
_SHARP_WITHIN = 2.5  # eye heights. What lies further off counts as less well seen
_DIRECTIONS = [Camera(azimuth, elevation, _LENS) for elevation in (0, 30, -25) for azimuth in range(0, 360, 45)]
_WELL_FACED = 0.4  # a cosine, of 66 degrees
_LEAST_ROOM, _LEAST_GAIN = 0.02, 0.003  # shares of what is to be painted, and of what the rooms hold of that
_LEAST_LOW_FLOOR, _LEAST_LOW_HEADROOM = 0.05, 0.25  # shares of all the area, and of the height above that floor
_MOST_VIEWS = 96
_FEWEST_PLACES, _MOST_PLACES = 12, 80
_FLOOR_SAMPLES, _SURVEY_SIZE = 4000, 128
_HORIZON = slice(_SURVEY_SIZE * 7 // 16, _SURVEY_SIZE * 9 // 16)  # rows
_LEAST_WALLED, _LEAST_WALLED_IF_LOW = 0.7, 0.9  # shares of the horizon


@dataclass(frozen=True)
class _Place:
    """Where someone could stand in a room."""

    cube: list[View]  # all that is seen from there
    eye: tuple[float, ...]
    height: float  # of the eye over the floor
    headroom: float
    is_low: bool  # too low for a person
    is_roofed: bool


def interior_views(
    surface: DeviceMesh, samples: Points, size: int, unit: float, check_cancelled: Callable[[], None]
) -> list[View]:
    """For the samples that face a room, the most useful first. `unit` is that of the mesh, in metres."""
    if not (places := _places(surface, 1 / (unit * surface.frame.radius), check_cancelled)):
        return []
    rasterise_views([view for place in places for view in place.cube], check_cancelled)
    weights = torch.stack([_weights(place.cube, place, samples) for place in places])  # (places, samples)
    if (inner := (weights > 0).any(0)).float().mean() < _LEAST_ROOM:
        return []
    index = inner.nonzero()[:: -(-int(inner.sum()) // 8000), 0]
    samples, weights = samples[index], weights[:, index]
    framed = torch.stack([_framed(place, samples) for place in places]).float()  # (places, directions, samples)
    worths, best, views = _worth(weights), torch.zeros_like(weights[0]), list[View]()
    while len(views) < _MOST_VIEWS:
        check_cancelled()
        gains = framed.bmm((worths - _worth(best)).clamp_min(0)[..., None])[..., 0]
        number, direction = divmod(int(gains.argmax()), len(_DIRECTIONS))
        if gains[number, direction] <= _LEAST_GAIN * len(samples):
            break
        place = places[number]
        camera, width = replace(_DIRECTIONS[direction], eye=place.eye), _LENS * _SHARP_WITHIN * place.height
        views.append(View(surface, camera, size, shot=Shot.INTERIOR, full_width=width))
        best = best.maximum(_weights(views[-1:], place, samples))
        framed[number, direction] = 0  # or a gain that the finer view did not bear out would be chosen again
    return views


def inner_triangles(surface: DeviceMesh, samples: Points, views: Sequence[View]) -> Tensor:
    """(triangles,), true for those that are left to the interior views, although a door or their back shows them."""
    inside = best_facing(views, samples) > 0
    around = [View(surface, camera, 2 * _SURVEY_SIZE) for camera in cameras_around(surface.positions, 14)]
    outside = ~inside & (best_facing(around, samples) > 0)
    pieces = label_pieces(surface)
    votes = surface.areas.new_zeros(len(pieces)).index_add_(0, pieces[samples.triangles], inside.float() - 5 * outside)
    every = torch.arange(len(pieces), device=surface.device)
    centres = surface.points(every, surface.areas.new_full((len(every), 3), 1 / 3))
    return (votes[pieces] > 0) | (best_facing(views, centres) > 0).index_fill_(0, samples.triangles[outside], False)


def is_inside(surface: DeviceMesh, eye: tuple[float, ...]) -> bool:
    """Whether walls stand on most sides of it."""
    rasterise_views(around := _cube(surface, eye)[:4])
    return float(torch.stack([view.mask[_HORIZON] for view in around]).float().mean()) >= _LEAST_WALLED


def _cube(surface: DeviceMesh, eye: tuple[float, ...]) -> list[View]:
    """Each of the first four shows a quarter of the horizon."""
    directions = [(0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90)]
    return [View(surface, Camera(*direction, 2.05, eye=eye), _SURVEY_SIZE) for direction in directions]


def _worth(weights: Tensor) -> Tensor:
    return 0.3 * (weights > 0) + 0.5 * (weights > _WELL_FACED) + 0.2 * (weights / 0.7).clamp_max(1)


def _weights(views: Sequence[View], place: _Place, samples: Points) -> Tensor:
    distances = (samples.positions - samples.positions.new_tensor(place.eye)).norm(dim=1)
    return best_facing(views, samples).clamp_min(0) * (_SHARP_WITHIN * place.height / distances).clamp_max(1)


def _framed(place: _Place, samples: Points) -> Tensor:
    """(directions, samples), leaving out the frame's rim."""
    axes = torch.stack([camera.axes(samples.positions.device) for camera in _DIRECTIONS])
    x, y, z = (axes @ (samples.positions - samples.positions.new_tensor(place.eye)).T).unbind(1)
    return x.abs().maximum(y.abs()) < 0.48 * _LENS * z


def _places(surface: DeviceMesh, metre: float, check_cancelled: Callable[[], None]) -> list[_Place]:
    """A space that is too low for a person counts only if it is wide, level and upright, and shut in by solid walls.

    So a model of a room does, and a mug or a box whose normals are inside out does not.
    """
    is_floor = surface.normals[..., 2].mean(1) > 0.9
    if not (area := float((surface.areas * is_floor).sum())):
        return []
    floor, top = surface.sample_points(_FLOOR_SAMPLES, is_floor), float(surface.positions[:, 2].max())
    from_above_and_below = [View(surface, Camera(0, elevation, 2.1), 2 * _SURVEY_SIZE) for elevation in (90, -90)]
    is_shut_in = best_facing(from_above_and_below, floor) == 0
    is_high = top - floor.positions[:, 2] >= _LOWEST_CEILING * metre
    is_shut_in &= surface.planes[floor.triangles, 2].abs() > 0.999
    is_shut_in &= area * is_shut_in.float().mean() > _LEAST_LOW_FLOOR * surface.areas.sum()
    if not (usable := is_high | is_shut_in).any():
        return []
    count = min(max(int(area * is_high.float().mean() / (1.4 * metre) ** 2), _FEWEST_PLACES), _MOST_PLACES)
    positions, may_be_low, is_usable = (each.cpu().numpy() for each in (floor.positions, is_shut_in, usable))
    chosen = np.flatnonzero(is_usable)[[*itertools.islice(_spread(positions[is_usable]), count)]]
    floors = positions[chosen].tolist()
    upwards = [View(surface, Camera(0, -90, 0.05, eye=(x, y, z + 1e-3)), 2) for x, y, z in floors]
    rasterise_views(upwards, check_cancelled)
    ceilings = _distances(upwards).flatten(1).amin(1).tolist()
    places = (
        _place_over(surface, *each, top, metre) for each in zip(floors, ceilings, may_be_low[chosen], strict=True)
    )
    return _roomy(_walled([place for place in places if place], check_cancelled))


def _spread(positions: Floats) -> Iterator[int]:
    """Indices, each near the middle of the largest gap that the earlier ones leave."""
    index, gaps = np.linalg.norm(positions - positions.mean(0), axis=1).argmin(), np.full(len(positions), np.inf)
    while gaps[index] > 0:
        yield int(index)
        gaps = np.minimum(gaps, np.linalg.norm(positions - positions[index], axis=1))
        # The very furthest would be in a corner, where no camera fits.
        index = gaps.argsort(kind="stable")[int(0.85 * len(gaps))]


def _place_over(
    surface: DeviceMesh, floor: list[float], ceiling: float, may_be_low: bool, top: float, metre: float
) -> _Place | None:
    x, y, z = floor
    headroom = min(ceiling, top - z)
    is_low = headroom < _LOWEST_CEILING * metre
    if is_low and not (may_be_low and _LEAST_LOW_HEADROOM * (top - z) < ceiling < torch.inf):
        return None
    height = min(max(_EYE_HEIGHT * metre, headroom / 4), 0.6 * headroom)
    eye = (x, y, z + height)
    return _Place(_cube(surface, eye), eye, height, headroom, is_low, ceiling < torch.inf)


def _walled(places: list[_Place], check_cancelled: Callable[[], None]) -> list[_Place]:
    """Those around which stand the fronts of walls. They look one way at a time, since most are soon ruled out."""

    def kinds(pixels: Pixels) -> Tensor:
        """Whether it is drawn at all, steep, upright, and seen from behind."""
        slopes = pixels.points.normals[:, 2].abs()
        return torch.stack([slopes >= 0, slopes < 0.5, slopes < 0.1, pixels.facing() < 0], 1).float()

    left = [(place, 1.0, 1.0) for place in places]  # with the shares of the horizon that may yet be walls, and fronts
    for quarter in range(4):
        if not left:
            break
        rasterise_views(views := [place.cube[quarter] for place, _, _ in left], check_cancelled)
        nothing = views[0].raster.depth.new_zeros(len(views), 4, _SURVEY_SIZE, _SURVEY_SIZE)
        shares, tried, left = render(views, kinds, nothing)[:, :, _HORIZON].mean((2, 3)).tolist(), left, []
        for (place, walled, fronts), (drawn, steep, upright, backs) in zip(tried, shares, strict=True):
            # Under the open sky, the sides of a valley are no walls.
            walls = upright if place.is_low else drawn if place.is_roofed else steep
            walled, fronts = walled - (1 - walls) / 4, fronts - backs / 4
            if walled >= (_LEAST_WALLED_IF_LOW if place.is_low else _LEAST_WALLED) and fronts >= 0.5:
                left.append((place, walled, fronts))
    return [place for place, _, _ in left]


def _roomy(places: list[_Place]) -> list[_Place]:
    if not places:
        return []
    distances = _distances([view for place in places for view in place.cube[:4]])[:, _HORIZON]
    ordered = np.sort(distances.reshape(len(places), -1).cpu().numpy())
    return [
        place
        for place, nearest, median in zip(places, ordered[:, 0], ordered[:, ordered.shape[1] // 2], strict=True)
        if nearest > 0.25 * place.height and median > (place.headroom / 2 if place.is_low else 0.4 * place.height)
    ]


def _distances(views: Sequence[View]) -> Tensor:
    """(views, size, size), along the axes of cameras that have one lens."""
    camera, depths = views[0].camera, torch.stack([view.raster.depth for view in views])
    return camera.widths(depths, views[0].size) / camera.width
