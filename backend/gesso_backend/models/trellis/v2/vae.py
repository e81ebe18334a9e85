"""The sparse encoder and decoders, between the surface's voxels and latents on a grid that is 16 times as coarse.

Between blocks, features are (voxels + 1, channels) in the precision of the weights. The last row is zero, and stands
for every absent voxel. There can be 18 million rows, so each layer works through a few at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.geometry.voxel_index import VoxelIndex, offsets
from gesso_backend.models.trellis.configs import SparseVaeConfig
from gesso_backend.models.trellis.layers import BLOCK_EPS, Linear, layer_norm
from gesso_backend.models.trellis.sparse import Voxels, convolved

_ROWS_AT_ONCE = 2**16


def children(voxels: Voxels) -> Tensor:
    """(voxels, 8, 3) at twice the resolution. Unlike in a kernel, x is fastest."""
    return 2 * voxels.coordinates[:, None] + offsets(2, voxels.coordinates.device).flip(1)


def subdivisions_to(surface: Voxels, count: int) -> list[Tensor]:
    """What a decoder must keep at each of its levels to arrive at these voxels from their latents."""
    levels = [surface]
    for _ in range(count):
        levels.append(levels[-1].parents[0])
    voxels, kept = levels.pop(), []
    for level in reversed(levels):
        kept.append(VoxelIndex(level.coordinates).rows(possible := children(voxels)) < len(level))
        voxels = Voxels(possible[kept[-1]])
    return kept


def _joined(chunks: Iterable[Tensor], count: int, dtype: torch.dtype) -> Tensor:
    """`count` rows, and the row of zeros. Unlike `torch.cat`, it never holds them twice."""
    start, joined = 0, None
    for chunk in chunks:
        joined = chunk.new_zeros(count + 1, chunk.shape[1], dtype=dtype) if joined is None else joined
        joined[start : start + len(chunk)] = chunk
        start += len(chunk)
    assert joined is not None
    return joined


def _chunks(features: Tensor) -> Iterator[Tensor]:
    return (chunk.float() for chunk in features[:-1].split(_ROWS_AT_ONCE))


class SubmanifoldConv(nn.Module):
    """The arithmetic of `SparseConv`, under the names that these checkpoints use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, 3, 3, 3, inputs))
        self.bias = nn.Parameter(torch.empty(outputs))

    def chunks(self, features: Tensor, voxels: Voxels) -> Iterator[tuple[slice, Tensor]]:
        """Each with the rows that it is for."""
        start = 0
        for chunk in convolved(features, voxels.neighbours, self.weight, self.bias):
            yield slice(start, start + len(chunk)), chunk
            start += len(chunk)


class ConvNeXtBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv, self.norm = SubmanifoldConv(width, width), nn.LayerNorm(width, BLOCK_EPS)
        self.mlp = nn.Sequential(Linear(width, 4 * width), nn.SiLU(), Linear(4 * width, width))

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        sums = (features[rows] + self.mlp(self.norm(each.float())) for rows, each in self.conv.chunks(features, voxels))
        return _joined(sums, len(voxels), features.dtype)


class _LevelChange(nn.Module):
    """A residual block whose first convolution is on the level that it leaves, and whose second is on the next."""

    def __init__(self, inputs: int, between: int, outputs: int) -> None:
        super().__init__()
        self.outputs, self.norm1 = outputs, nn.LayerNorm(inputs, BLOCK_EPS)
        self.conv1, self.conv2 = SubmanifoldConv(inputs, between), SubmanifoldConv(outputs, outputs)

    def first(self, features: Tensor, voxels: Voxels) -> Iterator[tuple[slice, Tensor]]:
        activated = (F.silu(self.norm1(chunk)) for chunk in _chunks(features))
        return self.conv1.chunks(_joined(activated, len(voxels), features.dtype), voxels)

    def second(self, hidden: Iterable[Tensor], voxels: Voxels) -> Iterator[tuple[slice, Tensor]]:
        activated = (F.silu(layer_norm(chunk, BLOCK_EPS)) for chunk in hidden)
        return self.conv2.chunks(_joined(activated, len(voxels), self.conv2.weight.dtype), voxels)


class UpBlock(_LevelChange):
    """Each child that is kept takes an eighth of its parent's channels."""

    def __init__(self, inputs: int, outputs: int, predicts: bool) -> None:
        super().__init__(inputs, 8 * outputs, outputs)
        self.to_subdiv = Linear(inputs, 8) if predicts else None

    def forward(self, features: Tensor, voxels: Voxels, kept: Tensor, finer: Voxels) -> Tensor:
        """kept: (voxels, 8), true for the children that are in `finer`."""
        hidden = (each.unflatten(1, (8, -1))[kept[rows]] for rows, each in self.first(features, voxels))
        eighths, places = features.view(-1, features.shape[1] // 8), kept.flatten().nonzero()[:, 0]
        sums = (
            each + eighths[places[rows]].repeat_interleave(self.outputs // eighths.shape[1], 1)
            for rows, each in self.second(hidden, finer)
        )
        return _joined(sums, len(finer), features.dtype)


class DownBlock(_LevelChange):
    """A parent takes the channels of its eight children, one child after another."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs // 8, outputs)

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        parents = voxels.parents[0]
        members = VoxelIndex(voxels.coordinates).rows(children(parents))
        narrow = _joined((each for _, each in self.first(features, voxels)), len(voxels), features.dtype)
        hidden = (narrow[some].flatten(1) for some in members.split(_ROWS_AT_ONCE))
        sums = (
            each + features[members[rows]].flatten(1).unflatten(1, (self.outputs, -1)).mean(2)
            for rows, each in self.second(hidden, parents)
        )
        return _joined(sums, len(parents), features.dtype)


def _levels(config: SparseVaeConfig, changes: Iterable[nn.Module]) -> Any:
    """Each has its plain blocks, and all but the last end in one of the `changes`."""
    sizes = zip(config.model_channels, config.num_blocks, strict=True)
    levels = [nn.ModuleList(ConvNeXtBlock(width) for _ in range(count)) for width, count in sizes]
    for level, change in zip(levels[:-1], changes, strict=True):
        level.append(change)
    return nn.ModuleList(levels)


class SparseDecoder(nn.Module):
    """The shape decoder, which chooses the children to keep, and the material decoder, which is told."""

    def __init__(self, config: SparseVaeConfig) -> None:
        super().__init__()
        self.config, widths = config, config.model_channels
        self.from_latent = Linear(config.latent_channels, widths[0])
        self.blocks = _levels(config, (UpBlock(wide, narrow, config.pred_subdiv) for wide, narrow in pairwise(widths)))
        self.output_layer = Linear(widths[-1], config.out_channels)

    def forward(
        self, latents: Tensor, voxels: Voxels, subdivisions: Sequence[Tensor] = (), only_voxels: bool = False
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """From raw latents to the outputs, their voxels' coordinates, and the subdivisions that led there.

        A subdivision is (voxels of its level, 8), and positive for a child that is kept. With `only_voxels`, it stops
        before the largest level's layers, and the outputs are empty.
        """
        features = _joined([self.from_latent(latents)], len(voxels), self.blocks[0][-1].conv1.weight.dtype)
        followed: list[Tensor] = []
        for block in (block for level in self.blocks for block in level):
            if isinstance(block, ConvNeXtBlock):
                features = block(features, voxels)
                continue
            followed.append(block.to_subdiv(features[:-1]) if block.to_subdiv else subdivisions[len(followed)])
            finer = Voxels(children(voxels)[kept := followed[-1] > 0])
            if only_voxels and len(followed) == len(self.blocks) - 1:
                return latents[:0], finer.coordinates, followed
            features, voxels = block(features, voxels, kept, finer), finer
        outputs = (self.output_layer(layer_norm(chunk)) for chunk in _chunks(features))
        return _joined(outputs, len(voxels), torch.float32)[:-1], voxels.coordinates, followed


class ShapeEncoder(nn.Module):
    def __init__(self, config: SparseVaeConfig) -> None:
        super().__init__()
        self.config, widths = config, config.model_channels
        self.input_layer = Linear(6, widths[0])
        self.blocks = _levels(config, map(DownBlock, widths, widths[1:]))
        self.to_latent = Linear(widths[-1], 2 * config.latent_channels)

    def forward(self, vertices: Tensor, flags: Tensor, voxels: Voxels) -> tuple[Tensor, Voxels]:
        """From what the voxeliser gives to raw latents and their sorted cells. They are the posterior's mean."""
        inputs = (torch.cat([vertices, flags.float()], 1) - 0.5).split(_ROWS_AT_ONCE)
        features = _joined(map(self.input_layer, inputs), len(voxels), self.blocks[0][-1].conv1.weight.dtype)
        for block in (block for level in self.blocks for block in level):
            features = block(features, voxels)
            if isinstance(block, DownBlock):
                voxels = voxels.parents[0]
        return self.to_latent(layer_norm(features[:-1]))[:, : self.config.latent_channels], voxels
