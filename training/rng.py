"""Random tensors for making up training data."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rng:
    """Draws on one device from PyTorch's default generator, which CUDA graphs know how to advance."""

    device: torch.device

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)

    def chance(self, probability: float | Tensor, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device) < probability

    def below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, device=self.device)
