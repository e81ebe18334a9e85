"""A transformer that reads a header and a set of lines, and predicts every field of each."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.part_diffusion.tokens import BINS, HEADER_FIELDS, LINE_FIELDS, MASK, ROLE


@dataclass(frozen=True)
class PartConfig:
    width: int = 128
    layers: int = 4
    heads: int = 4


class FieldTable(nn.Module):
    """A vector for each value of each field. It is blurred along the values, since near bins mean much the same."""

    blur: Tensor

    def __init__(self, fields: int, width: int, scale: float) -> None:
        super().__init__()
        # It is kept flat, so that the optimiser treats it as an embedding and not as a hidden matrix.
        self.values, self.shape = nn.Parameter(torch.randn(fields * (BINS + 1) * width) * scale), (fields, -1, width)
        apart = torch.arange(BINS)[:, None] - torch.arange(BINS)
        blur = 0.5 * torch.eye(BINS) + 0.35 * torch.exp(-(apart**2) / 4) + 0.15 * torch.exp(-(apart**2) / 60)
        self.register_buffer("blur", torch.block_diag(blur, torch.ones(1, 1)), persistent=False)

    def forward(self) -> Tensor:
        return self.blur @ self.values.view(self.shape)


class PartBlock(nn.Module):
    def __init__(self, config: PartConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.norm1, self.qkv, self.out = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm1(states)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, present[:, None, None])
        states = states + self.out(attended.transpose(1, 2).flatten(2))
        return states + self.mlp(states)


class PartDenoiser(nn.Module):
    def __init__(self, config: PartConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.header_in, self.line_in = FieldTable(HEADER_FIELDS, width, 0.1), FieldTable(LINE_FIELDS, width, 0.1)
        self.blocks = nn.ModuleList(PartBlock(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        self.header_out, self.line_out = FieldTable(HEADER_FIELDS, width, 0.01), FieldTable(LINE_FIELDS, width, 0.01)

    def forward(self, header: Tensor, lines: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, fields) and (batch, lines, fields) give logits with a last axis of BINS. A masked role is padding."""
        first = _embedded(header, self.header_in())[:, None]
        states = torch.cat([first, first + _embedded(lines, self.line_in())], 1)
        present = F.pad(lines[..., ROLE] != MASK, (1, 0), value=True)
        for block in self.blocks:
            states = block(states, present)
        states = self.norm(states)
        return _logits(states[:, 0], self.header_out()), _logits(states[:, 1:], self.line_out())


def _embedded(tokens: Tensor, table: Tensor) -> Tensor:
    rows = tokens + torch.arange(len(table), device=tokens.device) * (BINS + 1)
    summed = F.embedding_bag(rows.flatten(0, -2), table.flatten(0, 1).float(), mode="sum")
    return summed.view(*tokens.shape[:-1], table.shape[2])


def _logits(states: Tensor, table: Tensor) -> Tensor:
    return F.linear(states, table[:, :BINS].flatten(0, 1)).unflatten(-1, (len(table), BINS))
