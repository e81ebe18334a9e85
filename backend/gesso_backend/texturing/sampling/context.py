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
from gesso_backend.models.protocols import CLEAN, NoiseLevel, ViewDenoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.drawing import render
from gesso_backend.rendering.view import Shot, View, off_edges
from gesso_backend.rendering.visibility import dilated
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import ProjectedView, box_blurred, confidence_of
from gesso_backend.texturing.region import Region

BACKGROUND = 0.5  # sRGB grey
_MIXED = 0.4  # the confidence that is left on a border between two prompts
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
        strength, size = self.work(steps) / steps, views[0].size
        background = torch.full((len(views), 4, size, size), BACKGROUND, device=views[0].surface.device)
        background[:, 3] = 0 if self.region else strength
        rendered = render(views, lambda pixels: self.values(pixels.points, strength), background)
        return InitImages(rendered[:, :3], rendered[:, 3:], self.work(steps))

    def values(self, points: Points, strength: float) -> Tensor:
        """(points, 4): sRGB, and that strength wherever they may change."""
        may_change = self.region.holds(points) if self.region else torch.ones_like(points.positions[:, 0])
        return torch.cat([to_srgb(self.colours(points)), strength * may_change[:, None]], 1)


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
        cells += 1e-9 * (numbers == areas.argmax())
        cells += 1e-3 * avg_pool2d(cells, 9, 1, 4)
        return cells / cells.sum(0)

    def purity(self, view: View, stride: int) -> Tensor:
        """(size, size), from 0 to 1. It is low near another prompt, whose colours a latent mixes in."""
        shown = self.of_triangles[view.raster.triangles].float()
        highest, lowest = (dilated(each.where(view.mask, -torch.inf)) for each in (shown, -shown))
        return off_edges(highest <= -lowest, 2 * stride)

    def unmixed(self, view: View, image: Tensor, stride: int) -> Tensor:
        """Near another prompt, each part keeps its fine detail, and takes the tones that it has further in."""
        shown, purity = self.of_triangles[view.raster.triangles].where(view.mask, -1), self.purity(view, stride)
        if len(present := shown[view.mask].unique()) < 2:
            return image
        masks = (shown == present[:, None, None])[:, None].float()

        def mean(weights: Tensor, reach: int) -> Tensor:
            sums = box_blurred(torch.cat([image * weights, weights], 1), reach)
            return (sums[:, :-1] / sums[:, -1:].clamp_min(1e-12) * masks).sum(0)

        change = mean(masks * (purity**4 + 1e-4), 3 * stride) - mean(masks, stride // 2)
        return (image + change * (2 - 2 * purity).clamp_max(1)).clamp(0, 1)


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

    def confidence(self, view: View) -> Tensor:
        """(1, size, size), up to 1."""
        purity = self.parts.purity(view, self.denoiser.vae_scale_factor) if self.parts else 1
        return confidence_of(view) * (_MIXED + (1 - _MIXED) * purity)

    def prompt_for(self, view: View, part: int = 0) -> str:
        subject = self.parts.prompts[part] if self.parts else self.prompt
        background = self.settings.background_prompt if view.shot in (Shot.OBJECT, Shot.PACKED) else ""
        return joined(subject.strip(), shot_words(view), self.settings.prompt_suffix, background)

    def negative_prompt_for(self, view: View) -> str:
        if self.settings.negative_front_view and shot_words(view) in ("side view", "back view"):
            return joined(self.settings.negative_prompt, "front view")
        return self.settings.negative_prompt


def joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def shot_words(view: View) -> str:
    """Packed views share a prompt, and so have none."""
    words = {Shot.INTERIOR: "interior", Shot.CLOSE: "close-up", Shot.PACKED: ""}
    return words.get(view.shot, direction_words(view.camera))


def direction_words(camera: Camera) -> str:
    if abs(camera.elevation) > 60:
        return "top view" if camera.elevation > 0 else "bottom view"
    turn = abs((camera.azimuth + 180) % 360 - 180)
    return "front view" if turn <= _FRONT_WITHIN else "back view" if turn >= _BACK_BEYOND else "side view"
