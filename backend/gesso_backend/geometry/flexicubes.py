"""FlexiCubes (Shen et al., 2023) on a sparse grid: dual marching cubes, with weights that move its vertices.

It works in the grid's own units, in which a cube has a side of 1.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.geometry.voxel_index import VoxelIndex, distinct

CORNERS = [(corner & 1, corner >> 1 & 1, corner >> 2) for corner in range(8)]
EDGES = [(0, 1), (1, 5), (4, 5), (0, 4), (2, 3), (3, 7), (6, 7), (2, 6), (0, 2), (1, 3), (5, 7), (4, 6)]
# For grid edges along x, y and z: their number in each of the four cubes around them, sorted by x, y and z.
_AROUND = [[6, 4, 2, 0], [10, 9, 11, 8], [5, 1, 7, 3]]


@dataclass(frozen=True)
class Field:
    """Values at grid points. Each array has one row more than `points`, which holds for all other points."""

    points: Tensor  # (points, 3)
    distances: Tensor  # (points + 1,), negative inside
    deformations: Tensor  # (points + 1, 3)
    colours: Tensor  # (points + 1, 3)


@dataclass(frozen=True)
class Weights:
    """A cube that is not listed has neutral ones."""

    cubes: Tensor  # (cubes, 3)
    corners: Tensor  # (cubes, 8), alpha in the paper: where a crossing lies on its edge
    edges: Tensor  # (cubes, 12), beta: where a vertex lies among its crossings
    splits: Tensor  # (cubes, 1), gamma: along which diagonal a quad is split


@dataclass(frozen=True)
class _Cubes:
    """Those that have corners both inside and outside."""

    coordinates: Tensor  # (cubes, 3)
    distances: Tensor  # (cubes, 8)
    values: Tensor  # (cubes, 8, 3 or 6): each corner's position, then its colour


def contour(field: Field, across: int, weights: Weights) -> TorchTriMesh:
    """The surface within a grid of `across` cubes a side. It is open where it meets the border."""
    corners = field.points.new_tensor(CORNERS)
    cubes = distinct(field.points[field.distances[:-1] < 0][:, None] - corners)[0]
    cubes = cubes[((cubes >= 0) & (cubes < across)).all(1)]
    rows = VoxelIndex(field.points).rows(cubes[:, None] + corners)
    crossed = (field.distances[rows] >= 0).any(1)
    cubes, rows = cubes[crossed], rows[crossed]
    positions = (cubes[:, None] + corners).float() + field.deformations[rows]
    values = torch.cat([positions, field.colours[rows]], 2)
    return _mesh(_Cubes(cubes, field.distances[rows], values), weights)


def contour_grid(distances: Tensor) -> TorchTriMesh:
    """The closed surface of a dense (x, y, z) grid, beyond which all is outside."""
    distances = F.pad(distances, (1,) * 6, value=max(float(distances.max()), 1.0))
    some = every = distances < 0
    for axis, size in enumerate(distances.shape):
        some = some.narrow(axis, 0, size - 1) | some.narrow(axis, 1, size - 1)
        every = every.narrow(axis, 0, size - 1) & every.narrow(axis, 1, size - 1)
    cubes = (some & ~every).nonzero()
    corners = cubes[:, None] + cubes.new_tensor(CORNERS)
    return _mesh(_Cubes(cubes, distances[corners.unbind(2)], corners.float() - 1), None)


def _mesh(cubes: _Cubes, weights: Weights | None) -> TorchTriMesh:
    coordinates = cubes.coordinates
    if not len(coordinates):
        return TorchTriMesh(cubes.values.new_zeros(0, 3), coordinates.new_zeros(0, 3))
    index = VoxelIndex(coordinates)
    alphas, betas, gammas = _weights_of(coordinates, weights)
    groups = _groups(cubes, index)
    counts = groups.amax(1) + 1
    vertex_of = groups + (counts.cumsum(0) - counts)[:, None]  # (cubes, 12 edges)

    owners, edges = (groups >= 0).nonzero().unbind(1)
    ends = owners[:, None], edges.new_tensor(EDGES)[edges]
    near, far = (cubes.distances * alphas)[ends][..., None].unbind(1)
    crossings = cubes.values[ends][:, 0].lerp(cubes.values[ends][:, 1], near / (near - far))
    weighted = F.pad(crossings, (0, 1), value=1) * betas[owners, edges, None]
    totals = weighted.new_zeros(int(counts.sum()), weighted.shape[1]).index_add_(0, vertex_of[owners, edges], weighted)
    vertices = totals[:, :-1] / totals[:, -1:]

    quads = torch.cat([_quads(cubes, index, vertex_of, axis) for axis in range(3)])
    first, second, third, fourth = gammas[:, 0].repeat_interleave(counts)[quads].unbind(1)
    through_first = (first * third > second * fourth)[:, None]
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].where(through_first, quads[:, [0, 1, 3, 3, 1, 2]]).view(-1, 3)
    return TorchTriMesh(vertices[:, :3], triangles, vertices[:, 3:] if vertices.shape[1] > 3 else None)


def _weights_of(cubes: Tensor, weights: Weights | None) -> list[Tensor]:
    if weights is None:
        return [torch.ones(1, size, device=cubes.device).expand(len(cubes), -1) for size in (8, 12, 1)]
    rows = VoxelIndex(weights.cubes).rows(cubes)
    with_neutrals = ((weights.corners, 1), (weights.edges, 1), (weights.splits, 0.5))
    return [F.pad(listed, (0, 0, 0, 1), value=neutral)[rows] for listed, neutral in with_neutrals]


@cache
def _cases() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tables of dual marching cubes, worked out from their rules. A case has a bit for each corner that is inside.

    groups: (256, 12), which of its cube's vertices each edge feeds, or -1 if it is not crossed.
    pinches: (256, 3), for the cases that would pinch against a neighbour of their own kind, the step to it; else zeros.
    """
    groups, pinches = np.full((256, 12), -1), np.zeros((256, 3), np.int64)
    for case in range(256):
        inside = {corner for corner in range(8) if case >> corner & 1}
        crossed = [edge for edge, ends in enumerate(EDGES) if len(inside.intersection(ends)) == 1]
        links, ambiguous = np.zeros((12, 12), bool), []
        for axis, side in np.ndindex(3, 2):
            on_face = [edge for edge in crossed if all(CORNERS[end][axis] == side for end in EDGES[edge])]
            for first, second in combinations(on_face, 2):
                links[first, second] = len(on_face) == 2 or bool(inside.intersection(EDGES[first], EDGES[second]))
            if len(on_face) == 4:
                ambiguous.append((axis, side))
        groups[case, crossed] = np.unique(connected_components(links, False)[1][crossed], return_inverse=True)[1]
        if len(ambiguous) == 1 and len(inside) >= 5:
            pinches[case, ambiguous[0][0]] = 2 * ambiguous[0][1] - 1
    return groups, pinches


def _groups(cubes: _Cubes, index: VoxelIndex) -> Tensor:
    """(cubes, 12). Two neighbours that would pinch both take the groups of the opposite case."""
    device = cubes.distances.device
    groups, pinches = (torch.tensor(table, device=device) for table in _cases())
    case = ((cubes.distances < 0).long() << torch.arange(8, device=device)).sum(1)
    flagged = F.pad(pinches[case].any(1), (0, 1))
    both = flagged[:-1] & flagged[index.rows(cubes.coordinates + pinches[case])]
    return groups[(255 - case).where(both, case)]


def _quads(cubes: _Cubes, index: VoxelIndex, vertex_of: Tensor, axis: int) -> Tensor:
    """One around each crossed edge along an axis. A cube answers for the edge that leaves its lowest corner."""
    edges = _AROUND[axis]
    starts_inside, ends_inside = (cubes.distances[:, [0, 1 << axis]] < 0).unbind(1)
    crossed = starts_inside != ends_inside
    steps = cubes.coordinates.new_tensor([CORNERS[EDGES[edge][0]] for edge in edges])
    around = index.rows(cubes.coordinates[crossed, None] - steps)
    whole = (around < len(vertex_of)).all(1)
    vertices = vertex_of[around[whole], around.new_tensor(edges)]
    # Seen along y, the two other axes turn the other way round.
    reverse = (ends_inside if axis == 1 else starts_inside)[crossed][whole, None]
    return vertices[:, [2, 3, 1, 0]].where(reverse, vertices[:, [0, 1, 3, 2]])
