"""Colours for points that no view saw, from the painted points nearest to them that face the same way."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.indexing import gather_columns

_NEIGHBOURS = 6
_NORMAL_DISTANCE = 0.03  # a normal's opposite counts as twice this far away, where the surface spans 2


class NearestFill:
    def __init__(self, points: Points, colours: Tensor) -> None:
        """colours: (points, channels)."""
        self._places, self._colours = _places(points), colours.T.contiguous()
        self._tree = KDTree(self._places.T.cpu().numpy())
        gaps = self._tree.query(self._tree.data[::16], [2])[0]
        self._cell = float(np.median(gaps).clip(1e-6, _NORMAL_DISTANCE / 3))  # so that a plate's sides stay apart

    def fill(self, points: Points) -> Tensor:
        """(points, channels)."""
        places = _places(points)
        nearest = self._nearest(places)
        weights = 1 / (gather_columns(self._places, nearest).sub_(places[:, None]).square_().sum(0) + 1e-10)
        return (gather_columns(self._colours, nearest).mul_(weights).sum(1) / weights.sum(0)).T

    def _nearest(self, places: Tensor) -> Tensor:
        """(neighbours, points). Texels lie far closer than the points, so those in a cell of one gap share a search."""
        cells = (places / self._cell).floor().long().cpu().numpy()
        keys = np.random.default_rng(0).integers(2**63, size=len(cells)) @ cells  # a hash
        _, firsts, cell_of = np.unique(keys, return_index=True, return_inverse=True)
        ranks = range(1, min(_NEIGHBOURS, self._tree.n) + 1)
        # Exact searches are slow from deep inside a mesh, where it matters least which neighbour answers.
        found = self._tree.query((cells[:, firsts].T + 0.5) * self._cell, ranks, eps=1.0, workers=-1)[1]
        return gather_columns(torch.tensor(found.T, device=places.device), torch.tensor(cell_of, device=places.device))


def _places(points: Points) -> Tensor:
    """(6, points)."""
    return torch.cat([points.positions.T, _NORMAL_DISTANCE * points.normals.T])
