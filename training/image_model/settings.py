"""The sizes of a training run."""

from dataclasses import dataclass

from training.optimiser import Budget


@dataclass(frozen=True)
class Settings:
    budget: Budget  # for the training steps alone: making pictures and compiling come on top
    size: int  # a picture's side in pixels, a multiple of 16
    solids: int  # views traced; each is painted in many finishes
    pictures: int  # painted once, and kept on the device
    batch: int
