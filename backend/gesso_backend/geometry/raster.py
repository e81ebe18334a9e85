"""A scanline rasteriser for any torch device, whose working memory does not depend on its input.

Triangles expand into row spans, and spans into fragments, each in batches of a fixed size. Coordinates are in pixels,
with pixel (row, column) centred on (x, y) = (column + 0.5, row + 0.5). A centre on a shared edge belongs to exactly
one of the two triangles. Depth is interpolated linearly, which is exact for orthographic cameras and for UV space.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

BATCH = 2**19


@dataclass(frozen=True)
class Raster:
    triangles: Tensor  # (size, size) int32, the nearest triangle, or -1; of equally near ones, the first
    depth: Tensor  # (size, size), infinite where there is none


def rasterise(
    vertices: Tensor, triangles: Tensor, size: int, solid: Callable[[Tensor, Tensor], Tensor] | None = None
) -> Raster:
    """vertices: (vertices, 3) as x, y and depth. triangles: (triangles, 3), of either winding.

    `solid` is an alpha test: it says of triangles and their flat pixel indices whether they are drawn.
    """
    depth = torch.full((size * size,), torch.inf, device=vertices.device)
    nearest = torch.full((size * size,), -1, dtype=torch.int32, device=vertices.device)
    for start in range(0, len(triangles), BATCH):
        for owners, pixels, depths in _fragments(vertices, triangles[start : start + BATCH], size):
            if solid:
                depths = depths.where(solid(owners + start, pixels), torch.inf)
            before = depth[pixels]
            depth.scatter_reduce_(0, pixels, depths, "amin")
            won = ((depths < before) & (depths == depth[pixels])).nonzero()[:, 0]
            nearest.scatter_reduce_(0, pixels[won], (owners[won] + start).int(), "amin", include_self=False)
    return Raster(nearest.view(size, size), depth.view(size, size))


def barycentrics(corners: Tensor, points: Tensor) -> Tensor:
    """The weights (n, 3) of points (n, 2) in triangles (n, 3, 2), pulled inside where a point lies beyond an edge."""
    spokes = corners - points[:, None]
    following, last = spokes.roll(-1, 1), spokes.roll(-2, 1)
    areas = following[..., 0] * last[..., 1] - following[..., 1] * last[..., 0]
    # The tiny term gives a triangle of no area its centre.
    weights = (areas * areas.sum(1, keepdim=True).sign()).clamp_min(0) + 1e-20
    return weights / weights.sum(1, keepdim=True)


def pixel_centres(pixels: Tensor, size: int) -> Tensor:
    """The (x, y) of flat pixel indices, (n, 2)."""
    return torch.stack([pixels % size, pixels // size], 1) + 0.5


def _fragments(vertices: Tensor, triangles: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Batches of covered pixels: each one's triangle, flat index and depth."""
    lines = _next_centre(vertices[triangles, :2], size)
    low, high = lines.amin(1), lines.amax(1)
    # Most triangles of a dense mesh hold no pixel centre, and go no further.
    kept = (high > low).all(1).nonzero()[:, 0]
    corners = vertices[triangles[kept]]
    corners = corners.gather(1, corners[..., 1].argsort(1)[..., None].expand(-1, -1, 3))

    for owners, rows in ranges(low[kept, 1], high[kept, 1], BATCH):
        bottom, middle, top = corners[owners].unbind(1)
        y = rows[:, None] + 0.5
        below = y < middle[:, 1:2]
        long = _crossing(bottom, top, y)
        short = _crossing(bottom.where(below, middle), middle.where(below, top), y)
        long_is_left = long[:, :1] < short[:, :1]
        left, right = long.where(long_is_left, short), short.where(long_is_left, long)
        slopes = (right[:, 2] - left[:, 2]) / (right[:, 0] - left[:, 0]).clamp_min(1e-12)
        for spans, columns in ranges(_next_centre(left[:, 0], size), _next_centre(right[:, 0], size), BATCH):
            depths = left[spans, 2] + (columns + 0.5 - left[spans, 0]) * slopes[spans]
            yield kept[owners[spans]], rows[spans] * size + columns, depths


def _next_centre(coordinates: Tensor, size: int) -> Tensor:
    return (coordinates - 0.5).ceil().clamp(0, size).long()


def _crossing(lower: Tensor, upper: Tensor, y: Tensor) -> Tensor:
    """Where edges cross rows. Both triangles on an edge pass its ends in the same order, so no crack can open."""
    return lower + (upper - lower) * ((y - lower[:, 1:2]) / (upper[:, 1:2] - lower[:, 1:2]))


def ranges(starts: Tensor, ends: Tensor, batch: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Every integer of every half-open range, with the index of its range, in batches."""
    totals = (ends - starts).cumsum(0)
    count = int(totals[-1]) if len(totals) else 0
    for first in range(0, count, batch):
        items = torch.arange(first, min(first + batch, count), device=starts.device)
        owners = torch.searchsorted(totals, items, right=True)
        yield owners, ends[owners] - (totals[owners] - items)
