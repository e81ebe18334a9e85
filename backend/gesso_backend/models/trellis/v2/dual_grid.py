"""Reading a mesh and a material off the surface's voxels. The grid spans -0.5..0.5, with Z up.

A voxel has one vertex, and a flag for each axis. That says whether the surface crosses the voxel's edge along the axis,
the one that is on its high side on the other two.
"""

import torch
import torch.nn.functional as F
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


def sample_voxels(values: Tensor, voxels: Tensor, resolution: int, points: Tensor) -> Tensor:
    """(points, channels), trilinear among the voxels that are present. Over a voxel from the surface it is zero."""
    places = (points + 0.5) * resolution - 0.5  # the values lie at the voxels' centres
    corners = places.floor().long()[:, None] + offsets(2, points.device)
    rows = VoxelIndex(voxels).rows(corners.clamp(-1, resolution))
    weights = (1 - (places[:, None] - corners).abs()).prod(2) * (rows < len(voxels))
    totals = (weights[..., None] * values[rows.clamp_max(len(voxels) - 1)]).sum(1)
    return totals / weights.sum(1, keepdim=True).clamp_min(1e-12)
