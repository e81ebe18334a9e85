"""The parts that every method is made of: a job's brief, and views under way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.library.manifest import PainterSettings
from gesso_backend.core.noise_levels import CLEAN, NoiseLevel
from gesso_backend.core.progress import Reporter
from gesso_backend.geometry.camera import Camera
from gesso_backend.geometry.colour import to_linear
from gesso_backend.geometry.view import View
from gesso_backend.texturing.blending import Layer
from gesso_backend.texturing.noise import draw_noise, share_noise
from gesso_backend.texturing.painter import Painter

BACKGROUND = 0.5  # sRGB grey


@dataclass(frozen=True)
class Brief:
    """What to paint, with what, and whom to tell. The reporter's unit of work is one step of one view."""

    painter: Painter
    settings: PainterSettings  # the model's, with the user's choices put in
    prompt: str
    sync: str
    generator: torch.Generator
    reporter: Reporter
    show: Callable[[Callable[[], Sequence[Layer]]], None] = lambda _: None  # calls its argument if a preview is due

    @cached_property
    def levels(self) -> list[NoiseLevel]:
        """One more than there are steps: the last is clean."""
        return [*self.painter.levels(self.settings.steps), CLEAN]

    def prompt_for(self, camera: Camera) -> str:
        return ", ".join(filter(None, [self.prompt.strip(), direction_words(camera), self.settings.prompt_suffix]))


def direction_words(camera: Camera) -> str:
    if abs(camera.elevation) > 60:
        return "top view" if camera.elevation > 0 else "bottom view"
    turn = abs((camera.azimuth + 180) % 360 - 180)
    return "front view" if turn < 50 else "back view" if turn > 130 else "side view"


def noised(clean: Tensor, noise: Tensor, level: NoiseLevel) -> Tensor:
    """With a step's own predictions and the next level, this is the DDIM update at eta = 0."""
    return level.alpha * clean + level.sigma * noise


class Easel:
    """Views and their conditions, in front of the painter."""

    def __init__(self, brief: Brief, views: Sequence[View]) -> None:
        self.brief, self.views, self._painter = brief, views, brief.painter
        prompts = [brief.prompt_for(view.camera) for view in views]
        self._conditions = self._painter.conditions(views, prompts, brief.settings.negative_prompt)
        self._chunk = self._painter.chunk_size()
        side = views[0].size // self._painter.stride
        noise = draw_noise((len(views), self._painter.channels, side, side), brief.generator, views[0].surface.device)
        self.noise = noise if brief.sync == "off" else share_noise(noise, views, self._painter.stride)

    def predict(
        self, latents: Tensor, level: NoiseLevel, reference: dict[Any, Tensor] | None = None, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """x0 and epsilon for the latents of the views from `first` on."""
        cleans, noises = [], []
        for chunk in latents.split(self._chunk):
            conditions = self._conditions[first : first + len(chunk)]
            clean, noise = self._painter.predict(chunk, level, conditions, self.brief.settings.guidance, reference)
            cleans.append(_finite(clean))
            noises.append(noise)
            first += len(chunk)
            self.brief.reporter.advance(len(chunk))
        return torch.cat(cleans), torch.cat(noises)

    def with_background(self, latents: Tensor, step: int) -> Tensor:
        """Plain grey, rightly noised, away from the surface: a scene invented there would spill onto it."""
        settings = self.brief.settings
        if self.brief.sync == "off" or step >= settings.grey_background_until * settings.steps:
            return latents
        return latents.where(self.near_surface, noised(self._grey, self.noise, self.brief.levels[step]))

    def layers(self, latents: Tensor) -> list[Layer]:
        """The decoded views, in linear light."""
        layers = []
        for view, latent in zip(self.views, latents, strict=True):
            self.brief.reporter.checkpoint()
            layers.append(Layer.of(view, to_linear(_finite(self._painter.decode(latent[None])[0]))))
        return layers

    def show(self, clean: Tensor, beneath: Sequence[Layer] = ()) -> None:
        self.brief.show(lambda: [*beneath, *map(Layer.of, self.views, to_linear(self._painter.sketch(clean)))])

    @cached_property
    def near_surface(self) -> Tensor:
        masks = torch.stack([view.mask for view in self.views])[:, None].float()
        return max_pool2d(max_pool2d(masks, self._painter.stride), 3, 1, 1) > 0

    @cached_property
    def _grey(self) -> Tensor:
        return self._painter.encode(self.noise.new_full((1, 3, *self.views[0].mask.shape), BACKGROUND))


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        cause = "The model returned NaN instead of a picture."
        raise GessoError(Code.MODEL, cause, "Check that its files are whole, or try another model or less guidance.")
    return values
