"""Finding the small clumps of splats that hang in the air, apart from all others."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats.cloud import Splats

_MOST_CELLS = 128  # across the grid
_FLOATER = 0.01  # the share of the splats that a piece needs in order to stay


def floaters(splats: Splats) -> NDArray[np.bool_]:
    """(splats,). Splats are of one piece if they lie in neighbouring cells of a grid."""
    offsets = splats.means - np.median(splats.means, axis=0)
    distances = np.abs(offsets).max(1, keepdims=True)
    radius = max(float(np.quantile(distances, 0.9)), 1e-20)
    # Beyond that radius, space is squeezed, as in Mip-NeRF 360: a capture's background is sparse, and no floater.
    outwards = (distances / radius).clip(1)
    places = offsets / radius * (2 - 1 / outwards) / outwards  # within -2..2
    gap = 4 * float(np.median(splats.scales.max(1))) / radius  # wider than any between the splats of one surface
    side = int(np.clip(4 / max(gap, 1e-9), 4, _MOST_CELLS))
    pieces = _pieces(((places + 2) * (side / 4)).astype(np.int64).clip(0, side - 1), side)
    sizes = np.bincount(pieces)
    return sizes[pieces] < min(_FLOATER * len(splats), sizes.max())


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
