"""Gathering from tensors, and splitting work on ranges into batches."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


def gather_columns(table: Tensor, columns: Tensor) -> Tensor:
    """`table[:, columns]`."""
    return table.gather(1, columns.reshape(1, -1).expand(len(table), -1)).view(len(table), *columns.shape)


def sample_image(image: Tensor, grid: Tensor, mode: str = "bilinear") -> Tensor:
    """(n, channels) from (channels, height, width), at places (n, 2) in -1..1, by one of `grid_sample`'s modes."""
    # Metal lacks border padding.
    return grid_sample(image[None], grid[None, None], mode, "reflection", align_corners=False)[0, :, 0].T


def ranges(starts: Tensor, ends: Tensor, batch: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Every integer of every half-open range, with the index of its range, in batches."""
    totals = (ends - starts).cumsum(0)
    count, offsets = int(totals[-1]) if len(totals) else 0, ends - totals
    ones = torch.ones_like(totals)  # since bincount would wait for a GPU
    for first in range(0, count, batch):
        length = min(batch, count - first)
        # An item's range is the number of ranges that end at or before it.
        endings = totals.new_zeros(length + 1).index_add_(0, (totals - first).clamp_(0, length), ones)
        owners = endings[:length].cumsum(0)
        yield owners, offsets.index_select(0, owners) + torch.arange(first, first + length, device=starts.device)
