"""An adaptive mesh over a grid: a right-triangulated irregular network (Evans, Kirkpatrick and Townsend, 2001).

The grid is made of square tiles, each of two triangles. A triangle is halved at the middle of its hypotenuse if the
error there is too large. Vertices are the cells' corners, as (row, column), with row 0 at the top.
"""

import bisect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Grid: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
# From the values at a hypotenuse's start, middle and end, and its length in cells, to the error of leaving it whole.
ErrorMeasure: TypeAlias = Callable[[Grid, Grid, Grid, float], Grid]

_LARGEST_TILE = 32  # cells


def grid_shape(rows: float, columns: float) -> tuple[int, int]:
    """About so many cells, in whole tiles."""
    tile = min(2 ** int(np.log2(max(min(rows, columns) / 8, 2))), _LARGEST_TILE)
    return tile * max(round(rows / tile), 1), tile * max(round(columns / tile), 1)


def uvs_of(vertices: Indices, shape: tuple[int, ...]) -> Grid:
    """From (n, 2) vertices of a grid with that many cells."""
    return np.stack([vertices[:, 1] / shape[1], 1 - vertices[:, 0] / shape[0]], 1)


class Triangulation:
    def __init__(self, values: Grid, measure: ErrorMeasure, required: NDArray[np.bool_] | None = None) -> None:
        """values: at the vertices, or NaN where they do not matter. Every mesh has the `required` vertices.

        Two of those that are neighbours in a row or a column are always joined by an edge.
        """
        rows, columns = np.subtract(values.shape, 1).tolist()
        self._tile = min(rows & -rows, columns & -columns, _LARGEST_TILE)
        self._errors = np.zeros(values.shape) if required is None else np.where(required, np.inf, 0)
        step = 1
        while step < self._tile:
            for own_values, errors in ((values, self._errors), (values.T, self._errors.T)):
                _measure_sides(own_values, errors, step, measure)
            _measure_diagonals(values, self._errors, step, measure)
            step *= 2

    def triangles(self, tolerance: float) -> Indices:
        """(n, 3, 2), anticlockwise as the picture is seen. The hypotenuse runs from the first corner to the second."""
        tiles = np.argwhere(np.ones([side // self._tile for side in self._errors.shape], bool))
        falling = np.array([[(1, 1), (0, 0), (1, 0)], [(0, 0), (1, 1), (0, 1)]])
        rising = np.array([[(1, 0), (0, 1), (0, 0)], [(0, 1), (1, 0), (1, 1)]])
        corners = np.where((tiles.sum(1) % 2)[:, None, None, None], rising, falling) + tiles[:, None, None]
        pending, finished = (corners * self._tile).reshape(-1, 3, 2).astype(np.int32), []
        for _ in range(2 * (self._tile.bit_length() - 1)):
            middles = (pending[:, 0] + pending[:, 1]) // 2
            halved = self._errors[middles[:, 0], middles[:, 1]] > tolerance
            finished.append(pending[~halved])
            (start, end, apex), middles = pending[halved].swapaxes(0, 1), middles[halved]
            pending = np.concatenate([np.stack([apex, start, middles], 1), np.stack([end, apex, middles], 1)])
        return np.concatenate([*finished, pending])

    def coarsest(self) -> Indices:
        return self.triangles(float(np.finfo(float).max))

    def finest(self, fits: Callable[[Indices], bool], least_tolerance: float) -> Indices:
        """The finest mesh that `fits`, or else the coarsest."""
        errors = self._errors[np.isfinite(self._errors) & (self._errors > least_tolerance)]
        if not len(errors):
            return self.coarsest()
        tolerances = np.geomspace(least_tolerance, 1.01 * errors.max(), 512).tolist()
        first = bisect.bisect(tolerances, False, hi=len(tolerances) - 1, key=lambda each: fits(self.triangles(each)))
        return self.triangles(tolerances[first])


# A vertex takes on the errors of those that cannot exist without it. So no edge is halved on one side alone.
def _measure_sides(values: Grid, errors: Grid, step: int, measure: ErrorMeasure) -> None:
    """The middles of the horizontal sides of squares that are two steps wide."""
    ends, middles = values[:: 2 * step, :: 2 * step], np.s_[:: 2 * step, step :: 2 * step]
    found = [errors[middles], measure(ends[:, :-1], values[middles], ends[:, 1:], 2 * step)]
    if step > 1:
        centres = np.pad(errors[step // 2 :: step, step // 2 :: step], ((1, 1), (0, 0)))
        found += [centres[row::2, column::2] for row in (0, 1) for column in (0, 1)]
    errors[middles] = np.fmax.reduce(found)


def _measure_diagonals(values: Grid, errors: Grid, step: int, measure: ErrorMeasure) -> None:
    """The centres of those squares, whose diagonals alternate as on a chessboard."""
    ends, centres = values[:: 2 * step, :: 2 * step], np.s_[step :: 2 * step, step :: 2 * step]
    falling = measure(ends[:-1, :-1], values[centres], ends[1:, 1:], 8**0.5 * step)
    rising = measure(ends[1:, :-1], values[centres], ends[:-1, 1:], 8**0.5 * step)
    own = np.where(np.indices(falling.shape).sum(0) % 2, rising, falling)
    across, down = errors[:: 2 * step, step :: 2 * step], errors[step :: 2 * step, :: 2 * step]
    errors[centres] = np.fmax.reduce([errors[centres], own, across[:-1], across[1:], down[:, :-1], down[:, 1:]])
