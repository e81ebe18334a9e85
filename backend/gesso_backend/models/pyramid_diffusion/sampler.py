"""Running the absorbing diffusion backwards in a batch of windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.towns.ground_plans import BUILDING
from gesso_backend.models.pyramid_diffusion.tokens import FIRST_BAND, MASK

_POLISHING_SHARE = 0.7  # of the cells, which show in a polishing step
_POLISHING_TEMPERATURE = 0.3


@dataclass(frozen=True)
class MaskedSampling:
    steps: int
    polishing_steps: int  # which follow, and redraw stray cells from their neighbours
    temperature: float
    remasking: float  # the chance, in each step, that a cell draws a new place in the order of showing
    power: float = 2.5

    def schedule(self) -> list[tuple[float, float, float]]:
        """For each step, the share of the cells that show, the temperature and the chance of remasking."""
        shares = [_POLISHING_SHARE * (step / self.steps) ** self.power for step in range(self.steps)]
        polishing = [(_POLISHING_SHARE, _POLISHING_TEMPERATURE, 1.0)] * self.polishing_steps
        return [(share, self.temperature, self.remasking) for share in shares] + polishing


def denoise(
    predict: Callable[[Tensor], Tensor],
    given: Tensor,
    sampling: MaskedSampling,
    rngs: Sequence[np.random.Generator],
    has_heights: bool,
) -> Tensor:
    """Fills the masked cells of `given`, (windows, rows, columns). `predict` gives the logits of the clean tokens.

    Each cell has a rank, and shows once the schedule's share has passed that. Without remasking this is the exact
    reverse process. With it, a cell that was drawn early can be drawn again when more is known (Wang et al., 2025).
    """

    def uniform() -> Tensor:
        return torch.from_numpy(np.stack([rng.random(given.shape[1:], np.float32) for rng in rngs])).to(given.device)

    tokens, ranks, is_free = given, uniform(), given == MASK
    for share, temperature, remasking in sampling.schedule():
        ranks = uniform().where(uniform() < remasking, ranks)
        masked = is_free & (ranks >= share)
        logits = predict(tokens.masked_fill(masked, MASK)).permute(0, 3, 1, 2).contiguous().float() / temperature
        drawn = _draw(logits[:, :FIRST_BAND], uniform())
        if has_heights:
            bands = FIRST_BAND + _draw(logits[:, FIRST_BAND:], uniform())
            drawn = bands.where(drawn == BUILDING, drawn)
        tokens = drawn.where(masked, tokens)
    return tokens


def _draw(logits: Tensor, uniform: Tensor) -> Tensor:
    """From the distributions along the second axis."""
    return (logits.softmax(1).cumsum(1)[:, :-1] < uniform[:, None]).sum(1).to(torch.uint8)
