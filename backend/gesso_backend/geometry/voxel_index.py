"""Sparse sets of integer points, (n, 3), with coordinates from -1 to 2**20 - 2."""

import torch
from torch import Tensor

_BITS = 20


class VoxelIndex:
    """Finds points among a set of distinct ones."""

    def __init__(self, points: Tensor) -> None:
        self._keys, self._order = _keys(points).sort()

    def rows(self, points: Tensor) -> Tensor:
        """For (..., 3), each one's row in the set, or the row after the last."""
        keys, count = _keys(points).contiguous(), len(self._keys)
        places = torch.searchsorted(self._keys, keys).clamp_max(count - 1)
        return self._order[places].where(self._keys[places] == keys, count)


def distinct(points: Tensor) -> tuple[Tensor, Tensor]:
    """The different points among (..., 3), sorted by x, y and z, and each given point's row among them."""
    keys = _keys(points)
    if points.device.type == "mps":  # Metal's `unique` is wrong for integers above 2**24
        keys = keys.cpu()
    keys, rows = (each.to(points.device) for each in keys.unique(return_inverse=True))
    return torch.stack([keys >> 2 * _BITS, keys >> _BITS, keys], 1) % 2**_BITS - 1, rows


def offsets(side: int, device: torch.device) -> Tensor:
    """All the points of a block, z fastest."""
    line = torch.arange(side, device=device)
    return torch.cartesian_prod(line, line, line)


def _keys(points: Tensor) -> Tensor:
    x, y, z = (points + 1).unbind(-1)
    return x << 2 * _BITS | y << _BITS | z
