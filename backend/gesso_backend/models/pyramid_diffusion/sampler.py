"""Running the absorbing diffusion backwards: which cells are masked at each step, and what is drawn in them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gesso_backend.core.towns.areas import Cells
from gesso_backend.core.towns.ground_plans import BUILDING
from gesso_backend.models.pyramid_diffusion.tokens import FIRST_BAND

_POLISHING_SHARE = 0.7  # of the cells, which show in a polishing step
_POLISHING_TEMPERATURE = 0.3
_ROWS = 32  # that are remasked at once


class MaskedStep(NamedTuple):
    share: float  # of the cells, which show
    temperature: float
    remasking: float


@dataclass(frozen=True)
class MaskedSampling:
    steps: int  # at most 255, with the next
    polishing_steps: int  # which follow, and redraw stray cells from their neighbours
    temperature: float
    remasking: float  # the chance, in each step, that a cell draws a new place in the order of showing
    power: float = 2.5

    def schedule(self) -> list[MaskedStep]:
        shares = [_POLISHING_SHARE * (step / self.steps) ** self.power for step in range(self.steps)]
        polishing = [MaskedStep(_POLISHING_SHARE, _POLISHING_TEMPERATURE, 1.0)] * self.polishing_steps
        return [MaskedStep(share, self.temperature, self.remasking) for share in shares] + polishing


class MaskOrder:
    """For each cell of a plan, the step from which it shows. That is 0 only for a cell that is given.

    Without remasking this is the exact reverse process. With it, a cell that was drawn early can be drawn again when
    more is known (Wang et al., 2025).
    """

    def __init__(self, is_free: NDArray[np.bool_], sampling: MaskedSampling, rng: np.random.Generator) -> None:
        self._shows_from, self._schedule, self._rng = is_free.view(np.uint8), sampling.schedule(), rng

    def remask(self, step: int) -> None:
        """Before each step. Before the first, every free cell draws its place."""
        shares, chance = [each.share for each in self._schedule], self._schedule[step].remasking if step else 1
        for row in range(0, len(self._shows_from), _ROWS):
            strip = self._shows_from[row : row + _ROWS]
            chosen = (strip > 0) & (self._rng.random(strip.shape, np.float32) < chance)
            strip[chosen] = np.searchsorted(shares, self._rng.random(chosen.sum()), "right")

    def masked(self, step: int, cells: Cells) -> NDArray[np.bool_]:
        return self._shows_from[cells] > step


def draw_tokens(logits: Tensor, temperature: float, has_heights: bool, rng: np.random.Generator) -> Tensor:
    """(windows, rows, columns), from a `ScaleDenoiser`'s logits."""
    logits = logits.permute(0, 3, 1, 2).contiguous().float() / temperature
    classes = _draw(logits[:, :FIRST_BAND], rng)
    if not has_heights:
        return classes
    return (FIRST_BAND + _draw(logits[:, FIRST_BAND:], rng)).where(classes == BUILDING, classes)


def _draw(logits: Tensor, rng: np.random.Generator) -> Tensor:
    """From the distributions along the second axis. The random numbers are the same on every device."""
    uniform = torch.from_numpy(rng.random(logits[:, :1].shape, np.float32)).to(logits.device)
    return (logits.softmax(1).cumsum(1)[:, :-1] < uniform).sum(1).to(torch.uint8)
