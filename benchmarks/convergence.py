"""How close the default steps come to a solution in 200, beside DDIM with the steps that released versions took.

Each problem is one ordinary differential equation: the same noise, prompts and guidance, with sync off.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from benchmarks import assets
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import DenoiserSettings
from gesso_backend.features.texture.resolved_options import settings_for_job
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.models.protocols import CLEAN, NoiseLevel
from gesso_backend.models.solver import Solver
from gesso_backend.models.stable_diffusion.architectures import SCHEDULE
from gesso_backend.models.stable_diffusion.schedules import Scheduler, noise_levels
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache

_EXACT_STEPS = 200
_DDIM_STEPS = {"sdxl": 30, "sd15": 30, "starter": 12}
_PROMPTS = ("wooden planks", "green tiles", "granite", "red fabric")
_VIEW_SIZE, _FIELD_SIZE = 128, 128

Denoiser = Callable[[Tensor, NoiseLevel, float], tuple[Tensor, Tensor]]


def _solved(
    denoiser: Denoiser, latents: Tensor, scheduler: Scheduler, settings: DenoiserSettings, order: int
) -> Tensor:
    levels = noise_levels(scheduler, settings.steps, own_spacing=order == 1)
    solver = Solver([*levels, CLEAN], order)
    for step, level in enumerate(levels):
        latents = solver.step(*denoiser(latents, level, settings.guidance_at(step)), step)
    return latents


def _compare(solve: Callable[[DenoiserSettings, int], Tensor], exact: Tensor, name: str, guidance: float) -> str:
    """The root mean square of the error, over the exact solution's standard deviation."""
    own = replace(catalogue.model(name).settings, guidance=guidance)
    fast = settings_for_job(own, TextureOptions("any", quality="fast"))
    runs = {"DDIM": (replace(own, steps=_DDIM_STEPS[name]), 1), "default": (own, 2), "fast": (fast, 2)}
    errors = {label: (solve(*run) - exact).square().mean().sqrt() / exact.std() for label, run in runs.items()}
    return ", ".join(f"{label} in {runs[label][0].steps} steps {error:.3f}" for label, error in errors.items())


def _gaussian_field(slope: float) -> tuple[Denoiser, Tensor]:
    """Its exact denoiser and some noise, by Fourier coefficient. The power falls as the frequency to that slope."""
    line, random = torch.fft.fftfreq(_FIELD_SIZE, dtype=torch.float64) * _FIELD_SIZE, torch.Generator().manual_seed(1)
    power = line.hypot(line[:, None]).clamp_min(1) ** -slope
    power /= power.mean()
    of_depth, of_prompt, noise = torch.randn(3, *power.shape, dtype=power.dtype, generator=random)
    of_depth, of_prompt = of_depth * (0.2 * power).sqrt(), of_prompt * (0.02 * power).sqrt()

    def denoise(latents: Tensor, level: NoiseLevel, guidance: float) -> tuple[Tensor, Tensor]:
        negative, positive = (
            mean
            + level.alpha * variance / (level.alpha**2 * variance + level.sigma**2) * (latents - level.alpha * mean)
            for mean, variance in ((of_depth, 0.78 * power), (of_depth + of_prompt, 0.76 * power))
        )
        clean = negative.lerp(positive, guidance)
        return clean, (latents - level.alpha * clean) / level.sigma

    return denoise, noise


@torch.inference_mode()
def main() -> None:
    for name in ("sdxl", "sd15"):
        settings = catalogue.model(name).settings
        for slope in (1, 2, 3):
            solve = partial(_solved, *_gaussian_field(slope), Scheduler.from_config(SCHEDULE))
            exact = solve(replace(settings, steps=_EXACT_STEPS), 1)
            print(f"A field of slope {slope}, as {name}:", _compare(solve, exact, name, settings.guidance), flush=True)

    model = catalogue.model("starter")
    starter, surface = ModelCache().get(model), assets.surface_of(assets.load("spot"))
    views = [View(surface, Camera(90 * turn + 30, 10, 1.6), _VIEW_SIZE) for turn in range(len(_PROMPTS))]
    conditions, side = starter.conditions(views, _PROMPTS, ""), _VIEW_SIZE // starter.vae_scale_factor
    noise = torch.randn(len(views), starter.channels, side, side, generator=torch.Generator().manual_seed(1))

    def denoise(latents: Tensor, level: NoiseLevel, guidance: float) -> tuple[Tensor, Tensor]:
        return starter.predict(latents, level, conditions, guidance)

    def paint(settings: DenoiserSettings, order: int) -> Tensor:
        return starter.decode(_solved(denoise, noise.to(surface.device), starter.scheduler, settings, order))

    for guidance, names in ((model.settings.guidance, _DDIM_STEPS), (6, ["sdxl"])):
        exact = paint(replace(model.settings, steps=_EXACT_STEPS, guidance=guidance), 1)
        for name in names:
            print(f"The starter at guidance {guidance}, as {name}:", _compare(paint, exact, name, guidance), flush=True)
