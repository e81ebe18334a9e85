"""A scanline rasteriser for any torch device, whose working memory does not depend on its input.

Triangles expand into row spans, and spans into fragments, each in batches of a fixed size. Coordinates are in pixels,
with pixel (row, column) centred on (x, y) = (column + 0.5, row + 0.5). A centre on a shared edge belongs to exactly
one of the two triangles. Depth is interpolated linearly, so a perspective camera passes its reciprocal.

Inside, the long axis comes last and rows are picked by `index_select`. On a processor, torch takes up to ten times as
long to reduce over a short last axis, to index with brackets, or to choose by `where` instead of by arithmetic.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gesso_backend.geometry.indexing import gather_columns, ranges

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
    raster = rasterise_layers(vertices, triangles, triangles.new_zeros(1).expand(len(triangles)), 1, size, solid)
    return Raster(raster.triangles[0], raster.depth[0])


def rasterise_layers(
    vertices: Tensor,
    triangles: Tensor,
    layers: Tensor,
    count: int,
    size: int,
    solid: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Raster:
    """`count` pictures at once, as (count, size, size). layers: (triangles,), the picture that each is drawn in."""
    depth = torch.full((count * size**2,), torch.inf, device=vertices.device)
    nearest = torch.full((len(depth) + 1,), -1, dtype=torch.int32, device=vertices.device)
    coordinates = vertices.T.contiguous()
    lines = _next_centre(coordinates[:2], size)
    for start in range(0, len(triangles), BATCH):
        some = slice(start, start + BATCH)
        for owners, pixels, depths in _fragments(coordinates, lines, triangles[some].T, layers[some], start, size):
            if solid:
                depths = depths.where(solid(owners, pixels), torch.inf)
            before = depth.index_select(0, pixels)
            depth.scatter_reduce_(0, pixels, depths, "amin")
            won = (depths < before) & (depths == depth.index_select(0, pixels))
            # Losers go to a spare first pixel, which is quicker than leaving them out.
            nearest.scatter_reduce_(0, pixels.add_(1).mul_(won), owners, "amin", include_self=False)
    return Raster(nearest[1:].view(count, size, size), depth.view(count, size, size))


def clip(positions: Tensor, triangles: Tensor, heights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What lies above a plane, from the vertices' heights over it: positions, triangles, and each one's original."""
    above = heights[triangles] >= 0
    counts = above.sum(1)
    whole, cut = (counts == 3).nonzero()[:, 0], (counts % 3 > 0).nonzero()[:, 0]
    keeps_one = counts[cut] == 1
    # First comes the corner that is alone on its side.
    first = (above[cut] == keeps_one[:, None]).int().argmax(1, keepdim=True)
    corners = triangles[cut].gather(1, (first + torch.arange(3, device=cut.device)) % 3)
    alone, others = corners[:, :1], corners[:, 1:]
    # Both triangles on an edge measure it from its upper end, so no crack opens.
    upper, lower = alone.where(keeps_one[:, None], others), others.where(keeps_one[:, None], alone)
    shares = heights[upper] / (heights[upper] - heights[lower])
    crossings = positions[upper].lerp(positions[lower], shares[..., None]).flatten(0, 1)
    new = len(positions) + torch.arange(len(crossings), device=cut.device).view(-1, 2)
    pieces = torch.cat([upper[:, :1], new], 1), torch.cat([others, new[:, 1:]], 1)[~keeps_one]
    origins = torch.cat([whole, cut, cut[~keeps_one]])
    return torch.cat([positions, crossings]), torch.cat([triangles[whole], *pieces]), origins


def barycentrics(corners: Tensor, points: Tensor) -> Tensor:
    """The weights (n, 3) of points (n, 2) in triangles (n, 3, 2), pulled inside where a point lies beyond an edge."""
    (ax, ay), (bx, by), (cx, cy) = corners.permute(1, 2, 0).contiguous() - points.T.contiguous()
    areas = torch.stack([bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx])
    # The tiny term gives a triangle of no area its centre.
    weights = (areas * areas.sum(0).sign()).clamp_min(0) + 1e-20
    return (weights / weights.sum(0)).T


def pixel_centres(pixels: Tensor, size: int) -> Tensor:
    """The (x, y) of flat pixel indices, (n, 2)."""
    rows = pixels // size
    return (torch.stack([pixels - rows * size, rows]) + 0.5).T


def _fragments(
    coordinates: Tensor, lines: Tensor, corners: Tensor, layers: Tensor, start: int, size: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Batches of covered pixels: each one's triangle, flat index and depth.

    coordinates: (3, vertices). lines: (2, vertices), the next column and row. corners: (3, triangles), counted
    from `start`.
    """
    # Most triangles of a dense mesh hold no pixel centre, and go no further.
    a, b, c = gather_columns(lines, corners).unbind(1)
    wide, tall = ((a - b).abs() + (b - c).abs()).unbind()
    kept = (wide * tall).nonzero()[:, 0]
    a, b, c = gather_columns(coordinates, gather_columns(corners, kept)).unbind(1)
    a, b = _ordered(a, b, 1)
    b, c = _ordered(b, c, 1)
    sorted_corners = torch.cat([*_ordered(a, b, 1), c])

    numbers, first_rows = (kept + start).int(), layers.index_select(0, kept) * size
    first, last = _next_centre(sorted_corners[[1, 7]], size).long()
    for owners, rows in ranges(first, last, BATCH):
        bottom, middle, top = gather_columns(sorted_corners, owners).split(3)
        y = rows + 0.5
        below = y.clone().lt_(middle[1])
        long = _crossing(bottom, top, y)
        short = _crossing(_either(middle, bottom, below), _either(top, middle, below), y)
        left, right = _ordered(long, short, 0)
        slopes = (right[1] - left[1]) / (right[0] - left[0]).clamp_min(1e-12)
        # A span's fragments are ranged by their flat indices, so that each needs only its span's line.
        columns = _next_centre(left[0], size)
        row_starts, owners = (first_rows.index_select(0, owners) + rows) * size, numbers.index_select(0, owners)
        starts, ends = row_starts + columns.long(), row_starts + _next_centre(right[0], size).long()
        depths = torch.addcmul(left[1], columns.add_(0.5).sub_(left[0]), slopes)
        for spans, pixels in ranges(starts, ends, BATCH):
            steps = (pixels - starts.index_select(0, spans)).float()
            depth = depths.index_select(0, spans).addcmul_(steps, slopes.index_select(0, spans))
            yield owners.index_select(0, spans), pixels, depth


def _next_centre(coordinates: Tensor, size: int) -> Tensor:
    return (coordinates - 0.5).ceil().clamp(0, size)


def _ordered(first: Tensor, second: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Pairs of points (axes, count), in their order along one axis."""
    swaps = first[axis].clone().gt_(second[axis])
    return _either(first, second, swaps), _either(second, first, swaps)


def _either(first: Tensor, second: Tensor, choices: Tensor) -> Tensor:
    """By choices of 0 or 1. Unlike `lerp`, this is exact on every device."""
    return (first * (1 - choices)).addcmul_(second, choices)


def _crossing(lower: Tensor, upper: Tensor, y: Tensor) -> Tensor:
    """The x and depth at which edges cross rows. Both triangles on an edge pass its ends alike, so no crack opens."""
    return lower[::2] + (upper[::2] - lower[::2]) * ((y - lower[1]) / (upper[1] - lower[1]))
