"""A bare triangle mesh, as a generator makes it: no UVs, and colours on its vertices if any."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import TriMesh
from gesso_backend.geometry.device_mesh import DeviceMesh, Frame, planes_of


@dataclass(frozen=True)
class TorchTriMesh:
    positions: Tensor  # (vertices, 3)
    triangles: Tensor  # (triangles, 3), anticlockwise from outside
    colours: Tensor | None = None  # (vertices, 3), sRGB in 0..1

    @classmethod
    def from_numpy(cls, mesh: TriMesh) -> Self:
        colours = None if mesh.colours is None else torch.tensor(mesh.colours)
        return cls(torch.tensor(mesh.positions), torch.tensor(mesh.triangles).long(), colours)

    def to_numpy(self) -> TriMesh:
        colours = None if self.colours is None else self.colours.numpy()
        return TriMesh(self.positions.numpy(), self.triangles.int().numpy(), colours)

    def scale_translate(self, scale: Tensor | float, shift: Tensor | float) -> Self:
        return replace(self, positions=self.positions * scale + shift)

    def to(self, device: torch.device | str) -> "TorchTriMesh":
        colours = None if self.colours is None else self.colours.to(device)
        return TorchTriMesh(self.positions.to(device), self.triangles.to(device), colours)

    def bounds(self) -> tuple[Tensor, Tensor]:
        low, high = self.positions.aminmax(dim=0)
        return low, high

    def base(self) -> Tensor:
        """The middle of the bottom of its box."""
        low, high = self.bounds()
        return torch.cat([(low + high)[:2] / 2, low[2:]])

    def centred(self) -> Self:
        """With the longest side of its box spanning -1..1, as a `DeviceMesh` has it."""
        low, high = self.bounds()
        side = (high - low).max().clamp_min(1e-12)
        return self.scale_translate(2 / side, -(low + high) / side)

    def area_vectors(self) -> Tensor:
        """(triangles, 3): along each one's normal, and as long as its area."""
        a, b, c = self.positions[self.triangles].unbind(1)
        return torch.linalg.cross(b - a, c - a) / 2

    def normals(self) -> Tensor:
        """(vertices, 3), weighted by area."""
        vectors = self.area_vectors().repeat_interleave(3, 0)
        return normalize(torch.zeros_like(self.positions).index_add_(0, self.triangles.flatten(), vectors), eps=1e-30)

    def surface(self) -> DeviceMesh:
        """For cameras and sampling, where it stands. Its UVs are all zero."""
        vectors, count = self.area_vectors(), len(self.triangles)
        planes = planes_of(vectors, self.positions[self.triangles[:, 0]])
        uvs, textures = vectors.new_zeros(1, 3, 2).expand(count, 3, 2), self.triangles.new_zeros(count)
        normals = self.normals()[self.triangles]
        frame = Frame(np.zeros(3), 1.0)
        return DeviceMesh(self.positions, self.triangles, normals, uvs, textures, vectors.norm(dim=1), planes, frame)
