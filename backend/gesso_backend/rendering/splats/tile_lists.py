"""For each tile of a picture, the list of the splats that touch it, with the nearest first.

Lists of about the same length are padded to one length, so that they can be blended as a block. The host plans the
blocks from the lengths, which it reads once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gesso_backend.geometry.indexing import gather_columns, ranges

FAINTEST = 1 / 255  # the alpha below which a splat does not touch a pixel
TILE = 4  # pixels a side. Fitted splats are about as wide, so larger tiles would mostly blend zeros
_HIDDEN = 1e-6  # a tile is done when no pixel lets more through


@dataclass(frozen=True)
class _Limits:
    pairs: int  # of a splat and a tile, listed at one time
    block: int  # pairs in a block
    padding: float  # a block's longest list over its shortest


# A processor wants little padding, and blocks that stay in its cache. A GPU wants few operations.
_ON_CPU, _ON_GPU = _Limits(2**19, 2**14, 1.25), _Limits(2**20, 2**20, 3)


@dataclass(frozen=True)
class Block:
    tiles: slice  # of `TileLists.tiles`
    entries: slice  # of `TileLists.splats`
    shape: tuple[int, int]  # tiles, and the length of each one's list


@dataclass(frozen=True)
class TileLists:
    tiles: Tensor  # (tiles,), flat indices
    lengths: Tensor  # (tiles,), with the padding
    splats: Tensor  # (entries,), list after list. The padding is the number of splats
    blocks: list[Block]


def tile_lists(conics: Tensor, order: Tensor, side: int, through: Tensor) -> Iterator[TileLists]:
    """For a bounded number of splats at a time, from front to back. The arguments are as `composite` has them.

    through: (tiles, pixels), what the splats so far let through. The caller keeps it up to date.
    """
    limits = _ON_CPU if conics.is_cpu else _ON_GPU
    for number, (tiles, splats) in enumerate(_pairs(conics, order, side, limits.pairs)):
        if number:
            shown = (through.amax(1) > _HIDDEN).index_select(0, tiles).nonzero()[:, 0]
            tiles, splats = tiles.index_select(0, shown), splats.index_select(0, shown)
        if len(tiles):
            yield _listed(tiles, splats, side, len(order), limits)


def _pairs(conics: Tensor, order: Tensor, side: int, most: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Each tile that an ellipse reaches, row by row as in Speedy-Splat (Hanson et al., 2025), and that splat."""
    x, y, a, slant, c, b = gather_columns(conics, order)
    reach = 2 * (b - math.log(FAINTEST))  # the ellipse is a (dx + slant dy)² + c dy² < reach. Too faint, it is NaN
    height = (reach / c).sqrt()
    rightmost = -slant * height**2 / (reach / a + (slant * height) ** 2).sqrt()  # the dy of that point
    ellipses = torch.stack([x, y, reach / a, slant, c / a, rightmost])
    first, last = _tiles_between(torch.stack([y - height, y + height]), side)
    for owners, rows in ranges(first, last, most):
        x, y, widest, slant, narrowing, rightmost = gather_columns(ellipses, owners)
        top = rows * TILE + 0.5 - y
        dy = torch.stack([-rightmost, rightmost]).clamp_(top, top + (TILE - 1))
        halves = widest.addcmul(narrowing, dy.square(), value=-1).clamp_min_(0).sqrt_()
        halves[0].neg_()
        starts, ends = _tiles_between(halves.add_(x).addcmul_(slant, dy, value=-1), side) + rows * side
        splats = order.index_select(0, owners)
        for spans, tiles in ranges(starts, ends.maximum(starts), most):
            yield tiles, splats.index_select(0, spans)


def _tiles_between(ends: Tensor, side: int) -> Tensor:
    """(2, n): along one axis, the half-open ranges of the tiles that have a pixel's centre between the ends (2, n)."""
    ends[0] -= TILE - 0.5
    ends[1] -= 0.5
    return ends.div_(TILE).ceil_().nan_to_num_(0).clamp_(0, side).long()


def _listed(tiles: Tensor, splats: Tensor, side: int, padding: int, limits: _Limits) -> TileLists:
    tiles, order = tiles.int().sort(stable=True)
    bounds = torch.searchsorted(tiles, torch.arange(side**2 + 1, dtype=tiles.dtype, device=tiles.device)).cpu().numpy()
    counts = np.diff(bounds)
    by_length = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    blocks = list(_blocks(counts[by_length], limits))
    sizes, longest = np.array([block.shape for block in blocks]).T
    lengths = np.repeat(longest, sizes)
    shifts = np.zeros_like(counts)  # from a pair's place among the sorted ones to its entry
    shifts[by_length] = lengths.cumsum() - lengths - bounds[by_length]

    plan = torch.tensor(np.concatenate([by_length, lengths, shifts]), device=tiles.device)
    used, padded, shifted = plan.split([len(lengths), len(lengths), side**2])
    places = shifted.index_select(0, tiles) + torch.arange(len(tiles), device=tiles.device)
    entries = splats.new_full((blocks[-1].entries.stop,), padding).scatter_(0, places, splats.index_select(0, order))
    return TileLists(used, padded, entries, blocks)


def _blocks(lengths: NDArray[np.int64], limits: _Limits) -> Iterator[Block]:
    """For lists with the longest first."""
    tile = entry = 0
    while tile < len(lengths):
        longest = int(lengths[tile])
        alike = int(np.count_nonzero(lengths[tile:] >= longest / limits.padding - 2))
        count = min(alike, max(limits.block // longest, 1))
        yield Block(slice(tile, tile := tile + count), slice(entry, entry := entry + count * longest), (count, longest))
