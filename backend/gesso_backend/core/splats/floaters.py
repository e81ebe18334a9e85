"""Finding the small clumps of splats that hang in the air, apart from all others."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import quaternions
from gesso_backend.core.splats.cloud import Splats

_MOST_CELLS = 128  # across the grid
_MOST_POINTS = 2**21
_FLOATER = 0.01  # the share of the splats that a piece needs in order to stay


def floaters(splats: Splats) -> NDArray[np.bool_]:
    """(splats,). Splats are of one piece if they reach neighbouring cells of a grid."""
    centre = np.median(splats.means, axis=0)
    distances = np.abs(splats.means - centre).max(1)
    radius = max(float(np.quantile(distances, 0.9)), 1e-20)
    gap = 4 * float(np.median(splats.scales.max(1))) / radius  # wider than any between the splats of one surface
    side = int(np.clip(4 / max(gap, 1e-9), 4, _MOST_CELLS))
    cell_sizes = 4 / side * distances.clip(radius) / 2
    offsets = (np.concatenate([splats.means, _outskirts(splats, cell_sizes)]) - centre) / radius
    # Beyond the radius, space is squeezed, as in Mip-NeRF 360, so that the grid holds a capture's background too.
    outwards = np.abs(offsets).max(1, keepdims=True).clip(1)
    cells = (offsets * (2 - 1 / outwards) / outwards + 2) * (side / 4)
    pieces = _pieces(cells.astype(np.int64).clip(0, side - 1), side)[: len(splats)]
    sizes = np.bincount(pieces)
    return sizes[pieces] < min(_FLOATER * len(splats), sizes.max())


def _outskirts(splats: Splats, cell_sizes: NDArray[Any]) -> NDArray[Any]:
    """Points on those that span many cells, as the splats of a wall or a sky do. A haze joins nothing."""
    middle, longest = np.sort(splats.scales, 1)[:, 1:].T / cell_sizes.astype(np.float64)
    counts = (splats.opacities > 0.3) * (4 * longest * (1 + 2 * middle)).clip(0, _MOST_CELLS**2)
    rows = np.repeat(np.arange(len(splats)), (counts / max(counts.sum() / _MOST_POINTS, 1) / 2).astype(np.int64))
    offsets = 2 * quaternions.normalised(np.random.default_rng(0).normal(size=(len(rows), 3))) * splats.scales[rows]
    return splats.means[rows] + np.einsum("nij,nj->ni", quaternions.as_matrices(splats.rotations[rows]), offsets)


def _pieces(cells: NDArray[Any], side: int) -> NDArray[Any]:
    """A label for each of the cells (count, 3), the same for those that touch."""
    strides = (side + 2) ** np.arange(3)
    flat = (cells + 1) @ strides
    occupied = np.flatnonzero(np.bincount(flat))
    labels = np.full((side + 2) ** 3, (side + 2) ** 3)
    labels[occupied] = occupied
    around = np.array([*itertools.product((-1, 0, 1), repeat=3)]) @ strides
    while True:
        before = lowest = labels[occupied]
        for step in around:
            lowest = np.minimum(lowest, labels[occupied + step])
        if np.array_equal(lowest, before):
            return labels[flat]
        np.minimum.at(labels, before, lowest)  # a label is a cell of the piece, so all that share it follow at once
        labels[occupied] = labels[labels[before]]
