"""Blending ellipses from front to back, in tiles, with a working memory that does not depend on their sizes.

Where all the splats can be listed at one time, the backward pass uses what the forward pass found. Otherwise nothing
is kept, and it blends them again.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.indexing import gather_columns
from gesso_backend.rendering.splats.tile_lists import FAINTEST, TILE, Block, TileLists, tile_lists

DENSEST = 0.99  # a splat's alpha at a pixel, at the most
_LEAST_EXPONENT = -20  # far below the faintest, exp would reach denormal numbers, which are very slow


def composite(conics: Tensor, values: Tensor, order: Tensor, size: int) -> Tensor:
    """(size, size, channels + 1), from values (channels, splats). `order` has the nearest splat first.

    conics: (6, splats) as x, y, a, slant, c and b, for an alpha of exp(b - (a (dx + slant dy)² + c dy²) / 2).
    """
    side = -(-size // TILE)
    tiles = _Composite.apply(conics, pad(values, (0, 0, 0, 1), value=1), order, side)  # type: ignore[no-untyped-call]
    image = tiles.view(side, side, -1, TILE, TILE).permute(0, 3, 1, 4, 2)
    return image.reshape(side * TILE, side * TILE, -1)[:size, :size]


@dataclass(frozen=True)
class _BlendedLists:
    """Of some of the splats."""

    lists: TileLists
    terms: tuple[Tensor, ...]  # each (entries,): slant, and dx + slant dy and dy at the tile's centre
    values: Tensor  # (channels, entries)
    through: Tensor  # (tiles, 1, pixels), what nearer splats than these let through
    colours: Tensor  # (tiles, channels, pixels), what these add to the picture
    # For each block, (tiles, length, pixels): alpha / (1 - alpha), and alpha times what its list lets through to it.
    odds: list[Tensor]
    weights: list[Tensor]


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, conics: Tensor, values: Tensor, order: Tensor, side: int) -> Tensor:
        image, ctx.kept, ctx.side = values.new_zeros(side**2, len(values), TILE**2), None, side
        for number, blend in enumerate(_blends(conics, values, order, side)):
            image.index_add_(0, blend.lists.tiles, blend.colours)
            ctx.kept = None if number else [blend]
        ctx.save_for_backward(conics, values, order, image)
        return image

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        (grads,), (conics, values, order, image) = outer, ctx.saved_tensors
        sums = conics.new_zeros(6 + len(values), len(order) + 1)
        farther = (grads * image).sum(1, keepdim=True)  # for each pixel, what the splats still to come add to the loss
        for blend in ctx.kept or _blends(conics, values, order, ctx.side):
            tiles, own = blend.lists.tiles, grads.index_select(0, blend.lists.tiles)
            of_entries = _entry_grads(blend, own * blend.through, farther.index_select(0, tiles))
            sums.scatter_add_(1, blend.lists.splats.expand_as(of_entries), of_entries)
            farther.index_add_(0, tiles, (own * blend.colours).sum(1, keepdim=True), alpha=-1)
        ctx.kept = None
        (one, by_u, by_v, by_uu, by_uv, by_vv), (_, _, a, slant, c, _) = sums[:6, :-1], conics
        of_conics = [a * by_u, a * slant * by_u + c * by_v, by_uu / -2, -a * by_uv, by_vv / -2, one]
        return torch.stack(of_conics), sums[6:, :-1], None, None


def _blends(conics: Tensor, values: Tensor, order: Tensor, side: int) -> Iterator[_BlendedLists]:
    through, powers = conics.new_ones(side**2, TILE**2), _powers(conics)
    table = pad(torch.cat([conics, values]), (0, 1))
    table[5, -1:] = _LEAST_EXPONENT  # for the padding of the lists
    for lists in tile_lists(conics, order, side, through):
        entries = gather_columns(table, lists.splats)
        coefficients, terms = _exponents(entries[:6], lists, side)
        odds, weights, colours, left = [], [], [], []
        for block in lists.blocks:
            alphas = (coefficients[:, block.entries].T @ powers).view(*block.shape, -1)
            alphas = torch.threshold_(alphas.clamp_(_LEAST_EXPONENT, math.log(DENSEST)).exp_(), FAINTEST, 0)
            clear = 1 - alphas
            odds.append(alphas.div_(clear))
            left.append(clear.cumprod_(1)[:, -1].clone())
            weights.append(clear.mul_(odds[-1]))
            colours.append(_by_tile(entries[6:], block) @ weights[-1])
        before = through.index_select(0, lists.tiles)[:, None]
        through.index_copy_(0, lists.tiles, torch.cat(left).mul_(before[:, 0]))
        yield _BlendedLists(lists, terms, entries[6:], before, torch.cat(colours).mul_(before), odds, weights)


def _exponents(conics: Tensor, lists: TileLists, side: int) -> tuple[Tensor, tuple[Tensor, ...]]:
    """For each entry's conic, (6, entries): the coefficients of the `_powers`, and the terms of a `_BlendedLists`."""
    x, y, a, slant, c, b = conics
    centres = (torch.stack([lists.tiles % side, lists.tiles // side]).to(x.dtype) + 0.5) * TILE
    across, down = gather_columns(centres, torch.repeat_interleave(lists.lengths, output_size=len(x)))
    v = down.sub_(y)
    u = across.sub_(x).addcmul_(slant, v)
    au, cv, lean = a * u, c * v, a * slant
    at_centre = b.addcmul(au, u, value=-0.5).addcmul_(cv, v, value=-0.5)
    return torch.stack([at_centre, au, cv.addcmul_(au, slant), a, lean, c.addcmul(lean, slant)]), (slant, u, v)


def _powers(like: Tensor) -> Tensor:
    """(6, pixels): 1, -x, -y, -x²/2, -xy and -y²/2 about a tile's centre. With them, all exponents are one product."""
    offsets = torch.arange(TILE, dtype=like.dtype, device=like.device) - (TILE - 1) / 2
    y, x = offsets.repeat_interleave(TILE), offsets.repeat(TILE)
    return -torch.stack([torch.full_like(x, -1), x, y, x * x / 2, x * y, y * y / 2])


def _by_tile(values: Tensor, block: Block) -> Tensor:
    """A view (tiles, channels, length) of values (channels, entries)."""
    return values[:, block.entries].view(-1, *block.shape).transpose(0, 1)


def _entry_grads(blend: _BlendedLists, grads: Tensor, farther: Tensor) -> Tensor:
    """(6 + channels, entries): the sums of `_about_the_splat`, and the gradients of the values."""
    found, powers = grads.new_empty(6 + len(blend.values), len(blend.lists.splats)), _powers(grads)
    for block, odds, weights in zip(blend.lists.blocks, blend.odds, blend.weights, strict=True):
        own = grads[block.tiles]
        _by_tile(found[6:], block).copy_(own @ weights.mT)
        added = (_by_tile(blend.values, block).mT @ own).mul_(weights)
        minus_behind = added.cumsum(1).sub_(farther[block.tiles])
        # A splat adds its own value, and hides what is behind. This is the gradient by the logarithm of its alpha.
        of_exponents = added.addcmul_(minus_behind, odds)
        of_exponents.mul_(torch.lt(odds, DENSEST / (1 - DENSEST) - 0.01, out=minus_behind))
        found[:6, block.entries] = powers @ of_exponents.flatten(0, 1).T
    _about_the_splat(found[:6], *blend.terms)
    return found


def _about_the_splat(moments: Tensor, slant: Tensor, u: Tensor, v: Tensor) -> None:
    """From sums over a tile of a gradient times each of the `_powers`, to those times 1, U, V, U², UV and V², in place.

    At a pixel, the exponent is b - (a U² + c V²) / 2, where U = u + x + slant y, and V = v + y.
    """
    moments[1:].neg_()
    moments[3::2].mul_(2)
    one, x, y, xx, xy, yy = moments
    # First the shear that takes x to x + slant y, then the shift by u and v.
    x.addcmul_(slant, y)
    xx.addcmul_(slant, xy)
    xy.addcmul_(slant, yy)
    xx.addcmul_(slant, xy)
    xx.addcmul_(u, x)
    xy.addcmul_(u, y)
    yy.addcmul_(v, y)
    x.addcmul_(u, one)
    y.addcmul_(v, one)
    xx.addcmul_(u, x)
    xy.addcmul_(v, x)
    yy.addcmul_(v, y)
