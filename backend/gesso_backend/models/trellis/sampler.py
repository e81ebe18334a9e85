"""Euler steps along a rectified flow, from noise at time 1 to a sample at time 0."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Flow = Callable[[Tensor, Tensor, Tensor], Tensor]  # latents, times (x 1000) and a condition, to a velocity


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

    def slerp_to(self, other: Tensor, share: float) -> "FlowCondition":
        return FlowCondition([slerp(view, other, share) for view in self.views], self.negative)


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
    for now, following in itertools.pairwise(times):
        time = torch.full((len(condition.negative),), 1000 * now, device=latents.device)
        velocity = torch.stack([flow(latents, time, view) for view in condition.views]).mean(0)
        if sampling.cfg_strength and low <= now <= high:
            guided = velocity + sampling.cfg_strength * (velocity - flow(latents, time, condition.negative))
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
