"""Euler steps along a rectified flow, from noise at time 1 to a sample at time 0."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gesso_backend.models.trellis.layers import ConditionTokens
from gesso_backend.runtime.graphs import Graphs

# From latents, times (x 1000) and conditions, to a velocity for each of those.
Flow = Callable[[Tensor, Tensor, Sequence[ConditionTokens]], Tensor]

# Both bound the memory. A larger batch would be no quicker, since a GPU is already busy with this many.
_MOST_CELLS_AT_ONCE = 2**16
_MOST_TOKENS_KEPT = 6000  # of conditions, whose keys and values then take 1.1 GB in TRELLIS.2


@dataclass(frozen=True)
class FlowSampling:
    steps: int
    cfg_strength: float  # one less than the usual guidance scale
    cfg_interval: Sequence[float]  # the times that are guided, both ends included
    rescale_t: float  # above 1, more of the steps are taken near noise
    guidance_rescale: float = 0  # how far a guided sample's spread is brought back to the unguided one's
    sigma_min: float = 0  # the noise that is left at time 0

    def times(self, start: float = 1.0) -> list[float]:
        even = np.linspace(start / (self.rescale_t - (self.rescale_t - 1) * start), 0, self.steps + 1)
        return (self.rescale_t * even / (1 + (self.rescale_t - 1) * even)).tolist()


@dataclass(frozen=True)
class FlowCondition:
    """Each is (batch, tokens, width)."""

    views: Sequence[Tensor]  # of one object. Their velocities are averaged
    negative: Tensor
    saves_memory: bool = False  # then the branches take turns, and no keys are kept

    def slerp_to(self, other: Tensor, share: float) -> "FlowCondition":
        return replace(self, views=[slerp(view, other, share) for view in self.views])


def sample(
    flow: Flow,
    latents: Tensor,
    condition: FlowCondition,
    sampling: FlowSampling,
    start: float = 1.0,
    on_step: Callable[[Tensor], None] = lambda _: None,
) -> Tensor:
    """`latents` are as noisy as the time `start`."""
    times, (low, high) = sampling.times(start), sampling.cfg_interval
    keeps = not condition.saves_memory and sum(each.shape[1] for each in condition.views) <= _MOST_TOKENS_KEPT
    views = [ConditionTokens(each, {} if keeps else None) for each in condition.views]
    negative = ConditionTokens(condition.negative, {})
    at_once = 1 if condition.saves_memory else max(_MOST_CELLS_AT_ONCE // latents[:, 0].numel(), 1)
    graphs = Graphs(latents.device, allowed=keeps)
    for now, following in itertools.pairwise(times):
        time = torch.full((1,), 1000 * now, device=latents.device)
        is_guided = sampling.cfg_strength and low <= now <= high
        branches = [*views, negative] if is_guided else views
        batches = (branches[first : first + at_once] for first in range(0, len(branches), at_once))
        velocities = torch.cat([graphs.run(flow, latents, time, batch) for batch in batches])
        velocity = velocities[: len(views)].mean(0)
        if is_guided:
            guided = velocity + sampling.cfg_strength * (velocity - velocities[-1])
            velocity = _rescaled(guided, velocity, latents, now, sampling) if sampling.guidance_rescale else guided
        latents = latents - (now - following) * velocity
        on_step(latents)
    return latents


def _rescaled(guided: Tensor, unguided: Tensor, latents: Tensor, now: float, sampling: FlowSampling) -> Tensor:
    """Guidance rescale (Lin et al., 2024), which acts on the clean samples that the velocities point to."""
    scaled, noise = (1 - sampling.sigma_min) * latents, sampling.sigma_min + (1 - sampling.sigma_min) * now
    clean = scaled - noise * guided
    ratio = (scaled - noise * unguided).std() / clean.std()
    return (scaled - (1 + sampling.guidance_rescale * (ratio - 1)) * clean) / noise


def slerp(first: Tensor, second: Tensor, share: float) -> Tensor:
    """Token by token along the sphere on which a layer norm leaves them. A single token blends with each."""
    lengths = first.norm(dim=-1, keepdim=True) * second.norm(dim=-1, keepdim=True)
    angle = ((first * second).sum(-1, keepdim=True) / lengths).clamp(-1, 1).acos().clamp(1e-4, torch.pi - 1e-4)
    return (((1 - share) * angle).sin() * first + (share * angle).sin() * second) / angle.sin()
