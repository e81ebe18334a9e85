"""What MV-Adapter adds to one self-attention: attention across the six views, and to the reference picture."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

KeysAndValues = tuple[Tensor, Tensor]  # of the reference picture, each (1, tokens, width)


class DecoupledAttention(nn.Module):
    """Features are (6 views, tokens, width): the self-attention's input, row by row. Names are the published ones."""

    def __init__(self, width: int, reads_picture: bool) -> None:
        super().__init__()
        self.width, self.reads_picture = width, reads_picture
        self.to_q_mv, self.to_k_mv, self.to_v_mv, self.to_out_mv = _projections(width)
        if reads_picture:
            self.to_q_ref, self.to_k_ref, self.to_v_ref, self.to_out_ref = _projections(width)

    def keys_and_values(self, reference: Tensor) -> KeysAndValues:
        return self.to_k_ref(reference), self.to_v_ref(reference)

    def forward(
        self, features: Tensor, heads: int, reference: KeysAndValues | None, mv_scale: float, ref_scale: float
    ) -> Tensor:
        """To be added to the self-attention's output. The negative branch of guidance has no reference."""
        added = mv_scale * self.to_out_mv(self._across_views(features, heads))
        if not self.reads_picture:
            return added
        if reference is None:  # it was trained with zeros there, which leave the bias
            return added + ref_scale * self.to_out_ref(features.new_zeros(self.width))
        queries = self.to_q_ref(features).flatten(0, 1)[None]  # as one sequence, since all have the same keys
        return added + ref_scale * self.to_out_ref(_attend(queries, *reference, heads).reshape(features.shape))

    def _across_views(self, features: Tensor, heads: int) -> Tensor:
        """A row of the four side views shows one height. A column of the front, back, top and bottom shows one X."""
        side = math.isqrt(features.shape[1])
        grid = features.unflatten(1, (side, side))  # (views, rows, columns, width)
        query, key, value = self.to_q_mv(grid), self.to_k_mv(grid), self.to_v_mv(grid)
        by_row = _attend(_rows(query), _rows(key), _rows(value), heads)
        front, right, back, left = by_row.unflatten(1, (4, side)).unbind(1)
        by_column = _attend(_columns(query), _columns(key), _columns(value), heads)
        mirrored_front, back_too, top, bottom = by_column.unflatten(1, (4, side)).permute(1, 2, 0, 3)
        views = [(front + mirrored_front.flip(1)) / 2, right, (back + back_too) / 2, left, top, bottom]
        return torch.stack(views).flatten(1, 2)


def _projections(width: int) -> tuple[nn.Module, nn.Module, nn.Module, nn.Module]:
    query, key, value = (nn.Linear(width, width, bias=False) for _ in range(3))
    return query, key, value, nn.Sequential(nn.Linear(width, width))


def _rows(grid: Tensor) -> Tensor:
    """(rows, 4 views x columns, width)."""
    return grid[:4].transpose(0, 1).flatten(1, 2)


def _columns(grid: Tensor) -> Tensor:
    """(columns, 4 views x rows, width). Only in the front view does X grow to the right, so that one is mirrored."""
    return torch.stack([grid[0].flip(1), grid[2], grid[4], grid[5]]).permute(2, 0, 1, 3).flatten(1, 2)


def _attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """All are (sequences, tokens, width)."""
    query, key, value = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
