"""Convolution on the occupied voxels of a grid, as a gather and a matrix product. Features are (voxels, channels)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.geometry.voxel_index import VoxelIndex, distinct, offsets

_GATHERED_AT_ONCE = 2**24  # numbers


@dataclass(frozen=True)
class VoxelWindows:
    """Voxels that see only each other, as one batch that is padded to the fullest window."""

    rows: Tensor  # (windows, places): the voxel in each place, or any if there is none
    present: Tensor  # (windows, places)
    places: tuple[Tensor, Tensor]  # each voxel's window, and its place there


class Voxels:
    """The occupied voxels, with the tables that every layer and every step share."""

    def __init__(self, coordinates: Tensor) -> None:
        self.coordinates = coordinates.long()  # (voxels, 3)

    def __len__(self) -> int:
        return len(self.coordinates)

    @cached_property
    def neighbours(self) -> Tensor:
        """(voxels, 27) rows, z fastest. An absent neighbour has the row after the last."""
        index = VoxelIndex(self.coordinates)
        table = self.coordinates.new_empty(len(self), 27, dtype=torch.int32)  # filled in place: it can take gigabytes
        for column, step in enumerate(offsets(3, self.coordinates.device) - 1):
            table[:, column] = index.rows(self.coordinates + step)
        return table

    @cached_property
    def parents(self) -> tuple["Voxels", Tensor]:
        """The grid at half the resolution, and each voxel's row in it."""
        coordinates, rows = distinct(self.coordinates // 2)
        return Voxels(coordinates), rows

    def children(self) -> "Voxels":
        """At twice the resolution. Row r's eight children are the rows from 8r on."""
        return Voxels((2 * self.coordinates[:, None] + offsets(2, self.coordinates.device)).flatten(0, 1))

    def windows(self, size: int, shift: int) -> VoxelWindows:
        windows = distinct((self.coordinates + shift) // size)[1]
        order, counts = windows.argsort(stable=True), windows.bincount()
        starts, slots = counts.cumsum(0) - counts, torch.arange(int(counts.max()), device=order.device)
        rows = order[(starts[:, None] + slots).clamp_max(len(self) - 1)]
        return VoxelWindows(rows, slots < counts[:, None], (windows, order.argsort() - starts[windows]))


def convolved(padded: Tensor, neighbours: Tensor, weight: Tensor, bias: Tensor) -> Iterator[Tensor]:
    """Some rows at a time. `padded` ends in a row of zeros, for absent voxels. weight: (outputs, x, y, z, inputs)."""
    for rows in neighbours.split(max(_GATHERED_AT_ONCE // weight.shape[1:].numel(), 1)):
        yield F.linear(F.embedding(rows, padded).flatten(1), weight.flatten(1), bias)


class SparseConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 3) -> None:
        super().__init__()
        self.conv = nn.ParameterDict(
            {"weight": torch.empty(outputs, size, size, size, inputs), "bias": torch.empty(outputs)}
        )

    def forward(self, features: Tensor, neighbours: Tensor) -> Tensor:
        weight, bias = self.conv["weight"], self.conv["bias"]
        padded = F.pad(features.to(weight.dtype), (0, 0, 0, 1))
        return torch.cat([*convolved(padded, neighbours, weight, bias)]).float()


class PointwiseConv(SparseConv):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, features: Tensor, neighbours: Tensor | None = None) -> Tensor:
        # Reshaped, not transposed: that is how spconv, which trained these weights, reads a kernel of one voxel.
        weight = self.conv["weight"].reshape(features.shape[1], -1)
        return torch.addmm(self.conv["bias"], features.to(weight.dtype), weight).float()
