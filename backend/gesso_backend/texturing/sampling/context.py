"""What a job is to paint, over what, and with what."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.families import DenoiserSettings
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.images.colour import to_srgb
from gesso_backend.models.protocols import CLEAN, FEWEST_STEPS_TO_SHORTEN, CacheMode, NoiseLevel, ViewDenoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import Shot, View
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.region import Region

BACKGROUND = 0.5  # sRGB grey
# For fast quality. Guidance does its good in the middle of the schedule (Kynkäänniemi et al., 2024).
_GUIDED_FROM, _GUIDED_UNTIL = 0.25, 0.85
_CACHE_WRITE_EVERY = 3  # steps, and the second too, since the picture changes most at the start
_FRONT_WITHIN, _BACK_BEYOND = 30, 120  # degrees of azimuth, as in SyncMVD


@dataclass(frozen=True)
class InitImages:
    """What views start from, when that is not noise."""

    images: Tensor  # (views, 3, size, size), sRGB
    strengths: Tensor  # (views, 1, size, size), from 0 (keep) to 1 (start from noise)
    steps: int  # how many of the last ones are taken


@dataclass(frozen=True)
class InitTexture:
    """The colours that the surface has already."""

    colours: Callable[[Points], Tensor]  # linear
    strength: float
    region: Region | None = None

    def work(self, steps: int) -> int:
        return max(int(steps * self.strength + 1e-6), 1)

    def init_images(self, views: Sequence[View], steps: int) -> InitImages:
        images = torch.full((len(views), 3, *views[0].mask.shape), BACKGROUND, device=views[0].surface.device)
        strengths = torch.full_like(images[:, :1], self.work(steps) / steps)
        for view, image, strength in zip(views, images, strengths, strict=True):
            mask, points = view.points()
            image[:, mask] = to_srgb(self.colours(points)).T
            if self.region:
                strength[:, mask] *= self.region.holds(points)
                strength[:, ~mask] = 0
        return InitImages(images, strengths, self.work(steps))


@dataclass(frozen=True)
class Parts:
    """Several prompts on one surface."""

    prompts: Sequence[str]
    of_triangles: Tensor  # (triangles,), into those

    def shares(self, view: View, free: Tensor, stride: int) -> Tensor:
        """(prompts, size / stride, size / stride), adding up to 1. The background goes with what is nearest.

        A prompt costs a whole pass, so one that has none of the `free` cells, (1, the same), gets no share.
        """
        shown = self.of_triangles[view.raster.triangles].where(view.mask, -1)
        numbers = torch.arange(len(self.prompts), device=shown.device)[:, None, None]
        cells = avg_pool2d((shown == numbers).float(), stride)
        cells *= (areas := (cells * free).sum((1, 2), keepdim=True)) > 0
        cells[int(areas.argmax())] += 1e-9
        cells += 1e-3 * avg_pool2d(cells, 9, 1, 4)
        return cells / cells.sum(0)


@dataclass(frozen=True)
class SamplingContext:
    """What to paint, with what, and whom to tell. The reporter's unit of work is one step of one view."""

    denoiser: ViewDenoiser
    settings: DenoiserSettings  # the model's, with the user's choices put in
    prompt: str
    sync: str
    generator: torch.Generator
    reporter: Reporter
    # Calls its argument if a preview is due.
    show: Callable[[Callable[[], Sequence[ProjectedView]]], None] = lambda _: None
    parts: Parts | None = None  # instead of the prompt
    init: InitTexture | None = None
    fast: bool = False

    def step_settings(self, step: int, first_step: int) -> tuple[float, CacheMode]:
        """A step's guidance and cache mode."""
        steps, guidance = self.settings.steps, self.settings.guidance
        if not self.fast or steps < FEWEST_STEPS_TO_SHORTEN:
            return guidance, CacheMode.OFF
        stale = (step - first_step) % _CACHE_WRITE_EVERY
        guided = _GUIDED_FROM <= (step - stale) / steps < _GUIDED_UNTIL  # as the step was whose features it reuses
        return guidance if guided else 1.0, CacheMode.READ if stale and step != first_step + 1 else CacheMode.WRITE

    @cached_property
    def noise_schedule(self) -> list[NoiseLevel]:
        """One more level than there are steps: the last is clean."""
        return [*self.denoiser.noise_schedule(self.settings.steps), CLEAN]

    def blended(self, surface: DeviceMesh, projections: Sequence[ProjectedView] = ()) -> BlendedViews:
        """In a restyle, what no view sees keeps its colour; in a region, it borrows from that region alone."""
        if not self.init:
            return BlendedViews(surface, projections)
        fill_from = self.init.region.sample_points if self.init.region else None
        return BlendedViews(surface, projections, fill_from, self.init.colours if self.init.strength < 1 else None)

    def prompt_for(self, view: View, part: int = 0) -> str:
        subject = self.parts.prompts[part] if self.parts else self.prompt
        background = self.settings.background_prompt if view.shot == Shot.OBJECT else ""
        return joined(subject.strip(), shot_words(view), self.settings.prompt_suffix, background)

    def negative_prompt_for(self, view: View) -> str:
        if self.settings.negative_front_view and shot_words(view) in ("side view", "back view"):
            return joined(self.settings.negative_prompt, "front view")
        return self.settings.negative_prompt


def joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def shot_words(view: View) -> str:
    return {Shot.INTERIOR: "interior", Shot.CLOSE: "close-up"}.get(view.shot) or direction_words(view.camera)


def direction_words(camera: Camera) -> str:
    if abs(camera.elevation) > 60:
        return "top view" if camera.elevation > 0 else "bottom view"
    turn = abs((camera.azimuth + 180) % 360 - 180)
    return "front view" if turn <= _FRONT_WITHIN else "back view" if turn >= _BACK_BEYOND else "side view"
