"""The transformer parts that all of TRELLIS's networks share.

Norms and the residual stream are always fp32. A layer computes in the precision of its own weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.trellis.configs import FlowConfig
from gesso_backend.models.trellis.sparse import VoxelWindows

BLOCK_EPS, FINAL_EPS = 1e-6, 1e-5


@dataclass(frozen=True)
class ConditionTokens:
    """What one branch of guidance attends to."""

    tokens: Tensor  # (batch, tokens, width)
    projected: dict[nn.Module, tuple[Tensor, Tensor]] | None = None  # if given, it keeps each layer's keys and values


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.to(self.weight.dtype))


def layer_norm(features: Tensor, eps: float = FINAL_EPS) -> Tensor:
    """A layer norm with no weights."""
    return F.layer_norm(features.float(), features.shape[-1:], eps=eps)


def position_embedding(coordinates: Tensor, width: int) -> Tensor:
    """(n, 3) integers as (n, width): for each axis its sines and then its cosines, and zeros to fill up."""
    angles = coordinates[..., None] * _frequencies(width // 6, coordinates.device)
    return F.pad(torch.cat([angles.sin(), angles.cos()], 2).flatten(1), (0, width % 6))


def rotary_embedding(coordinates: Tensor, depth: int) -> Tensor:
    """(n, 3) integers as (n, 1, depth / 2, 2): the cosine and sine by which each pair of a head's channels turns."""
    angles = (coordinates[..., None] * _frequencies(depth // 6, coordinates.device)).flatten(1)
    angles = F.pad(angles, (0, depth // 2 - angles.shape[1]))
    return torch.stack([angles.cos(), angles.sin()], 2)[:, None]


def _rotated(heads: Tensor, rotary: Tensor) -> Tensor:
    (first, second), (cos, sin) = heads.float().unflatten(-1, (-1, 2)).unbind(-1), rotary.unbind(-1)
    return torch.stack([first * cos - second * sin, first * sin + second * cos], -1).flatten(-2).to(heads.dtype)


def _frequencies(count: int, device: torch.device) -> Tensor:
    return 10_000 ** (-torch.arange(count, device=device) / count)


class TimeEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(Linear(256, width), nn.SiLU(), Linear(width, width))

    def forward(self, times: Tensor) -> Tensor:
        """times: (batch,), from 0 for a clean sample to 1000 for noise. Unlike in space, the cosines come first."""
        angles = times[:, None] * _frequencies(128, times.device)
        return self.mlp(torch.cat([angles.cos(), angles.sin()], 1))


class FeedForward(nn.Module):
    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        hidden = int(width * ratio)
        self.mlp = nn.Sequential(Linear(width, hidden), nn.GELU("tanh"), Linear(hidden, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.mlp(tokens)


class MultiHeadRMSNorm(nn.Module):
    def __init__(self, heads: int, depth: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(heads, depth))

    def forward(self, heads: Tensor) -> Tensor:
        return (F.normalize(heads.float(), dim=-1) * (self.gamma * heads.shape[-1] ** 0.5)).to(heads.dtype)


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Each is (batch, tokens, heads, depth). Returns (batch, tokens, heads x depth)."""
    queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
    return F.scaled_dot_product_attention(queries, keys, values, mask).transpose(1, 2).flatten(2)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, normed: bool) -> None:
        super().__init__()
        self.heads = heads
        self.q_rms_norm = MultiHeadRMSNorm(heads, width // heads) if normed else nn.Identity()
        self.k_rms_norm = MultiHeadRMSNorm(heads, width // heads) if normed else nn.Identity()
        self.to_out = Linear(width, width)


class SelfAttention(_Attention):
    def __init__(self, width: int, heads: int, normed: bool = False) -> None:
        super().__init__(width, heads, normed)
        self.to_qkv = Linear(width, 3 * width)

    def forward(self, tokens: Tensor, windows: VoxelWindows | None = None, rotary: Tensor | None = None) -> Tensor:
        """tokens: (batch, tokens, width). With `windows`, the batch is 1, and a token sees only its own window."""
        queries, keys, values = self.to_qkv(tokens).unflatten(2, (3, self.heads, -1)).unbind(2)
        queries, keys = self.q_rms_norm(queries), self.k_rms_norm(keys)
        if rotary is not None:
            queries, keys = _rotated(queries, rotary), _rotated(keys, rotary)
        if windows is None:
            return self.to_out(attend(queries, keys, values))
        queries, keys, values = (part[0][windows.rows] for part in (queries, keys, values))
        return self.to_out(attend(queries, keys, values, windows.present[:, None, None])[None, *windows.places])


class CrossAttention(_Attention):
    def __init__(self, width: int, heads: int, condition_width: int, normed: bool) -> None:
        super().__init__(width, heads, normed)
        self.to_q, self.to_kv = Linear(width, width), Linear(condition_width, 2 * width)

    def forward(self, tokens: Tensor, condition: ConditionTokens) -> Tensor:
        """(batch, tokens, width), or with one token if that is the same for all."""
        projected = {} if condition.projected is None else condition.projected
        if self not in projected:
            keys, values = self.to_kv(condition.tokens).unflatten(2, (2, self.heads, -1)).unbind(2)
            projected[self] = self.k_rms_norm(keys), values.contiguous()  # a view would hold the raw keys too
        keys, values = projected[self]
        if keys.shape[1] == 1:  # as in most negative branches: every query gets that token's value
            return self.to_out(values.flatten(2))
        return self.to_out(attend(self.q_rms_norm(self.to_q(tokens).unflatten(2, (self.heads, -1))), keys, values))


def time_projection(width: int) -> nn.Module:
    """From the time's embedding to a shift, a scale and a gate for attention, and the same for the MLP."""
    return nn.Sequential(nn.SiLU(), Linear(width, 6 * width))


class FlowBlock(nn.Module):
    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        width, heads = config.model_channels, config.num_heads
        self.modulation = nn.Parameter(torch.zeros(6 * width)) if config.share_mod else None
        self.adaLN_modulation = nn.Identity() if config.share_mod else time_projection(width)
        self.self_attn = SelfAttention(width, heads, config.qk_rms_norm)
        self.norm2 = nn.LayerNorm(width, BLOCK_EPS)
        self.cross_attn = CrossAttention(width, heads, config.cond_channels, config.qk_rms_norm_cross)
        self.mlp = FeedForward(width, config.mlp_ratio)

    def forward(
        self, tokens: Tensor, time: Tensor, conditions: Sequence[ConditionTokens], rotary: Tensor | None = None
    ) -> Tensor:
        """(conditions x batch, tokens, width). So are `tokens`, except in the first block, where all share one batch.

        time: (batch or 1, width), or already projected if the blocks share that.
        """
        time = self.adaLN_modulation(time).float() if self.modulation is None else time + self.modulation
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = time[:, None].chunk(6, 2)
        tokens = tokens.addcmul(gate, self.self_attn(_modulated(tokens, shift, scale), rotary=rotary))
        # Conditions differ in length, so only this attention takes them in turn.
        tokens = tokens.unflatten(0, (-1, len(conditions[0].tokens))).expand(len(conditions), -1, -1, -1)
        pairs = zip(tokens, conditions, strict=True)
        tokens = torch.cat([own + self.cross_attn(self.norm2(own), condition) for own, condition in pairs])
        return tokens.addcmul(mlp_gate, self.mlp(_modulated(tokens, mlp_shift, mlp_scale)))


def _modulated(tokens: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return shift.addcmul(layer_norm(tokens, BLOCK_EPS), 1 + scale)
