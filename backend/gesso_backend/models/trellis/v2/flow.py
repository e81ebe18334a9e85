"""The one transformer of which the structure, shape and material flows are each a copy."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gesso_backend.geometry.voxel_index import offsets
from gesso_backend.models.trellis.configs import FlowConfig
from gesso_backend.models.trellis.layers import (
    ConditionTokens,
    Linear,
    TimeEmbedding,
    layer_norm,
    rotary_embedding,
    time_projection,
)
from gesso_backend.models.trellis.structure import flow_blocks


class RotaryFlow(nn.Module):
    """It has a token for each cell, whose position enters only by turning its queries and keys."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config, width = config, config.model_channels
        self.t_embedder, self.adaLN_modulation = TimeEmbedding(width), time_projection(width)
        self.input_layer = Linear(config.in_channels, width)
        self.blocks = flow_blocks(config)
        self.out_layer = Linear(width, config.out_channels)

    def forward(
        self,
        latents: Tensor,
        times: Tensor,
        conditions: Sequence[ConditionTokens],
        cells: Tensor | None = None,
        shape: Tensor | None = None,
    ) -> Tensor:
        """One sample's velocity under each condition, (conditions, *latents.shape). times: (1,).

        latents: (cells, channels) at the integer `cells`, or without those a whole grid, (1, channels, x, y, z).
        shape: (cells, channels), the normalised shape latents that a material flow is given.
        """
        if cells is None:
            rows = self(latents[0].flatten(1).T, times, conditions, offsets(latents.shape[-1], latents.device))
            return rows.mT.unflatten(2, latents.shape[2:])[:, None]
        tokens = self.input_layer(latents if shape is None else torch.cat([latents, shape], 1))[None]
        time = self.adaLN_modulation(self.t_embedder(times))
        rotary = rotary_embedding(cells, self.config.model_channels // self.config.num_heads)
        for block in self.blocks:
            tokens = block(tokens, time, conditions, rotary)
        return self.out_layer(layer_norm(tokens))
