"""Denoising a latent that repeats, with any `ViewDenoiser`.

The networks see only windows of their usual size. The latent is rolled by a random offset before each step, so no
place is a window's edge for long. Only the last steps pay for windows that overlap.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from gesso_backend.core.data import Mesh
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.families import DenoiserSettings
from gesso_backend.features.material import periodic
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.models.protocols import CLEAN, NoiseLevel, ViewDenoiser
from gesso_backend.models.solver import Solver, add_noise
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.failures import finite
from gesso_backend.runtime.lockstep import TOGETHER, in_lockstep
from gesso_backend.texturing.sampling.context import joined
from gesso_backend.texturing.sampling.sampler import draw_noise

_STAGING = "seamless texture, flat surface seen straight on"
_DETAIL_STRENGTH = 0.3  # as SDXL's refiner has it: redraws the detail, and leaves the layout
_MENDING_STRENGTH = 0.4
_RESTYLING_STRENGTH = 0.5  # changes the manner, and leaves what is shown
_KEPT_TONES = 1 / 48  # of a window. A repaint keeps whatever is broader, so that its colours cannot drift
_OVERLAP = 1 / 8  # of a window
_OVERLAPPING_STEPS = 1 / 3  # the share of a pass, and at least two
_CPU = torch.device("cpu")


class PeriodicSampler:
    """Pictures are (3, size, size), sRGB, on the CPU, with row 0 at the top. Work is reported as steps of a window."""

    def __init__(
        self,
        denoiser: ViewDenoiser,
        settings: DenoiserSettings,
        prompt: str,
        seed: int,
        device: torch.device,
        reporter: Reporter,
    ) -> None:
        self._denoiser, self._settings, self._device, self._reporter = denoiser, settings, device, reporter
        self._generator = torch.Generator().manual_seed(seed)
        self._levels = [*denoiser.noise_schedule(settings.steps), CLEAN]
        prompts = [joined(prompt.strip(), _STAGING, settings.prompt_suffix)]
        (self._condition,) = denoiser.conditions([_wall(settings.view_size, device)], prompts, settings.negative_prompt)

    def generate(self, size: int) -> Tensor:
        """The first pass is one window, so the layout does not depend on the size. Each further pass doubles it."""
        doublings = math.ceil(math.log2(max(size / self._settings.view_size, 1)))
        passes = [self._windows(min(self._settings.view_size * 2**each, size)) for each in range(1, doublings + 1)]
        first, detail_steps = self._windows(self._settings.view_size), self._steps(_DETAIL_STRENGTH)
        self._reporter.expect(_work(first, self._settings.steps) + sum(_work(each, detail_steps) for each in passes))
        self._reporter.stage("Painting")
        picture = self._decode(self._denoise(first, self._settings.steps), first)
        for windows in passes:
            self._reporter.stage("Adding detail")
            picture = self._repaint(picture, windows, _DETAIL_STRENGTH)
        return periodic.resized(picture, size)

    def mend(self, picture: Tensor, mask: Tensor) -> Tensor:
        """Repaints it as far as the mask, (1, size, size), says. Where that is 0, the pixels stay as they are."""
        windows = self._windows(size := picture.shape[-1])
        self._reporter.expect(_work(windows, self._steps(_MENDING_STRENGTH)))
        self._reporter.stage("Mending the edges")
        return picture.lerp(periodic.resized(self._repaint(picture, windows, _MENDING_STRENGTH, mask), size), mask)

    def restyle(self, picture: Tensor) -> Tensor:
        """Repaints all of it, which mends its edges too. Its colours are free to change."""
        windows, steps = self._windows(size := picture.shape[-1]), self._steps(_RESTYLING_STRENGTH)
        self._reporter.expect(_work(windows, steps))
        self._reporter.stage("Restyling")
        picture = periodic.resized(picture, windows.size * self._denoiser.vae_scale_factor)
        known = _overlapping(windows).blend(picture, self._encode_windows)
        return periodic.resized(self._decode(self._denoise(windows, steps, known), windows), size)

    def _repaint(
        self, picture: Tensor, windows: periodic.Windows, strength: float, mask: Tensor | None = None
    ) -> Tensor:
        """At the windows' size."""
        stride = self._denoiser.vae_scale_factor
        picture = periodic.resized(picture, windows.size * stride)
        known = _overlapping(windows).blend(picture, self._encode_windows)
        free = None if mask is None else max_pool2d(periodic.resized(mask, windows.size * stride), stride) > 0.01
        painted = self._decode(self._denoise(windows, self._steps(strength), known, free), windows)
        return (painted + periodic.blurred(picture - painted, _KEPT_TONES * self._settings.view_size)).clamp_(0, 1)

    def _denoise(
        self, windows: periodic.Windows, steps: int, known: Tensor | None = None, free: Tensor | None = None
    ) -> Tensor:
        """Takes the last so many steps, from noise or from a `known` latent. That stays wherever it is not `free`."""
        drawn = draw_noise((self._denoiser.channels, windows.size, windows.size), self._generator, _CPU)
        latent = drawn if known is None else add_noise(known, drawn, self._levels[-1 - steps])
        solver = Solver(self._levels, self._settings.solver_order)
        for step, own in enumerate(_each_steps_windows(windows, steps), self._settings.steps - steps):
            level, following = self._levels[step : step + 2]
            down, across = torch.randint(windows.size, (2,), generator=self._generator, device="cpu").tolist()
            rolled, predict = latent.roll((down, across), (1, 2)), partial(self._predict_in_lockstep, level)
            predicted = own.blend(rolled, predict, TOGETHER * self._denoiser.batch_size())
            clean, noise = finite(predicted).roll((-down, -across), (1, 2)).chunk(2)
            latent = solver.step(clean, noise, step)
            if known is not None and free is not None:
                latent = latent.where(free, add_noise(known, drawn, following))
        return latent

    def _predict_in_lockstep(self, level: NoiseLevel, latents: Tensor) -> Tensor:
        batches = latents.split(self._denoiser.batch_size())
        return torch.cat(in_lockstep(partial(self._predict, level, batch) for batch in batches))

    def _predict(self, level: NoiseLevel, latents: Tensor) -> Tensor:
        """x0 and epsilon, joined along the channels."""
        conditions = [self._condition] * len(latents)
        predicted = self._denoiser.predict(latents.to(self._device), level, conditions, self._settings.guidance)
        self._reporter.advance(len(latents))
        return torch.cat(predicted, 1)

    def _decode(self, latent: Tensor, windows: periodic.Windows) -> Tensor:
        return finite(_overlapping(windows).blend(latent, self._decode_windows))

    def _decode_windows(self, latents: Tensor) -> Tensor:
        self._reporter.check_cancelled()
        return self._denoiser.decode(latents.to(self._device))

    def _encode_windows(self, pictures: Tensor) -> Tensor:
        self._reporter.check_cancelled()
        return self._denoiser.encode(pictures.to(self._device))

    def _windows(self, size: int) -> periodic.Windows:
        """Over the latent of a picture that has at least that many pixels a side."""
        stride, view_size = self._denoiser.vae_scale_factor, self._settings.view_size
        return periodic.Windows(math.ceil(max(size, view_size) / stride), view_size // stride)

    def _steps(self, strength: float) -> int:
        return max(round(strength * self._settings.steps), 1)


def _each_steps_windows(windows: periodic.Windows, steps: int) -> list[periodic.Windows]:
    last = min(max(round(_OVERLAPPING_STEPS * steps), 2), steps)
    return [windows] * (steps - last) + [_overlapping(windows)] * last


def _work(windows: periodic.Windows, steps: int) -> int:
    return sum(map(len, _each_steps_windows(windows, steps)))


def _overlapping(windows: periodic.Windows) -> periodic.Windows:
    """For the last steps and the VAE, after which nothing could remove the lines that their edges leave."""
    return periodic.Windows(windows.size, windows.side, max(round(_OVERLAP * windows.side), 2))


def _wall(size: int, device: torch.device) -> View:
    """A flat wall that faces the camera and fills the frame."""
    positions = np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]], np.float32)
    normals = np.tile(np.array([0, -1, 0], np.float32), (2, 3, 1))
    triangles = np.array([[0, 1, 2], [0, 2, 3]], np.int32)
    mesh = Mesh(positions, triangles, normals, np.zeros((2, 3, 2), np.float32), np.zeros(2, np.int32))
    return View(DeviceMesh.from_mesh(mesh, device), Camera(0, 0, 1.0), size)
