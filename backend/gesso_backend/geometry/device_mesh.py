"""A mesh on a torch device, and points on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import Mesh
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.indexing import gather_columns


def _used(mesh: Mesh) -> NDArray[np.bool_]:
    """(vertices,), false for loose ones."""
    return np.bincount(mesh.triangles.ravel(), minlength=len(mesh.positions)) > 0


class Frame(NamedTuple):
    """The centre of a mesh's box and half the longest side, which a `DeviceMesh` takes for its origin and its unit."""

    centre: NDArray[np.float64]
    radius: float


def frame_of(mesh: Mesh) -> Frame:
    positions = mesh.positions[_used(mesh)]
    low, high = positions.min(0).astype(np.float64), positions.max(0).astype(np.float64)
    return Frame((low + high) / 2, float((high - low).max() or 1) / 2)


def planes_of(normals: Tensor, through: Tensor) -> Tensor:
    """As a `DeviceMesh` has them, from normals of any length and a point on each plane."""
    normals = normalize(normals, eps=1e-30)
    return torch.cat([normals, -(normals * through).sum(1, keepdim=True)], 1)


def doubled_uv_areas(uvs: Any) -> Any:
    """(triangles,), twice the area of each in UV space, negative where it is wound clockwise. For numpy or torch."""
    a, b = uvs[:, 1] - uvs[:, 0], uvs[:, 2] - uvs[:, 0]
    return a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]


@dataclass(frozen=True)
class Points:
    positions: Tensor  # (points, 3)
    normals: Tensor  # (points, 3), of unit length
    triangles: Tensor  # (points,)
    weights: Tensor  # (points, 3), barycentric

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Tensor | slice) -> "Points":
        if isinstance(index, slice):
            return Points(self.positions[index], self.normals[index], self.triangles[index], self.weights[index])
        rows = index.nonzero()[:, 0] if index.dtype == torch.bool else index
        positions, normals, weights = (
            gather_columns(each.T, rows).T for each in (self.positions, self.normals, self.weights)
        )
        return Points(positions, normals, self.triangles.index_select(0, rows), weights)


@dataclass(frozen=True)
class DeviceMesh:
    """The arrays of a `Mesh`, centred and scaled so that the longest side of its box spans -1..1."""

    positions: Tensor
    triangles: Tensor
    normals: Tensor
    uvs: Tensor
    textures: Tensor
    areas: Tensor  # (triangles,)
    planes: Tensor  # (triangles, 4): a unit normal, and the offset that makes its dot product with a position 0
    frame: Frame
    parts: Tensor | None = None  # (triangles,), counted from 0: one for each material of each object
    solid: Callable[[Tensor, Tensor], Tensor] | None = None  # of triangles and weights: false where alpha cuts a hole
    holed: Tensor | None = None  # (triangles,), true for those that may have any

    @classmethod
    def from_mesh(cls, mesh: Mesh, device: torch.device) -> Self:
        used = _used(mesh)
        triangles = (used.cumsum() - 1)[mesh.triangles]
        frame = frame_of(mesh)
        positions = (mesh.positions[used] - frame.centre) / frame.radius
        arrays = positions.astype(np.float32), triangles, mesh.normals, mesh.uvs, mesh.textures
        tensors = [torch.tensor(array, device=device) for array in arrays]
        a, b, c = tensors[0][tensors[1]].unbind(1)
        crossed = torch.linalg.cross(b - a, c - a)
        areas = crossed.norm(dim=1) / 2
        if not areas.any():
            raise GessoError(Code.INPUT, "The meshes have no area to paint.", "Check their scale and their faces.")
        return cls(*tensors, areas, planes_of(crossed, a), frame)  # type: ignore[call-arg, arg-type]

    @property
    def device(self) -> torch.device:
        return self.positions.device

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    def points(self, triangles: Tensor, weights: Tensor) -> Points:
        """The points with barycentric weights (n, 3) in triangles (n,)."""
        corners, shares = gather_columns(self.triangles.T, triangles.long()), weights.T.contiguous()
        positions = (gather_columns(self.positions.T, corners) * shares).sum(1)
        normals = (gather_columns(self.normals.flatten(1).T, triangles.long()).view(3, 3, -1) * shares[:, None]).sum(0)
        return Points(positions.T, (normals / normals.square().sum(0).sqrt().clamp_min(1e-12)).T, triangles, weights)

    def is_solid(self, points: Points) -> Tensor:
        """(points,), false in a hole."""
        if not self.solid:
            return torch.ones_like(points.triangles, dtype=torch.bool)
        return self.solid(points.triangles.long(), points.weights)

    def sample_points(self, count: int, among: Tensor | None = None) -> Points:
        """Those of `sample_by_area`."""
        return self.points(*self.sample_by_area(count, among))

    def sample_every_part(self, count: int, among: Tensor | None = None) -> Points:
        """Each part gets points by the root of its area, so that a small one has some too."""
        if self.parts is None:
            return self.sample_points(count, among)
        factors = self.part_areas()[self.parts].clamp_min(1e-20).rsqrt()
        return self.sample_points(count, factors if among is None else factors * among)

    def part_areas(self) -> Tensor:
        assert self.parts is not None
        return self.areas.new_zeros(int(self.parts.max()) + 1).index_add_(0, self.parts, self.areas)

    def sample_by_area(self, count: int, among: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The triangles and barycentric weights of points spread evenly by area, the same on every call.

        among: (triangles,), true for those that may get points, or the factors of their areas.
        """
        totals = (self.areas if among is None else self.areas * among).cpu().double().cumsum(0)  # Metal has no float64
        order = torch.arange(count, dtype=torch.float64, device=totals.device)
        triangles = torch.searchsorted(totals, (order + 0.5) / count * totals[-1])
        # Powers of the plastic number step evenly through the unit square, which folds onto a triangle.
        square = ((order[:, None] * order.new_tensor([0.7548776662, 0.5698402910]) + 0.3) % 1).float()
        square = square.where(square.sum(1, keepdim=True) <= 1, 1 - square)
        weights = torch.cat([square, 1 - square.sum(1, keepdim=True)], 1)
        return triangles.to(self.device), weights.to(self.device)
