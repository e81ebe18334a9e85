"""Which triangles hang together."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gesso_backend.geometry.device_mesh import DeviceMesh


def pieces(surface: DeviceMesh) -> Tensor:
    """A label for each triangle, shared by those joined in space, even where a file has split their vertices."""
    return components(place_keys(surface.positions)[surface.triangles.cpu().numpy()], surface.device)


def place_keys(positions: Tensor) -> NDArray[np.int64]:
    """Equal for those of (n, 3) in -1..1 that coincide."""
    x, y, z = ((positions.cpu().numpy().T + 1) * 2**19).round().astype(np.int64)
    return x << 42 | y << 21 | z


def components(keys: NDArray[np.int64], device: torch.device) -> Tensor:
    """keys: (triangles, 3), equal for corners that join."""
    nodes = np.unique(keys, return_inverse=True)[1].reshape(-1, 3)
    edges = nodes[:, :2].ravel(), nodes[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(nodes.max() + 1,) * 2)
    return torch.tensor(connected_components(graph, directed=False)[1][nodes[:, 0]], dtype=torch.long, device=device)
