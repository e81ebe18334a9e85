"""A plan of any size: each scale refines the one before, in overlapping windows, around the cells that are given."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.models.pyramid_diffusion.network import ScaleConfig, ScaleDenoiser
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling, denoise
from gesso_backend.models.pyramid_diffusion.tokens import MASK, shrink

# In eighths of a window: how far apart windows start, and how much of each is kept. So a window sees a quarter of
# itself from the one before. Its far edge, which had nothing beyond to go by, is left to the next.
_STRIDE, _KEPT = 5, 7
_MOST_WINDOWS = 16  # in a batch, which bounds the memory

Corner = tuple[int, int]  # a window's first row and column


@dataclass(frozen=True)
class PyramidConditions:
    style: int
    layout: Sequence[float]  # see `network.LAYOUT`
    has_heights: bool
    seed: int


def sample_pyramid(
    networks: Sequence[ScaleDenoiser],
    samplings: Mapping[int, MaskedSampling],
    given: Tensor,
    conditions: PyramidConditions,
    device: torch.device,
    advance: Callable[[float], None],
) -> Tensor:
    """`given`, (rows, columns) of 1 m tokens on the CPU, with its masked cells filled.

    The networks come coarsest first, and `samplings` are by their cells. `advance` gets each share of the work.
    """
    extents = [tuple(given.shape)]
    for network in reversed(networks):  # each scale covers all the windows of the next
        extents.insert(0, tuple(_covered(metres, network.config) for metres in extents[0]))
    padded = F.pad(given, (0, extents[0][1] - given.shape[1], 0, extents[0][0] - given.shape[0]), value=MASK)

    def report(share: float) -> None:
        advance(share / len(networks))

    plan = None
    for network, (rows, columns) in zip(networks, extents, strict=False):
        sampling = samplings[network.config.cell]
        plan = _sample_scale(network, sampling, padded[:rows, :columns], plan, conditions, device, report)
    assert plan is not None
    return plan[: given.shape[0], : given.shape[1]]


def seams(config: ScaleConfig, metres: int) -> list[int]:
    """The distances from the first edge, in metres, at which one window's cells end and the next one's begin."""
    eighth = config.window * config.cell // 8
    return list(range(_KEPT * eighth, metres, _STRIDE * eighth))


def _covered(metres: int, config: ScaleConfig) -> int:
    """By the fewest windows that span that much."""
    side = config.window * config.cell
    stride = side * _STRIDE // 8
    return side + stride * max(math.ceil((metres - side) / stride), 0)


def _sample_scale(
    network: ScaleDenoiser,
    sampling: MaskedSampling,
    given: Tensor,
    coarser: Tensor | None,
    conditions: PyramidConditions,
    device: torch.device,
    advance: Callable[[float], None],
) -> Tensor:
    cell, side = network.config.cell, network.config.window
    plan = torch.cat([shrink(strip, cell) for strip in given.split(16)])  # in strips, since votes take much memory
    batches = list(_batches(plan.shape[0], plan.shape[1], side))
    total = sum(map(len, batches))
    for batch in batches:
        if corners := [corner for corner in batch if (_window(plan, corner, side) == MASK).any()]:
            above = None
            if coarser is not None:
                ratio = network.config.coarser_cell // cell
                above = torch.stack([_window(coarser, corner, side, ratio) for corner in corners]).to(device)
            styles = torch.tensor([conditions.style] * len(corners), device=device)
            layouts = torch.tensor([conditions.layout] * len(corners), device=device)
            predict = partial(network, coarser=above, styles=styles, layouts=layouts)
            windows = torch.stack([_window(plan, corner, side) for corner in corners]).to(device)
            rngs = [np.random.default_rng((conditions.seed, cell, *corner)) for corner in corners]
            made = denoise(predict, windows, sampling, rngs, conditions.has_heights).cpu()
            for corner, window in zip(corners, made, strict=True):
                is_last = [start + side == length for start, length in zip(corner, plan.shape, strict=True)]
                rows, columns = (side if last else side * _KEPT // 8 for last in is_last)
                _window(plan, corner, side)[:rows, :columns] = window[:rows, :columns]
        advance(len(batch) / total)
    return plan


def _batches(rows: int, columns: int, side: int) -> Iterator[list[Corner]]:
    """A window waits for the one to its left and the three above it. Those on a line of slope 1/2 can go together."""
    stride, lines = side * _STRIDE // 8, defaultdict(list)
    for row in range(0, rows - side + 1, stride):
        for column in range(0, columns - side + 1, stride):
            lines[2 * row + column].append((row, column))
    for _, corners in sorted(lines.items()):
        yield from (corners[start : start + _MOST_WINDOWS] for start in range(0, len(corners), _MOST_WINDOWS))


def _window(plan: Tensor, corner: Corner, side: int, ratio: int = 1) -> Tensor:
    row, column = corner
    return plan[row // ratio : (row + side) // ratio, column // ratio : (column + side) // ratio]
