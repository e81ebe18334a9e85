"""A depth map as a closed bas-relief. Its gradients are compressed and integrated again (Weyrich et al., 2007)."""

import numpy as np
from scipy import fft, ndimage

from gesso_backend.features.relief.depth_edges import filled
from gesso_backend.features.relief.spec import ReliefMesh, ReliefOptions
from gesso_backend.features.relief.triangulation import Grid, Indices, Triangulation, grid_shape, uvs_of

_LEAST_ERROR = 0.0005  # a share of the relief's height
_ABOVE_THE_SKY = 0.1  # likewise: the least, so that an outline shows
_DAMPING = 6  # at full compression, slopes fade over about this fraction of the longer side: a sixth
_FLAT = 1e-5  # the range of the logarithm of depth that is only rounding
_CELLS_PER_TRIANGLE = 32  # at the most. A finer grid would spend the budget on its tiles


def build(depth: Grid, aspect: float, options: ReliefOptions) -> ReliefMesh:
    """It stands on the origin, and faces -Y."""
    shape = grid_shape(*np.multiply(depth.shape, min((_CELLS_PER_TRIANGLE * options.triangles / depth.size) ** 0.5, 1)))
    cells = _heights(depth, options.compression)
    # A slight blur, since a step that follows the pixels would be jagged.
    cells = ndimage.gaussian_filter(cells, 0.8 * max(cells.shape[0] / shape[0], 1), mode="nearest")
    heights = ndimage.zoom(cells, np.add(shape, 1) / cells.shape, order=1, mode="nearest")
    network = Triangulation(heights, lambda start, middle, end, _: abs((start + end) / 2 - middle))

    def fits(front: Indices) -> bool:
        return len(front) + 3 * int(_on_the_rim(front, shape).sum()) <= options.triangles

    corners = network.finest(fits, _LEAST_ERROR)
    keys, front = np.unique(np.ravel_multi_index(tuple(corners.reshape(-1, 2).T), heights.shape), return_inverse=True)
    front, uvs = front.reshape(-1, 3), uvs_of(np.stack(np.unravel_index(keys, heights.shape), 1), shape)
    thickness = options.backing + (1 - options.backing) * _normalised(heights.ravel()[keys])

    # Each vertex of the rim has another behind it, and those are joined to the middle of the back.
    rim = _on_the_rim(corners, shape)
    starts, ends = front[rim], np.roll(front, -1, 1)[rim]
    behind = np.zeros(len(keys), int)
    behind[starts] = len(keys) + np.arange(len(starts))
    middle = np.full(len(starts), len(keys) + len(starts))
    closing = [
        (ends, starts, behind[starts]),
        (ends, behind[starts], behind[ends]),
        (behind[ends], behind[starts], middle),
    ]
    triangles = np.concatenate([front, *(np.stack(each, 1) for each in closing)])
    uvs, thickness = np.concatenate([uvs, uvs[starts], [(0.5, 0.5)]]), np.pad(thickness, (0, len(starts) + 1))
    positions = np.stack([uvs[:, 0] - 0.5, 0.5 - thickness, uvs[:, 1]], 1)
    positions *= options.width, options.depth, options.width / aspect
    return ReliefMesh(positions.astype(np.float32), triangles.astype(np.int32), uvs.astype(np.float32))


def _on_the_rim(triangles: Indices, shape: tuple[int, int]) -> Indices:
    """(n, 3): whether the edge from each corner to the next lies on the grid's border."""
    along = (triangles == np.roll(triangles, -1, 1)) & ((triangles == 0) | (triangles == shape))
    return along[..., 0] | along[..., 1]


def _heights(depth: Grid, compression: float) -> Grid:
    """From 0 for the farthest, or the sky, to 1 for the nearest."""
    valid = np.isfinite(depth)
    nearness = -np.log(filled(depth, valid).astype(float))
    down, across = (np.diff(nearness, axis=axis, append=np.take(nearness, [-1], axis)) for axis in (0, 1))
    steepness = np.hypot(down, across)
    kept = (1 + steepness / max(steepness[valid].mean(), 1e-12)) ** -compression
    divergence = np.diff(down * kept, axis=0, prepend=0) + np.diff(across * kept, axis=1, prepend=0)
    # The cosine transform solves Poisson's equation with free borders.
    rows, columns = (2 - 2 * np.cos(np.pi * np.arange(side) / side) for side in depth.shape)
    eigenvalues = rows[:, None] + columns + (_DAMPING * compression / max(depth.shape)) ** 2
    eigenvalues[0, 0] = np.inf
    solved = fft.idctn(-fft.dctn(divergence) / eigenvalues)
    heights, lowest = np.zeros(depth.shape), 0 if valid.all() else _ABOVE_THE_SKY
    heights[valid] = lowest + (1 - lowest) * _normalised(solved[valid])
    return heights


def _normalised(values: Grid) -> Grid:
    """To 0..1. What is flat is all 1."""
    return (values - values.min()) / span if (span := np.ptp(values)) > _FLAT else np.ones_like(values)
