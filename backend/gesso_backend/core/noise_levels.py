"""The one fact about a noise schedule that samplers and models share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NoiseLevel:
    """A noisy latent is `alpha * clean + sigma * noise`. Alpha is 0 at the start of some schedules: never divide."""

    timestep: int
    alpha: float
    sigma: float


CLEAN = NoiseLevel(0, 1.0, 0.0)
