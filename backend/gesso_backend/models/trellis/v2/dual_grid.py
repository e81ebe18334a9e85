"""Reading a mesh and a material off the surface's voxels. The grid spans -0.5..0.5, with Z up.

A voxel has one vertex, and a flag for each axis. That says whether the surface crosses the voxel's edge along the axis,
the one that is on its high side on the other two.
"""

from functools import cached_property

import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.geometry.voxel_index import VoxelIndex, offsets

AROUND_EDGE = (  # for each axis, the steps from a flagged voxel to the four that share the edge, in turn
    ((0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0)),
    ((0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)),
    ((0, 0, 0), (0, 1, 0), (1, 1, 0), (1, 0, 0)),
)
_QUADS_AT_ONCE = 2**20


def extract_mesh(outputs: Tensor, voxels: Tensor, resolution: int) -> TorchTriMesh:
    """On the CPU, from the shape decoder's outputs. Vertex i is voxel i's, and the winding means nothing."""
    positions = (voxels + 2 * outputs[:, :3].sigmoid() - 0.5) / resolution - 0.5
    index, split_weights, triangles = VoxelIndex(voxels), F.softplus(outputs[:, 6]), []
    for axis, steps in enumerate(voxels.new_tensor(AROUND_EDGE)):
        for flagged in voxels[outputs[:, 3 + axis] > 0].split(_QUADS_AT_ONCE):
            quads = index.rows(flagged[:, None] + steps)
            quads = quads[(quads < len(voxels)).all(1)]
            first, second, third, fourth = split_weights[quads].unbind(1)
            from_first = (first * third > second * fourth)[:, None]
            halves = quads[:, [0, 1, 2, 0, 2, 3]].where(from_first, quads[:, [0, 1, 3, 3, 1, 2]])
            triangles.append(halves.reshape(-1, 3).int().cpu())  # 32 bits, since there can be 36 million
    return TorchTriMesh(positions.cpu(), torch.cat(triangles))


class VoxelMaterial:
    """Values (voxels, channels) at the centres of the voxels of a grid that spans -0.5..0.5."""

    def __init__(self, values: Tensor, voxels: Tensor, resolution: int) -> None:
        self._values, self._voxels, self._resolution, self._index = values, voxels, resolution, VoxelIndex(voxels)

    def trilinear(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(points, channels), among the voxels that are present, and their total weight. Without any, both are 0."""
        places, count = self._places(points), len(self._voxels)
        corners = places.floor().long()[:, None] + offsets(2, points.device)
        rows = self._index.rows(corners.clamp(-1, self._resolution))
        weights = (1 - (places[:, None] - corners).abs()).prod(2) * (rows < count)
        totals, present = (weights[..., None] * self._values[rows.clamp_max(count - 1)]).sum(1), weights.sum(1)
        return totals / present.clamp_min(1e-12)[:, None], present

    def at(self, points: Tensor) -> Tensor:
        """In 0..1. A part that is too small to cross a grid line has no voxel, and takes the nearest one's values."""
        values, present = self.trilinear(points)
        if len(bare := (present < 1e-6).nonzero()[:, 0]):
            rows = self._tree.query(self._places(points[bare]).cpu().numpy(), eps=0.5, workers=-1)[1]
            values[bare] = self._values[torch.tensor(rows, device=points.device)].to(values.dtype)
        return values.clamp(0, 1)

    def _places(self, points: Tensor) -> Tensor:
        return (points + 0.5) * self._resolution - 0.5

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._voxels.cpu().numpy(), balanced_tree=False)
