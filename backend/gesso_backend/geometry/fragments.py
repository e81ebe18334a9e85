"""Telling a shape that has fallen apart from one that has several parts."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from gesso_backend.geometry.connectivity import components
from gesso_backend.geometry.tri_mesh import TorchTriMesh

# Shares of the longest side.
_TOUCHING = 0.015
_GROUNDED = 0.03

_MOST_FLOATING = 0.1  # of the area. Less may be meant, such as a spark or a falling leaf


@dataclass(frozen=True)
class Pieces:
    count: int
    floating: float  # the share of the area that neither reaches the ground nor touches a piece that does

    @property
    def broken(self) -> bool:
        return self.floating > _MOST_FLOATING


def pieces_of(shape: TorchTriMesh) -> Pieces:
    """`shape` is closed, finely divided, and on the CPU. A pair of boots stands, and a seat above its legs floats."""
    labels = components(shape.triangles.numpy(), shape.triangles.device).numpy()
    areas = np.bincount(labels, shape.area_vectors().norm(dim=1).numpy())
    if (count := len(areas)) == 1:
        return Pieces(1, 0.0)
    positions = shape.positions.numpy() / float(np.ptp(shape.positions.numpy(), axis=0).max())
    trees = [KDTree(positions[np.unique(shape.triangles.numpy()[labels == piece])]) for piece in range(count)]
    touching = np.eye(count, dtype=bool)
    for first, second in zip(*np.triu_indices(count, 1), strict=True):
        distances = trees[first].query(trees[second].data, distance_upper_bound=_TOUCHING)[0]
        touching[first, second] = np.isfinite(distances).any()
    groups = connected_components(touching, directed=False)[1]
    bottoms = np.array([tree.mins[2] for tree in trees])
    standing = np.isin(groups, groups[bottoms <= bottoms.min() + _GROUNDED])
    return Pieces(count, float(areas[~standing].sum() / areas.sum()))
