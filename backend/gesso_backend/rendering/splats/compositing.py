"""Blending ellipses from front to back, in tiles, with a working memory that does not depend on their sizes.

Each tile has a list of the splats that touch it. A batch takes the next few from the lists of many tiles. Nothing of a
batch is kept: the backward pass makes the same ones again.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.indexing import ranges

FAINTEST, DENSEST = 1 / 255, 0.99  # the range of a splat's alpha at a pixel
TILE = 4  # pixels a side. Fitted splats are about as wide, so larger tiles would mostly blend zeros
_HIDDEN = 1e-6  # a tile is done when no pixel lets more through
_LAYERS = 16  # splats of each tile in a batch, at the least
_MOST_PAIRS = 2**21  # of a splat and a tile, listed at one time
_BATCH = {"cpu": 2**14}  # pairs. On a processor they should stay in its cache; other devices take all that are listed


def composite(conics: Tensor, values: Tensor, radii: Tensor, size: int) -> Tensor:
    """(size, size, channels + 1), from splats that are sorted with the nearest first.

    conics: (splats, 6) as x, y, a, slant, c and b, for an alpha of exp(b - (a (dx + slant dy)² + c dy²) / 2).
    radii: (splats, 2), the distance in x and y beyond which that is below the faintest.
    """
    side = -(-size // TILE)
    centres = conics.detach()[:, :2] - 0.5
    low = ((centres - radii).ceil() / TILE).floor().clamp(0, side).long()
    high = ((centres + radii).floor() / TILE + 1).floor().clamp(0, side).long()
    # The last row pads short lists.
    conics = torch.cat([conics, conics.new_tensor([[0, 0, 0, 0, 0, -20]])])
    values = pad(pad(values, (0, 1), value=1), (0, 0, 0, 1))
    tiles = _Composite.apply(conics, values, low, high, side)  # type: ignore[no-untyped-call]
    return tiles.view(side, side, TILE, TILE, -1).transpose(1, 2).reshape(side * TILE, side * TILE, -1)[:size, :size]


@dataclass(frozen=True)
class _TileBatch:
    tiles: Tensor  # (tiles,)
    splats: Tensor  # (tiles x layers,)
    values: Tensor  # (tiles, layers, channels)
    terms: tuple[Tensor, ...]  # each (tiles, layers, 1): a, slant, c, and dx + slant dy and dy at the tile's centre
    alphas: Tensor  # (tiles, layers, pixels)
    weights: Tensor  # likewise: the alpha, times what the nearer splats let through


class _Composite(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, conics: Tensor, values: Tensor, low: Tensor, high: Tensor, side: int) -> Tensor:
        image = values.new_zeros(side**2, TILE**2, values.shape[1])
        for batch in _batches(conics, values, low, high, side):
            image.index_add_(0, batch.tiles, batch.weights.mT @ batch.values)
        ctx.save_for_backward(conics, values, low, high, image)
        ctx.side = side
        return image

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        (grads,), (conics, values, low, high, image) = outer, ctx.saved_tensors
        of_conics, of_values, powers = torch.zeros_like(conics), torch.zeros_like(values), _powers(conics)
        farther = (grads * image).sum(2)  # for each pixel, what the splats that are still to come add to the loss
        for batch in _batches(conics, values, low, high, ctx.side):
            own = grads.index_select(0, batch.tiles)
            of_values.index_add_(0, batch.splats, (batch.weights @ own).flatten(0, 1))
            added = (batch.values @ own.mT).mul_(batch.weights)
            behind = farther.index_select(0, batch.tiles)[:, None] - added.cumsum(1)
            farther[batch.tiles] = behind[:, -1]
            # A splat adds its own value, and hides what is behind. This is the gradient by the logarithm of its alpha.
            of_exponents = added.sub_(behind.mul_(batch.alphas).div_(1 - batch.alphas))
            moments = of_exponents.mul_(batch.alphas < DENSEST) @ powers.T
            of_conics.index_add_(0, batch.splats, _conic_grads(batch.terms, moments).flatten(0, 1))
        return of_conics, of_values, None, None, None


def _powers(like: Tensor) -> Tensor:
    """(6, pixels): 1, x, y, x², xy and y² about a tile's centre. With them, all exponents are one product."""
    offsets = torch.arange(TILE, dtype=like.dtype, device=like.device) - (TILE - 1) / 2
    y, x = torch.cartesian_prod(offsets, offsets).T
    return torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y])


def _conic_grads(terms: tuple[Tensor, ...], moments: Tensor) -> Tensor:
    """`moments` (tiles, layers, 6) are sums over the pixels, of the exponent's gradient times each of the powers."""
    (a, slant, c, u, v), (one, x, y, xx, xy, yy) = terms, moments.split(1, 2)
    # At a pixel, the exponent is b - (a U² + c V²) / 2, where U = u + x + slant y, and V = v + y.
    by_u, by_v = u * one + x + slant * y, v * one + y
    by_ux, by_uy = u * x + xx + slant * xy, u * y + xy + slant * yy
    by_uu, by_uv, by_vv = u * by_u + by_ux + slant * by_uy, v * by_u + by_uy, v * (by_v + y) + yy
    return torch.cat([a * by_u, a * slant * by_u + c * by_v, by_uu / -2, -a * by_uv, by_vv / -2, one], 2)


def _batches(conics: Tensor, values: Tensor, low: Tensor, high: Tensor, side: int) -> Iterator[_TileBatch]:
    """In an order that is from front to back in each tile."""
    through, powers = conics.new_ones(side**2, TILE**2), _powers(conics)
    for tiles, splats in _layers(low, high, side, through):
        x, y, a, slant, c, b = conics.index_select(0, splats).T.contiguous().view(6, len(tiles), -1, 1)
        v = ((tiles // side + 0.5) * TILE)[:, None, None] - y
        u = ((tiles % side + 0.5) * TILE)[:, None, None] - x + slant * v
        au, cv, lean = a * u, c * v, a * slant
        exponents = [b - (au * u + cv * v) / 2, -au, -au * slant - cv, a / -2, -lean, (lean * slant + c) / -2]
        # Far below the faintest, exp would reach denormal numbers, which are very slow.
        alphas = (torch.cat(exponents, 2) @ powers).clamp_min_(-20).exp_()
        alphas = torch.threshold_(alphas, FAINTEST, 0).clamp_max_(DENSEST)
        left = torch.cat([through.index_select(0, tiles)[:, None], 1 - alphas], 1).cumprod_(1)
        through[tiles] = torch.threshold_(left[:, -1], _HIDDEN**2, 0)
        own = values.index_select(0, splats).view(len(tiles), -1, values.shape[1])
        yield _TileBatch(tiles, splats, own, (a, slant, c, u, v), alphas, alphas * left[:, :-1])


def _layers(low: Tensor, high: Tensor, side: int, through: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Tiles, and equally many splats for each. The caller keeps `through` up to date, so that hidden ones are left."""
    most = _BATCH.get(low.device.type, _MOST_PAIRS)
    for tiles, splats in _pairs(low, high, side):
        tiles, order = tiles.int().sort(stable=True)
        splats = pad(splats[order], (0, 1), value=len(low))
        tiles, counts = tiles.unique_consecutive(return_counts=True)
        ends = counts.cumsum(0)
        tiles, starts = tiles.long(), ends - counts
        while len(going := ((starts < ends) & (through[tiles].amax(1) > _HIDDEN)).nonzero()[:, 0]):
            tiles, starts, ends = tiles[going], starts[going], ends[going]
            layers = max(_LAYERS, min(most // len(tiles), int((ends - starts).median())))
            for some in (slice(first, first + most // layers) for first in range(0, len(tiles), most // layers)):
                places = starts[some, None] + torch.arange(layers, device=low.device)
                yield tiles[some], splats[places.where(places < ends[some, None], -1).flatten()]
            starts = starts + layers


def _pairs(low: Tensor, high: Tensor, side: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Each tile of each splat's box, and that splat."""
    sizes = (high - low).clamp_min(0)
    corners, widths, counts = low[:, 1] * side + low[:, 0], sizes[:, 0].contiguous(), sizes.prod(1)
    for splats, places in ranges(torch.zeros_like(counts), counts, _MOST_PAIRS):
        width = widths[splats]
        yield corners[splats] + places + places // width * (side - width), splats
