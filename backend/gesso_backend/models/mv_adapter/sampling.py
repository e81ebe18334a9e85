"""Denoising the six views together. Upstream's Euler steps are DDIM's, on latents that are scaled to variance 1."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from gesso_backend.models.mv_adapter.network import Branch, MultiViewNetwork
from gesso_backend.models.protocols import CLEAN, AdaptableDenoiser, NoiseLevel
from gesso_backend.models.solver import Solver

_SNR_SHIFT, _LAST_TIMESTEP = 8.0, 999


def shifted(level: NoiseLevel) -> NoiseLevel:
    """It was trained with more noise than SDXL: as much at the first timestep, and 8 times the variance at the last."""
    sigma = level.sigma * _SNR_SHIFT ** (level.timestep / _LAST_TIMESTEP / 2)
    length = math.hypot(level.alpha, sigma)
    return NoiseLevel(level.timestep, level.alpha / length, sigma / length)


def guidance_branches(
    base: AdaptableDenoiser,
    network: MultiViewNetwork,
    control: Tensor,
    prompts: Sequence[Any],
    reference: Tensor | None,
    control_scale: float = 1.0,
    **scales: float,
) -> tuple[Branch, Branch]:
    """The negative and the positive one, from prompts that are encoded, in that order.

    control: (6 views, 6, size, size). reference: the picture's latents. scales: those of a `Branch`.
    """
    (negative, positive), size = prompts, control.shape[-1]
    maps = [control_scale * each for each in network.encoder(control.to(base.unet.dtype))]
    keys = {} if reference is None else network.read_reference(base.unet, reference, base.text_inputs([positive], size))
    unguided = Branch(base.text_inputs([negative] * len(control), size), maps, {}, **scales)
    return unguided, replace(unguided, text=base.text_inputs([positive] * len(control), size), reference=keys)


def denoising_steps(
    base: AdaptableDenoiser,
    network: MultiViewNetwork,
    latents: Tensor,
    branches: tuple[Branch, Branch],
    guidances: Sequence[float],
    order: int = 1,
) -> Iterator[tuple[Tensor, Tensor]]:
    """From noise: each step's x0, and the latents after it. The branches run in turn, which halves the memory."""
    negative, positive = branches
    levels = [*map(shifted, base.noise_schedule(len(guidances), own_spacing=order == 1))]
    solver = Solver([*levels, CLEAN], order)
    for step, (level, guidance) in enumerate(zip(levels, guidances, strict=True)):
        output = network(base.unet, latents, level.timestep, positive)
        if guidance > 1:
            output = network(base.unet, latents, level.timestep, negative).lerp(output, guidance)
        clean, noise = base.clean_and_noise(latents, output, level)
        latents = solver.step(clean, noise, step)
        yield clean, latents
