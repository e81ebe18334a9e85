"""The second stage: a flow over structured latents (SLat), eight numbers for each occupied voxel."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.trellis.configs import FlowConfig
from gesso_backend.models.trellis.layers import (
    BLOCK_EPS,
    ConditionTokens,
    Linear,
    TimeEmbedding,
    layer_norm,
    position_embedding,
)
from gesso_backend.models.trellis.sparse import SparseConv, Voxels
from gesso_backend.models.trellis.structure import flow_blocks


class SparseResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, time_width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(inputs, BLOCK_EPS)
        self.conv1, self.conv2 = SparseConv(inputs, outputs), SparseConv(outputs, outputs)
        self.emb_layers = nn.Sequential(nn.SiLU(), Linear(time_width, 2 * outputs))
        self.skip_connection = Linear(inputs, outputs) if inputs != outputs else nn.Identity()

    def forward(self, features: Tensor, time: Tensor, voxels: Voxels) -> Tensor:
        scale, shift = self.emb_layers(time).float().chunk(2, 1)  # the other way round from a flow block
        hidden = self.conv1(F.silu(self.norm1(features)), voxels.neighbours)
        hidden = self.conv2(F.silu(layer_norm(hidden, BLOCK_EPS) * (1 + scale) + shift), voxels.neighbours)
        return hidden + self.skip_connection(features)


class SlatFlow(nn.Module):
    """A U-Net of one level, with a transformer on the coarser grid."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config, wide, (narrow,) = config, config.model_channels, config.io_block_channels
        fine = range(config.num_io_res_blocks - 1)
        self.t_embedder = TimeEmbedding(wide)
        self.input_layer = Linear(config.in_channels, narrow)
        self.input_blocks = nn.ModuleList(SparseResidual(narrow, narrow, wide) for _ in fine)
        self.input_blocks.append(SparseResidual(narrow, wide, wide))
        self.blocks = flow_blocks(config)
        self.out_blocks = nn.ModuleList([SparseResidual(2 * wide, narrow, wide)])
        self.out_blocks.extend(SparseResidual(2 * narrow, narrow, wide) for _ in fine)
        self.out_layer = Linear(narrow, config.out_channels)

    def forward(self, latents: Tensor, times: Tensor, conditions: Sequence[ConditionTokens], voxels: Voxels) -> Tensor:
        """One sample's velocity under each condition, (conditions, voxels, channels). times: (1,)."""
        (*before, down), (up, *after) = self.input_blocks, self.out_blocks
        time, features, skips = self.t_embedder(times), self.input_layer(latents), []
        for block in before:
            skips.append(features := block(features, time, voxels))

        parents, rows = voxels.parents
        # One more than the number of children, since upstream's mean counts the zero that it starts from.
        pooled = features.new_zeros(len(parents), features.shape[1]).index_add_(0, rows, features)
        counts = pooled.new_ones(len(parents), 1).index_add_(0, rows, torch.ones_like(features[:, :1]))
        coarse = down(pooled / counts, time, parents)
        tokens = (coarse + position_embedding(parents.coordinates, coarse.shape[1]))[None]
        for block in self.blocks:
            tokens = block(tokens, time, conditions)

        velocities = []
        for own in tokens:  # a sparse convolution has to work in slices as it is, so a batch would save it nothing
            features = up(torch.cat([own, coarse], 1)[rows], time, voxels)
            for block, skip in zip(after, reversed(skips), strict=True):
                features = block(torch.cat([features, skip], 1), time, voxels)
            velocities.append(self.out_layer(layer_norm(features)))
        return torch.stack(velocities)
