"""A modular piece among its neighbours, which are copies of it that touch it along some of the axes."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from gesso_backend.geometry.device_mesh import DeviceMesh, Points, planes_of


class Tiling:
    def __init__(self, piece: DeviceMesh, extents: Mapping[int, tuple[float, float]] | None = None) -> None:
        """extents: for each axis along which it repeats, where it starts and ends. With none, it stands alone."""
        self.piece, self.extents = piece, dict(extents or {})
        periods = [self.period(axis) if axis in self.extents else 0.0 for axis in range(3)]
        # In order along each axis, so that whatever is laid over the copies in turn meets itself at a join.
        self.shifts = list(itertools.product(*(sorted({-period, 0.0, period}) for period in periods)))

    def period(self, axis: int) -> float:
        return self.extents[axis][1] - self.extents[axis][0]

    @cached_property
    def surface(self) -> DeviceMesh:
        """All the copies. Their positions reach beyond -1..1."""
        piece, count = self.piece, len(self.shifts)
        if count == 1:
            return piece
        positions = (piece.positions + piece.positions.new_tensor(self.shifts)[:, None]).flatten(0, 1)
        starts = torch.arange(count, device=piece.device)[:, None, None] * len(piece.positions)
        triangles = (piece.triangles + starts).flatten(0, 1)
        planes = planes_of(self.repeated(piece.planes[:, :3]), positions[triangles[:, 0]])
        normals, uvs, textures, areas = map(self.repeated, (piece.normals, piece.uvs, piece.textures, piece.areas))
        copies = DeviceMesh(positions, triangles, normals, uvs, textures, areas, planes, piece.frame)
        if not (solid := piece.solid) or piece.holed is None:
            return copies
        holed = self.repeated(piece.holed)
        return replace(copies, holed=holed, solid=lambda shown, weights: solid(shown % len(piece.areas), weights))

    def repeated(self, of_triangles: Tensor) -> Tensor:
        return torch.cat([of_triangles] * len(self.shifts))

    def on_piece(self, points: Points) -> Points:
        """From points of any copy."""
        return self.piece.points(points.triangles % len(self.piece.areas), points.weights) if self.extents else points

    def distances(self, positions: Tensor) -> Tensor:
        """(points,), how far each lies beyond the piece, in periods."""
        beyond = torch.zeros_like(positions[:, 0])
        for axis, (start, end) in self.extents.items():
            beyond = beyond.maximum((start - positions[:, axis]).maximum(positions[:, axis] - end) / (end - start))
        return beyond
