"""How triangles join, even where a file has split their vertices. It works in the system's memory."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gesso_backend.geometry.device_mesh import DeviceMesh


def label_pieces(surface: DeviceMesh) -> Tensor:
    """A label for each triangle, shared by those joined in space."""
    return components(_place_keys(surface.positions)[surface.triangles.cpu().numpy()], surface.device)


def welded(positions: Tensor, triangles: Tensor) -> tuple[Tensor, Tensor]:
    """Those of a `DeviceMesh`, on the CPU, with one vertex for all that coincide."""
    _, firsts, places = np.unique(_place_keys(positions), return_index=True, return_inverse=True)
    return positions.cpu()[torch.from_numpy(firsts)], torch.from_numpy(places)[triangles.cpu()]


def _place_keys(positions: Tensor) -> NDArray[np.int64]:
    """Equal for those of (n, 3) in -1..1 that coincide."""
    x, y, z = ((positions.cpu().numpy().T + 1) * 2**19).round().astype(np.int64)
    return x << 42 | y << 21 | z


def components(keys: NDArray[np.int64], device: torch.device) -> Tensor:
    """keys: (triangles, 3), equal for corners that join."""
    nodes = np.unique(keys, return_inverse=True)[1].reshape(-1, 3)
    labels = _connected(nodes[:, :2].ravel(), nodes[:, 1:].ravel(), nodes.max() + 1)[1]
    return torch.tensor(labels[nodes[:, 0]], dtype=torch.long, device=device)


class Topology:
    """Edge k of a triangle runs from its corner k to the next."""

    def __init__(self, positions: Tensor, triangles: NDArray[np.int64]) -> None:
        """Of a `DeviceMesh`, or of some of its triangles."""
        places = np.unique(_place_keys(positions), return_inverse=True)[1].astype(np.int64)
        self.welded = places  # (vertices,), equal for those that coincide
        self.corners = places[triangles]  # (triangles, 3), welded
        starts, ends = self.corners.ravel(), np.roll(self.corners, -1, 1).ravel()
        keys = np.minimum(starts, ends) * len(places) + np.maximum(starts, ends)
        order = keys.argsort()
        runs = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts = np.diff(runs, append=len(keys))
        alone = np.zeros(len(keys), bool)
        alone[order[runs[counts == 1]]] = True
        self.boundary = alone.reshape(-1, 3)  # (triangles, 3 edges)
        first, second = order[runs[counts == 2]], order[runs[counts == 2] + 1]
        self._neighbours = first // 3, second // 3
        self._opposed = starts[first] == starts[second]  # neighbours that are wound alike cross an edge in turn

    def patches(self, areas: NDArray[np.float32]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Labels for the triangles that edges join two by two, and which are wound against most of their patch."""
        count, (first, second) = len(self.corners), self._neighbours
        # Each triangle has a node for either side. Those of one side of a patch are connected.
        rows = np.concatenate([first, first + count])
        columns = np.concatenate([second + count * self._opposed, second + count * ~self._opposed])
        sides, labels = _connected(rows, columns, 2 * count)
        fronts, backs = labels.reshape(2, count)
        shown = np.bincount(fronts, areas, sides)
        flipped = (shown[fronts] < shown[backs]) | ((shown[fronts] == shown[backs]) & (fronts > backs))
        return np.minimum(fronts, backs), flipped


def _connected(starts: NDArray[np.int64], ends: NDArray[np.int64], nodes: int) -> tuple[int, NDArray[np.int32]]:
    """The number of a graph's components, and each node's, from its edges."""
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(nodes, nodes))
    return connected_components(graph, directed=False)
