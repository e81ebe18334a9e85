"""A plan of any size: each scale refines the one before, around the cells that are given.

All of a scale's windows take each step together, and their grid shifts from step to step (Frolov et al., 2024). So no
window has to meet a neighbour that is finished, and no line of the plan stays a border.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.models.pyramid_diffusion.network import ScaleConfig, ScaleDenoiser
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling, MaskOrder, draw_tokens
from gesso_backend.models.pyramid_diffusion.tokens import MASK, shrink

_OVERLAP = 1 / 4  # of a window's side. It draws only its middle, and sees half of this on each side of that
_MOST_CELLS = 16 * 32**2  # in a batch of windows, which bounds the memory
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # whose multiples keep the shifts of nearby steps far apart


@dataclass(frozen=True)
class PyramidConditions:
    style: int
    layout: Sequence[float]  # see `network.LAYOUT`
    has_heights: bool
    seed: int


class WindowSpan(NamedTuple):
    """A window along one axis, in cells of the plan."""

    seen: slice
    drawn: slice

    @property
    def drawn_in_window(self) -> slice:
        return slice(self.drawn.start - self.seen.start, self.drawn.stop - self.seen.start)

    def coarser(self, ratio: int) -> slice:
        return slice(self.seen.start // ratio, self.seen.stop // ratio)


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

    def report(share: float) -> None:
        advance(share / len(networks))

    coarser = None
    for network in networks:
        plan = _shrunk(given, network.config)
        _sample_scale(network, samplings[network.config.cell], plan, coarser, conditions, device, report)
        coarser = plan
    return plan[: given.shape[0], : given.shape[1]]


def window_spans(config: ScaleConfig, cells: int, step: int) -> list[WindowSpan]:
    """Between them they draw each cell once. A window starts on a cell of the coarser scale, and within the plan."""
    side, grain = config.window, max(config.coarser_cell // config.cell, 1)
    stride = round(side * (1 - _OVERLAP))
    shift = int(step * _GOLDEN_RATIO % 1 * stride)
    spans: dict[int, WindowSpan] = {}
    for first in range(shift - stride if shift else 0, cells, stride):
        start = min(max(round((first - (side - stride) / 2) / grain) * grain, 0), cells - side)
        begin = spans[start].drawn.start if start in spans else max(first, 0)  # at an edge, two windows can be one
        spans[start] = WindowSpan(slice(start, start + side), slice(begin, min(first + stride, cells)))
    return [*spans.values()]


def seams(config: ScaleConfig, metres: int, step: int) -> list[int]:
    """The distances from the first edge, in metres, at which one window's cells end and the next one's begin."""
    return [span.drawn.start * config.cell for span in window_spans(config, _cells_over(metres, config), step)[1:]]


def _cells_over(metres: int, config: ScaleConfig) -> int:
    """Enough for whole cells of the coarser scale, and for one window."""
    grain = config.coarser_cell or config.cell
    return max(math.ceil(metres / grain) * grain // config.cell, config.window)


def _shrunk(given: Tensor, config: ScaleConfig) -> Tensor:
    """In the scale's cells, and masked beyond its own edges. It goes in strips, since votes take much memory."""
    cell, (rows, columns) = config.cell, (_cells_over(metres, config) for metres in given.shape)
    plan = torch.full((rows, columns), MASK, dtype=torch.uint8)
    for strip, cells in zip(given.split(16), plan.split(16 // cell), strict=False):
        padding = 0, columns * cell - strip.shape[1], 0, len(cells) * cell - len(strip)
        cells.copy_(shrink(F.pad(strip, padding, value=MASK), cell))
    return plan


def _sample_scale(
    network: ScaleDenoiser,
    sampling: MaskedSampling,
    plan: Tensor,
    coarser: Tensor | None,
    conditions: PyramidConditions,
    device: torch.device,
    advance: Callable[[float], None],
) -> None:
    """Fills the plan's masked cells in place."""
    config, rng = network.config, np.random.default_rng((conditions.seed, network.config.cell))
    order, schedule = MaskOrder((plan == MASK).numpy(), sampling, rng), sampling.schedule()

    def denoise(windows: list[tuple[WindowSpan, WindowSpan]], step: int) -> None:
        masked = torch.from_numpy(np.stack([order.masked(step, (y.seen, x.seen)) for y, x in windows]))
        tokens, above = torch.stack([plan[y.seen, x.seen] for y, x in windows]), None
        if coarser is not None:
            ratio = config.coarser_cell // config.cell
            above = torch.stack([coarser[y.coarser(ratio), x.coarser(ratio)] for y, x in windows]).to(device)
        styles = torch.tensor([conditions.style] * len(windows), device=device)
        layouts = torch.tensor([conditions.layout] * len(windows), device=device)
        logits = network(tokens.masked_fill(masked, MASK).to(device), above, styles, layouts)
        drawn = draw_tokens(logits, schedule[step].temperature, conditions.has_heights, rng).cpu()
        for (y, x), window in zip(windows, drawn.where(masked, tokens), strict=True):
            plan[y.drawn, x.drawn] = window[y.drawn_in_window, x.drawn_in_window]

    for step in range(len(schedule)):
        order.remask(step)
        rows, columns = (window_spans(config, cells, step) for cells in plan.shape)
        every = itertools.product(rows, columns)
        while batch := [*itertools.islice(every, _MOST_CELLS // config.window**2)]:
            if windows := [each for each in batch if order.masked(step, (each[0].drawn, each[1].drawn)).any()]:
                denoise(windows, step)
            advance(len(batch) / (len(rows) * len(columns) * len(schedule)))
