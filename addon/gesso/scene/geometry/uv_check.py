"""Whether a UV layout can hold a painting, and which UDIM tiles it uses."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.data import Floats

_GRID = 512
_BATCH = 2**13  # triangles, each of at most _GRID rows. They stay in the cache, which is several times quicker
_MOST_OVERLAP = 0.01  # of the UV area; clean layouts from sculpting tools have a few tenths of a percent
_MOST_COLLAPSED = 0.02  # of the surface
_MOST_CLASHING = 0.05  # of the surface, in a layout that is stacked on purpose
_MOST_LAYERS = 32
_LEAST_DENSITY = 2e-3  # against a layout that fills the square evenly; palette UVs lie far below


class UvProblem(StrEnum):
    """Each completes "Its UVs ..."."""

    MISSING = "are missing"
    COLLAPSED = "have no area"
    TILING = "tile"
    OVERLAPPING = "overlap"
    STACKED = "are mirrored or stacked"  # which is no obstacle, unless every face is to have its own paint


def find_problem(uvs: Floats, areas: NDArray[np.float64], whole_area: float) -> UvProblem | None:
    """uvs: (triangles, 3, 2). areas: (triangles,). whole_area: of the meshes, whose other parts share the square."""
    if not np.isfinite([lowest := uvs.min(), highest := uvs.max()]).all():
        return UvProblem.MISSING
    if highest - lowest > 1.001 and any(np.ptp(corners, axis=0).max() > 1.001 for corners in _batches(uvs)):
        return UvProblem.TILING
    uv_areas = uv_areas_of(uvs)
    if areas.sum(where=uv_areas * (whole_area / _LEAST_DENSITY) < areas) > _MOST_COLLAPSED * areas.sum():
        return UvProblem.COLLAPSED
    if uv_areas.sum() <= 1.1 and overlap_share(uvs) <= _MOST_OVERLAP:
        return None
    if uv_areas.sum() <= _MOST_LAYERS and clashing_share(uvs, areas) <= _MOST_CLASHING:
        return UvProblem.STACKED
    return UvProblem.TILING if highest - lowest > 1.25 else UvProblem.OVERLAPPING


def tile_numbers(uvs: Floats) -> NDArray[np.int32]:
    """Each triangle's UDIM tile, or 0 for one that crosses a border or lies outside the grid."""
    corners = _by_corner(np.nan_to_num(uvs, nan=-1))
    low, high = corners.min(0).T, corners.max(0).T
    corner = np.floor((low + high) / 2)
    inside = ((low > corner - 1e-3) & (high < corner + 1.001) & (corner >= 0) & (corner < (10, 100))).all(1)
    return np.where(inside, 1001 + corner @ (1, 10), 0).astype(np.int32)


def clashing_share(uvs: Floats, areas: NDArray[np.float64]) -> float:
    """The share of the surface whose texels belong to a face that is no copy of it.

    A copy has about the same texel density, and a corner in the same place; its quads may be split the other way.
    """
    uv_areas = uv_areas_of(uvs)
    size = int(np.clip(_GRID / max(uv_areas.sum(), 1) ** 0.5, 64, _GRID))  # which bounds the number of points
    owners, rows, starts, ends = _spans(_on_grid(_by_corner(uvs), size))
    spans, columns = _ranges(starts, ends)
    own, texels = owners[spans], rows[spans] % size * size + columns % size
    (holders := np.zeros(size * size, np.int64))[texels] = own
    other = holders[texels]

    densities = areas / uv_areas.clip(1e-20)
    gaps = uvs[own][:, :, None] - uvs[other][:, None]
    meet = np.abs(gaps - gaps.round()).max(3).min((1, 2)) < 0.2 * np.sqrt(uv_areas[own])
    alike = np.maximum(densities[own], densities[other]) <= 2 * np.minimum(densities[own], densities[other])
    return float(densities[own][~(meet & alike)].sum() / max(densities[own].sum(), 1e-30))


def overlap_share(uvs: Floats) -> float:
    """The share of the UV area on texels that are covered twice, once wrapped. No triangle may span more than 1."""
    # Each row of each triangle adds 1 where it starts and takes it away where it ends, on three tiles side by side.
    steps = np.zeros(_GRID * 3 * _GRID, np.int64)
    for batch in _batches(uvs):
        lines = np.ceil(corners := _on_grid(batch, _GRID))
        wide, tall = lines.max(0) > lines.min(0)  # most triangles of a dense mesh hold no point of the grid
        _, rows, starts, ends = _spans(corners.compress(wide & tall, 2))
        for columns, sign in ((starts, 1), (ends, -1)):
            np.add.at(steps, rows % _GRID * (3 * _GRID) + columns, sign)
    layers = steps.reshape(_GRID, -1).cumsum(1).reshape(_GRID, 3, _GRID).sum(1)
    return float(layers[layers > 1].sum() / max(layers.sum(), 1))


def _spans(corners: Floats) -> tuple[NDArray[np.int64], ...]:
    """Owners, rows, first columns and end columns of the grid points in triangles. A shared edge counts once."""
    bottom, middle = _upwards(*corners[:2])
    middle, top = _upwards(middle, corners[2])
    bottom, middle = _upwards(bottom, middle)
    owners, rows = _ranges(np.ceil(bottom[1]).astype(np.int64), np.ceil(top[1]).astype(np.int64))
    bottom, middle, top = (each.take(owners, 1) for each in (bottom, middle, top))

    def crossing(lower: Floats, upper: Floats) -> NDArray[np.int64]:
        return np.ceil(lower[0] + (upper[0] - lower[0]) * (rows - lower[1]) / (upper[1] - lower[1])).astype(np.int64)

    below = rows < middle[1]
    long, short = crossing(bottom, top), crossing(np.where(below, bottom, middle), np.where(below, middle, top))
    return owners, rows, np.minimum(long, short), np.maximum(long, short)


def _upwards(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Pairs of corners (2, triangles), in the order of v."""
    in_order = first[1] <= second[1]
    return np.where(in_order, first, second), np.where(in_order, second, first)


def _on_grid(corners: Floats, size: int) -> Floats:
    """Each triangle from the corner of its tile, with the centres of the texels at whole numbers."""
    return (corners - np.floor(corners.min(0))) * np.float32(size) - np.float32(0.5)


def _ranges(starts: NDArray[np.int64], ends: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For every number in each of the ranges, which range it is in, and the number."""
    owners = np.repeat(np.arange(len(starts)), ends - starts)
    return owners, ends[owners] - ((ends - starts).cumsum()[owners] - np.arange(len(owners)))


def _by_corner(uvs: Floats) -> Floats:
    """(3, 2, triangles), as the private functions here take them. numpy is slow over a short last axis."""
    return np.ascontiguousarray(uvs.transpose(1, 2, 0))


def _batches(uvs: Floats) -> Iterator[Floats]:
    return map(_by_corner, np.split(uvs, range(_BATCH, len(uvs), _BATCH)))


def uv_areas_of(uvs: Floats) -> Floats:
    edges = (corners[1:] - corners[0] for corners in _batches(uvs))
    return np.concatenate([np.abs(a[0] * b[1] - a[1] * b[0]) / 2 for a, b in edges])
