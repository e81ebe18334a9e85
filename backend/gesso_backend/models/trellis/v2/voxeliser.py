"""From triangles to the dual grid that the shape encoder reads, by dual contouring with no inside or outside.

It works on the CPU in float64, and in grid units, in which voxel c spans c to c + 1.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.geometry.indexing import ranges
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.geometry.voxel_index import VoxelIndex, distinct
from gesso_backend.models.trellis.v2.dual_grid import AROUND_EDGE

SPAN = 0.99999  # of the grid, that the longest side of a mesh is given
_CROSSING_WEIGHT, _BORDER_WEIGHT = 0.01, 0.2  # beside 1 for a plane
_SHORTEST_BORDER = 1e-6  # of the grid's side
_SLACK = 1e-9  # so that rounding does not part what touches exactly
_BATCH = 2**18


@dataclass(frozen=True)
class DualGrid:
    voxels: Tensor  # (voxels, 3) integers, sorted
    vertices: Tensor  # (voxels, 3) in 0..1, from each voxel's low corner
    flags: Tensor  # (voxels, 3). See `dual_grid`

    def to(self, device: torch.device) -> "DualGrid":
        return DualGrid(self.voxels.to(device), self.vertices.to(device), self.flags.to(device))


class _Quadrics:
    """For each voxel, a sum of squared distances `v A v - 2 b v`, with v measured from its low corner."""

    def __init__(self, voxels: Tensor) -> None:
        self.voxels, self.index = voxels, VoxelIndex(voxels)
        self._matrices = torch.zeros(len(voxels), 3, 3, dtype=torch.float64)
        self._vectors = torch.zeros(len(voxels), 3, dtype=torch.float64)

    def add(self, rows: Tensor, matrices: Tensor, points: Tensor) -> None:
        """The terms `(v - point) matrix (v - point)`."""
        self._matrices.index_add_(0, rows, matrices)
        self._vectors.index_add_(0, rows, (matrices * (points - self.voxels[rows])[:, None]).sum(2))

    def minima(self) -> Tensor:
        return torch.cat([*map(_minima_in_cube, self._matrices.split(_BATCH), self._vectors.split(_BATCH))])


def voxelise(mesh: TorchTriMesh, resolution: int, check_cancelled: Callable[[], None] = lambda: None) -> DualGrid:
    """`mesh` lies in -0.5..0.5. Its seams must be welded, or they count as borders."""
    positions = (mesh.positions.double() + 0.5) * resolution
    corners, identity = positions[mesh.triangles], torch.eye(3, dtype=torch.float64)
    normals = F.normalize(torch.linalg.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), eps=1e-300)
    planes = _outer(normals)

    crossings = [(axis, *found) for axis in range(3) for found in _crossings(corners, axis, resolution)]
    around = torch.tensor(AROUND_EDGE)
    active = [distinct(flagged[:, None] + around[axis])[0] for axis, flagged, _, _ in crossings]
    quadrics = _Quadrics(distinct(torch.cat([around[0, :0], *active]))[0])
    count = len(quadrics.voxels)
    flags = torch.zeros(count, 3, dtype=torch.bool)
    if not count:
        return DualGrid(quadrics.voxels, flags.float(), flags)

    for axis, flagged, points, triangles in crossings:
        check_cancelled()
        owners, matrices = quadrics.index.rows(flagged[:, None] + around[axis]), planes[triangles]
        flags[owners[:, 0], axis] = True
        for rows in owners.T:
            quadrics.add(rows, matrices + _CROSSING_WEIGHT * identity, points)
    for voxels, triangles in _near_planes(corners, normals):
        check_cancelled()
        present = (rows := quadrics.index.rows(voxels)) < count
        voxels, triangles, rows = voxels[present], triangles[present], rows[present]
        touching = _touches(corners[triangles] - (voxels[:, None] + 0.5), normals[triangles])
        quadrics.add(rows[touching], planes[triangles[touching]], corners[triangles[touching], 0])
    starts, ends = positions[_borders(mesh.triangles.long())].unbind(1)
    long_enough = (ends - starts).norm(dim=1) >= _SHORTEST_BORDER * resolution
    starts, ends = starts[long_enough], ends[long_enough]
    voxels, edges = _along(starts, ends)
    present = (rows := quadrics.index.rows(voxels)) < count
    lines = _BORDER_WEIGHT * (identity - _outer(F.normalize(ends - starts)))
    quadrics.add(rows[present], lines[edges[present]], starts[edges[present]])
    return DualGrid(quadrics.voxels, quadrics.minima().float(), flags)


def _outer(directions: Tensor) -> Tensor:
    return directions[:, :, None] * directions[:, None]


def _cut(starts: Tensor, ends: Tensor, axis: int, at: Tensor) -> Tensor:
    """Where segments reach a coordinate. Both triangles of an edge go from its lower end, so they agree exactly."""
    return starts.lerp(ends, ((at - starts[:, axis]) / (ends[:, axis] - starts[:, axis]))[:, None])


def _crossings(corners: Tensor, axis: int, resolution: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Of the grid's edges along an axis, in batches: the voxels that they flag, their places, and their triangles."""

    def lines_between(low: Tensor, high: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Above `low`, and up to `high`."""
        first, last = ((each.floor().long() + 1).clamp(1, resolution) for each in (low, high))
        return ranges(first, last, _BATCH)

    across, up = (axis + 1) % 3, (axis + 2) % 3
    ordered = corners.take_along_dim(corners[..., up].argsort(1)[..., None], 1)
    for triangles, rows in lines_between(ordered[:, 0, up], ordered[:, 2, up]):
        low, middle, high = ordered[triangles].unbind(1)
        below = (rows <= middle[:, up])[:, None]
        one, other = _cut(low, high, up, rows), _cut(low.where(below, middle), middle.where(below, high), up, rows)
        in_order = (one[:, across] <= other[:, across])[:, None]
        left, right = one.where(in_order, other), other.where(in_order, one)
        for segments, columns in lines_between(left[:, across], right[:, across]):
            points = _cut(left[segments], right[segments], across, columns)
            voxels = points.floor().long()
            voxels[:, across], voxels[:, up] = columns - 1, rows[segments] - 1
            inside = (voxels[:, axis] >= 0) & (voxels[:, axis] < resolution)
            yield voxels[inside], points[inside], triangles[segments][inside]


def _near_planes(corners: Tensor, normals: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Voxels in a triangle's box and on its plane, with that triangle. A slanted one's whole box could be the grid."""
    for axis in range(3):
        chosen = ((normals.abs().argmax(1) == axis) & normals.any(1)).nonzero()[:, 0]
        turned, normal = corners[chosen].roll(-axis, 2), normals[chosen].roll(-axis, 1)  # the steepest axis first
        low, high = turned.amin(1).floor().long(), turned.amax(1).floor().long()
        sides, slopes = high - low + 1, -normal[:, 1:] / normal[:, :1]
        for owners, cells in ranges(torch.zeros_like(chosen), sides[:, 1] * sides[:, 2], _BATCH):
            columns = low[owners, 1:] + torch.stack([cells // sides[owners, 2], cells % sides[owners, 2]], 1)
            heights = turned[owners, 0, 0] + ((columns + 0.5 - turned[owners, 0, 1:]) * slopes[owners]).sum(1)
            reach = slopes[owners].abs().sum(1) / 2 + _SLACK
            first = (heights - reach).floor().long().maximum(low[owners, 0])
            last = (heights + reach).floor().long().minimum(high[owners, 0])
            for picked, layers in ranges(first, (last + 1).maximum(first), _BATCH):
                yield torch.cat([layers[:, None], columns[picked]], 1).roll(axis, 1), chosen[owners[picked]]


def _touches(corners: Tensor, normals: Tensor) -> Tensor:
    """Whether triangles meet the unit cube around the origin, by separating axes. Their boxes are known to."""
    edges, units = corners.roll(-1, 1) - corners, torch.eye(3, dtype=corners.dtype)
    axes = torch.cat([normals[:, None], torch.linalg.cross(edges[:, :, None], units[None, None]).flatten(1, 2)], 1)
    (low, high), reach = (axes @ corners.mT).aminmax(dim=2), axes.abs().sum(2) / 2 + _SLACK
    return ((low <= reach) & (high >= -reach)).all(1)


def _borders(triangles: Tensor) -> Tensor:
    """(edges, 2): the pairs of vertices that just one triangle uses."""
    following = triangles.roll(-1, 1)
    keys, uses = (triangles.minimum(following) << 32 | triangles.maximum(following)).unique(return_counts=True)
    return torch.stack([keys >> 32, keys % 2**32], 1)[uses == 1]


def _along(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """The voxels that segments pass through, each with its segment: the first, and one more beyond each grid plane."""
    first, last = starts.floor().long(), ends.floor().long()
    found = [torch.cat([first, torch.arange(len(first))[:, None]], 1)]
    for axis in range(3):
        low, high = first[:, axis].minimum(last[:, axis]), first[:, axis].maximum(last[:, axis])
        for segments, planes in ranges(low + 1, high + 1, _BATCH):
            voxels = _cut(starts[segments], ends[segments], axis, planes).floor().long()
            voxels[:, axis] = planes - (last < first)[segments, axis].long()
            found.append(torch.cat([voxels, segments[:, None]], 1))
    pairs = torch.cat(found).unique(dim=0)
    return pairs[:, :3], pairs[:, 3]


def _minima_in_cube(matrices: Tensor, vectors: Tensor) -> Tensor:
    """A minimum that lies outside 0..1 gives way to the best one on a face, an edge or a corner of that cube."""
    minima = torch.linalg.solve(matrices, vectors)
    outside = ((minima < 0) | (minima > 1)).any(1)
    matrices, vectors, best = matrices[outside], vectors[outside], minima[outside]
    lowest = torch.full_like(best[:, 0], torch.inf)
    for choice in torch.tensor([*itertools.product((-1.0, 0.0, 1.0), repeat=3)][1:], dtype=best.dtype):
        free = choice < 0  # the other axes are held at their value
        system = matrices.where(free[:, None], torch.eye(3, dtype=best.dtype))
        tried = torch.linalg.solve(system, vectors.where(free, choice)).where(free, choice)
        sums = (tried * ((matrices * tried[:, None]).sum(2) - 2 * vectors)).sum(1)
        better = ((tried >= 0) & (tried <= 1)).all(1) & (sums < lowest)
        best, lowest = tried.where(better[:, None], best), sums.where(better, lowest)
    minima[outside] = best
    return minima
