"""The optimiser and the learning-rate schedule that the recipes share."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gesso_backend.runtime.devices import has_bfloat16

MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 50


@dataclass(frozen=True)
class Budget:
    """How long to train: until either limit is reached."""

    seconds: float = math.inf
    steps: float = math.inf
    clock: Callable[[], float] = time.monotonic  # that counts the seconds


class Muon:
    """Orthogonalised momentum for the hidden matrices, which learns faster in short runs; AdamW for the rest.

    The weights must already be on their device. The rate starts at zero and is a tensor there, so that a step
    recorded in a CUDA graph still follows the schedule.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = [weight for weight in weights if weight.requires_grad]
        device = self.weights[0].device
        self.rate = torch.zeros((), device=device)

        # Matrices of one shape are updated as one batch, since small models are bound by kernel launches.
        families: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in filter(_is_hidden_matrix, self.weights):
            families[weight.shape].append(weight)
        self._families = list(families.values())
        self._momenta = [torch.zeros(len(family), *shape, device=device) for shape, family in families.items()]

        rest = [weight for weight in self.weights if not _is_hidden_matrix(weight)]
        on_gpu = device.type == "cuda"
        self._adam = torch.optim.AdamW(rest, self.rate, betas=(MOMENTUM, 0.99), fused=on_gpu, capturable=on_gpu)

    def step(self, loss: Tensor) -> None:
        """Take one step down the gradient of a scalar loss."""
        for weight in self.weights:
            weight.grad = None
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.weights, 1.0)
        self._adam.step()
        with torch.no_grad():
            for family, momenta in zip(self._families, self._momenta, strict=True):
                self._update_family(family, momenta)

    def _update_family(self, family: list[Tensor], momenta: Tensor) -> None:
        gradients = torch.stack([torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in family])
        momenta.lerp_(gradients, 1 - MOMENTUM)
        nesterov = gradients.lerp(momenta, MOMENTUM).flatten(2)
        # This scale gives the update AdamW's usual RMS of 0.2, so that one rate serves both.
        scale = 0.2 * math.sqrt(max(nesterov.shape[1:]))
        updates = orthogonalise(nesterov).reshape(momenta.shape) * (scale * self.rate)
        torch._foreach_mul_(family, 1 - WEIGHT_DECAY * self.rate)
        torch._foreach_sub_(family, updates.contiguous().unbind())


def _is_hidden_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= 16


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of (count, rows, columns) towards 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT  # The Gram matrix of the short side is the cheaper one.
    estimate = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp_min(1e-12)
    if has_bfloat16(estimate.device):
        estimate = estimate.bfloat16()
    for _ in range(4):
        # Keller Jordan's quintic, which gives up exact convergence for a steep slope at zero.
        gram = estimate @ estimate.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        estimate = torch.baddbmm(estimate, polynomial, estimate, beta=3.4445)
    return estimate.to(matrices.dtype)


def schedule(optimiser: Muon, peak_rate: float, budget: Budget) -> Iterator[int]:
    """Count steps from 1 until the budget is spent, while the rate warms up, holds, then falls linearly.

    Following the clock lets a run of any length end fully annealed, whatever the machine's speed.
    """
    start = budget.clock()
    for step in itertools.count(1):
        spent = max((budget.clock() - start) / budget.seconds, (step - 1) / budget.steps)
        if spent >= 1:
            return
        optimiser.rate.fill_(peak_rate * min(step / WARM_UP_STEPS, 1, (1 - spent) / 0.7))
        yield step
