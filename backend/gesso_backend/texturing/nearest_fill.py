"""Colours for points that no view saw, from the painted points nearest to them that face the same way."""

from functools import cached_property

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.indexing import gather_columns

_NEIGHBOURS = 6
_PART_DISTANCE = 10.0  # further than any two points of one part, even for a search that is not exact
_NORMAL_DISTANCE = 0.03  # a normal's opposite counts as twice this far away, where the surface spans 2


class NearestFill:
    def __init__(self, points: Points, colours: Tensor, parts: Tensor | None = None) -> None:
        """colours: (points, channels). parts: (triangles,). A point borrows from its own part, if that has paint."""
        self._parts, self._given = parts, (points, colours)
        self._places, self._colours = _places(points, parts), colours.T.contiguous()
        self._tree = KDTree(self._places.T.cpu().numpy())
        gaps = self._tree.query(self._tree.data[::16], [2])[0]
        self._cell = float(np.median(gaps).clip(1e-6, _NORMAL_DISTANCE / 3))  # so that a plate's sides stay apart

    def fill(self, points: Points) -> Tensor:
        """(points, channels)."""
        places = _places(points, self._parts)
        nearest = self._nearest(places)
        weights = 1 / (gather_columns(self._places, nearest).sub_(places[:, None]).square_().sum(0) + 1e-10)
        if self._parts is not None:
            weights *= gather_columns(self._places[-1:], nearest)[0] == places[-1]
        colours = (gather_columns(self._colours, nearest).mul_(weights).sum(1) / weights.sum(0)).T
        if self._parts is not None and (bare := weights.sum(0) == 0).any():
            colours[bare] = self._from_any_part.fill(points[bare])
        return colours

    @cached_property
    def _from_any_part(self) -> "NearestFill":
        return NearestFill(*self._given)

    def _nearest(self, places: Tensor) -> Tensor:
        """(neighbours, points). Texels lie far closer than the points, so those in a cell of one gap share a search."""
        cells = (places / self._cell).floor().long().cpu().numpy()
        keys = np.random.default_rng(0).integers(2**63, size=len(cells)) @ cells  # a hash
        _, firsts, cell_of = np.unique(keys, return_index=True, return_inverse=True)
        ranks = range(1, min(_NEIGHBOURS, self._tree.n) + 1)
        # Exact searches are slow from deep inside a mesh, where it matters least which neighbour answers.
        found = self._tree.query((cells[:, firsts].T + 0.5) * self._cell, ranks, eps=1.0, workers=-1)[1]
        return gather_columns(torch.tensor(found.T, device=places.device), torch.tensor(cell_of, device=places.device))


def _places(points: Points, parts: Tensor | None) -> Tensor:
    """(6, points), and with parts a seventh row."""
    apart = [] if parts is None else [_PART_DISTANCE * parts[points.triangles][None]]
    return torch.cat([points.positions.T, _NORMAL_DISTANCE * points.normals.T, *apart])
