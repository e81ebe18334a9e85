"""UniPC (Zhao et al., 2023) at order 2, written as terms to add to DDIM's update.

diffusers' scheduler works the latents out afresh from its own history, which would undo what Gesso does to them between
steps: syncing, and holding what is to be kept. Where neither happens, the two agree.
"""

import math
from collections.abc import Sequence

from torch import Tensor

from gesso_backend.models.protocols import NoiseLevel

LEAST_ALPHA = 2**-12  # stands in for the 0 with which some schedules start, as in diffusers


def add_noise(clean: Tensor, noise: Tensor, level: NoiseLevel) -> Tensor:
    """With a step's own predictions and the next level, this is the DDIM update at eta = 0."""
    return level.alpha * clean + level.sigma * noise


class Solver:
    """For one pass down the `levels`, which may start at any of them. The last is clean. At order 1 it is DDIM."""

    def __init__(self, levels: Sequence[NoiseLevel], order: int) -> None:
        self._levels, self._order = levels, order
        self._last: Tensor | None = None  # the last step's x0
        self._change: Tensor | None = None  # and how far that had moved from the one before

    def step(self, clean: Tensor, noise: Tensor, step: int) -> Tensor:
        """The next level's latents, from this step's x0 and epsilon."""
        return add_noise(clean, noise, self._levels[step + 1]) + self.correction(clean, step)

    def correction(self, clean: Tensor, step: int) -> Tensor | float:
        """What `step` adds to DDIM's update. Only one of the two may be called for a step."""
        level, following = self._levels[step : step + 2]
        if self._order == 1 or not following.sigma:
            return 0.0
        last, earlier_change, self._last = self._last, self._change, clean.clone()
        if last is None:
            return 0.0
        self._change, before, ahead = clean - last, self._stride(step - 1), self._stride(step)
        predicted = -following.alpha * math.expm1(-ahead) * ahead / (2 * before)
        # The corrector takes the last step again, now that x0 is known at its end. Its gain carries on as noise does.
        carried = -level.alpha * math.expm1(-before) * following.sigma / level.sigma
        if earlier_change is None:
            return (predicted + carried / 2) * self._change
        new, old = _corrector(before, self._stride(step - 2))
        return (predicted + carried * new) * self._change + carried * old * earlier_change

    def shift(self, jump: Tensor) -> None:
        """For a sudden change to x0, which would otherwise be taken for a trend and be carried further."""
        if self._last is not None:
            self._last += jump

    def _stride(self, step: int) -> float:
        """In the logarithm of alpha over sigma."""
        start, end = (math.log(max(each.alpha, LEAST_ALPHA) / each.sigma) for each in self._levels[step : step + 2])
        return end - start


def _corrector(stride: float, earlier_stride: float) -> tuple[float, float]:
    """The weights of x0's change over a step and over the one before, less what the predictor gave to that."""
    decay, ratio = math.expm1(-stride), earlier_stride / stride
    first = decay / -stride - 1
    second = first / -stride - 1 / 2
    old = (first - 2 * second) / decay / (1 + ratio)
    return first / decay - old, (old - 1 / 2) / ratio
