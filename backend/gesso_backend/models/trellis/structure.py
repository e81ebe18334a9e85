"""The first stage: a flow over a dense grid of latents, which decode to occupancy. Grids are (batch, c, x, y, z)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.trellis.configs import FlowConfig, StructureConfig
from gesso_backend.models.trellis.layers import (
    ConditionTokens,
    FlowBlock,
    Linear,
    TimeEmbedding,
    layer_norm,
    position_embedding,
)


def patchify(grid: Tensor, side: int) -> Tensor:
    """Each block of `side` cubed cells becomes one cell, whose channels are ordered (channel, x, y, z)."""
    batch, channels, *sizes = grid.shape
    x, y, z = (size // side for size in sizes)
    blocks = grid.reshape(batch, channels, x, side, y, side, z, side)
    return blocks.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, -1, x, y, z)


def unpatchify(grid: Tensor, side: int) -> Tensor:
    batch, _, x, y, z = grid.shape
    blocks = grid.reshape(batch, -1, side, side, side, x, y, z)
    return blocks.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, -1, x * side, y * side, z * side)


def flow_blocks(config: FlowConfig) -> nn.ModuleList:
    return nn.ModuleList(FlowBlock(config) for _ in range(config.num_blocks))


class StructureFlow(nn.Module):
    pos_emb: Tensor

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config, width, cells = config, config.model_channels, config.patch_size**3
        self.t_embedder = TimeEmbedding(width)
        self.input_layer = Linear(config.in_channels * cells, width)
        self.blocks = flow_blocks(config)
        self.out_layer = Linear(width, config.out_channels * cells)
        line = torch.arange(config.resolution // config.patch_size)
        self.register_buffer("pos_emb", position_embedding(torch.cartesian_prod(line, line, line), width))

    def forward(self, latents: Tensor, times: Tensor, conditions: Sequence[ConditionTokens]) -> Tensor:
        """The velocity towards noise under each condition, (conditions, *latents.shape)."""
        patches, time = patchify(latents, self.config.patch_size), self.t_embedder(times)
        tokens = self.input_layer(patches.flatten(2).mT) + self.pos_emb
        for block in self.blocks:
            tokens = block(tokens, time, conditions)
        made = unpatchify(self.out_layer(layer_norm(tokens)).mT.unflatten(2, patches.shape[2:]), self.config.patch_size)
        made = made.unflatten(0, (len(conditions), -1))
        return (latents - made) / (times.view(-1, 1, 1, 1, 1) / 1000) if self.config.predicts_sample else made


class Conv(nn.Conv3d):
    def __init__(self, inputs: int, outputs: int, size: int = 3) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.to(self.weight.dtype)).float()


class ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = ChannelNorm(width), Conv(width, width)
        self.norm2, self.conv2 = ChannelNorm(width), Conv(width, width)

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.conv2(F.silu(self.norm2(self.conv1(F.silu(self.norm1(grid))))))


class Upsample(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv = Conv(inputs, 8 * outputs)

    def forward(self, grid: Tensor) -> Tensor:
        return unpatchify(self.conv(grid), 2)


class StructureDecoder(nn.Module):
    def __init__(self, config: StructureConfig) -> None:
        super().__init__()
        self.config, widths = config, config.channels
        self.input_layer = Conv(config.latent_channels, widths[0])
        self.middle_block = nn.Sequential(*(Residual(widths[0]) for _ in range(config.num_res_blocks_middle)))
        self.blocks = nn.Sequential()
        for width, following in zip(widths, [*widths[1:], None], strict=True):
            self.blocks.extend(Residual(width) for _ in range(config.num_res_blocks))
            if following:
                self.blocks.append(Upsample(width, following))
        self.out_layer = nn.Sequential(ChannelNorm(widths[-1]), nn.SiLU(), Conv(widths[-1], config.out_channels))

    def forward(self, latents: Tensor) -> Tensor:
        """Logits, positive where a voxel is occupied."""
        return self.out_layer(self.blocks(self.middle_block(self.input_layer(latents))))


class StructureEncoder(nn.Module):
    """The starter's own, and no part of TRELLIS. It sees little beyond each cell, which keeps the latents simple."""

    def __init__(self, config: StructureConfig) -> None:
        super().__init__()
        self.config, voxels, width, latent = config, config.stride**3, config.channels[0], config.latent_channels
        self.deep = nn.Sequential(
            Conv(voxels, width), nn.SiLU(), Conv(width, width, 1), nn.SiLU(), Conv(width, latent, 1)
        )
        self.direct = Conv(voxels, latent, 1)

    def forward(self, coverage: Tensor) -> Tensor:
        """From each voxel's solid share to latents. They are bounded, or training would inflate them to drown noise."""
        cells = patchify(coverage, self.config.stride)
        return 1.5 * (self.deep(cells) + self.direct(cells)).tanh()
