"""The one fact about a noise schedule that samplers and models share."""

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class NoiseLevel:
    """A noisy latent is `alpha * clean + sigma * noise`. Alpha is 0 at the start of some schedules: never divide."""

    timestep: int
    alpha: float
    sigma: float


CLEAN = NoiseLevel(0, 1.0, 0.0)
# With fewer steps, each changes too much to reuse or skip, and a distilled model needs all that it was trained on.
FEWEST_STEPS_TO_SHORTEN = 10


class Effort(Enum):
    """How much of a denoiser a step runs."""

    WHOLE = auto()
    KEEP = auto()  # the whole, and its deep features are kept with each view's condition
    REUSE = auto()  # only what is shallow
