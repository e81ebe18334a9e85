"""Views under way, which every method is made of."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.images.colour import to_linear
from gesso_backend.models.protocols import NoiseLevel
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blending import Layer
from gesso_backend.texturing.sampling.context import BACKGROUND, Brief, Ground
from gesso_backend.texturing.sampling.noise import draw_noise, share_noise


def noised(clean: Tensor, noise: Tensor, level: NoiseLevel) -> Tensor:
    """With a step's own predictions and the next level, this is the DDIM update at eta = 0."""
    return level.alpha * clean + level.sigma * noise


class Easel:
    """Views and their conditions, in front of the painter."""

    def __init__(self, brief: Brief, views: Sequence[View], ground: Ground | None = None) -> None:
        self.brief, self.views, self._painter = brief, views, brief.painter
        steps, stride, device = brief.settings.steps, self._painter.stride, views[0].surface.device
        side = views[0].size // stride
        whole = torch.ones(len(views), 1, 1, 1, device=device)
        self._shares = torch.stack([brief.parts.shares(view, stride) for view in views]) if brief.parts else whole
        self._groups = [group for part in range(self._shares.shape[1]) for group in self._groups_of(part)]
        noise = draw_noise((len(views), self._painter.channels, side, side), brief.generator, device)
        self.noise = noise if brief.sync == "off" else share_noise(noise, views, stride)

        self.first_step, self.known, self._free_steps = 0, torch.zeros_like(noise), None
        if brief.under and not ground:
            ground = brief.under.ground(views, steps)
        if ground:
            self.first_step = steps - ground.steps
            self._free_steps = max_pool2d((ground.strengths * steps).round().clamp_min(ground.strengths.sign()), stride)
            # The first level of most schedules still has some signal, enough to tint what should start afresh.
            self.known = self._painter.encode(ground.images) * (self._free_steps < steps)

    @property
    def start(self) -> Tensor:
        if self._free_steps is None:
            return self.noise
        return noised(self.known, self.noise, self.brief.levels[self.first_step])

    def steps(self) -> range:
        return range(self.first_step, self.brief.settings.steps)

    def predict(
        self, latents: Tensor, step: int, reference: dict[int, Any] | None = None, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """x0 and epsilon for the latents of the views from `first` on.

        With several prompts, each denoises the whole of every view that shows it, and keeps its share, as in
        MultiDiffusion. So each sees what the others have made so far.
        """
        cleans, noises, size = torch.zeros_like(latents), torch.zeros_like(latents), self._painter.chunk_size()
        level, (guidance, effort) = self.brief.levels[step], self.brief.economy(step, self.first_step)
        for part, conditions in self._groups:
            shown = [view for view in conditions if first <= view < first + len(latents)]
            for views in (shown[start : start + size] for start in range(0, len(shown), size)):
                # Stacked, since a list as an index would wait for a GPU.
                chunk = torch.stack([latents[view - first] for view in views])
                own = None if reference is None else reference.setdefault(part, {})
                predicted = self._painter.predict(
                    chunk, level, [conditions[view] for view in views], guidance, own, effort
                )
                if step == self.first_step:  # a later NaN shows when the views are decoded
                    finite(predicted[0])
                for view, clean, noise in zip(views, *predicted, strict=True):
                    cleans[view - first] += self._shares[view, part] * clean
                    noises[view - first] += self._shares[view, part] * noise
                self.brief.reporter.advance(sum(1 / sum(view in each for _, each in self._groups) for view in views))
        return cleans, noises

    def constrained(self, latents: Tensor, step: int) -> Tensor:
        """Each latent follows the ground, rightly noised, until its own strength frees it.

        Away from the surface it is plain grey, since a scene invented there would spill onto it.
        """
        settings, level = self.brief.settings, self.brief.levels[step]
        if self._free_steps is not None:
            held = self.near_surface & (self._free_steps <= settings.steps - step)
            latents = noised(self.known, self.noise, level).where(held, latents)
        if self.brief.sync == "off" or step >= settings.grey_background_until * settings.steps:
            return latents
        return latents.where(self.near_surface, noised(self._grey, self.noise, level))

    def kept(self, clean: Tensor) -> Tensor:
        """With the ground wherever its strength is 0."""
        return clean if self._free_steps is None else clean.where(self._free_steps > 0, self.known)

    def layers(self, latents: Tensor) -> list[Layer]:
        """The decoded views, in linear light."""
        layers = []
        for view, latent in zip(self.views, latents, strict=True):
            self.brief.reporter.checkpoint()
            layers.append(Layer.of(view, to_linear(finite(self._painter.decode(latent[None])[0]))))
        return layers

    def show(self, clean: Tensor, beneath: Sequence[Layer] = ()) -> None:
        self.brief.show(lambda: [*beneath, *map(Layer.of, self.views, to_linear(self._painter.sketch(clean)))])

    def _groups_of(self, part: int) -> Iterator[tuple[int, dict[int, Any]]]:
        """The part, with the conditions by view of those that show it and have one negative prompt.

        Only the views of one group can share a chunk, since the painter pads their prompts to one length.
        """
        by_negative: dict[str, list[int]] = {}
        for index in self._shares[:, part].flatten(1).any(1).nonzero()[:, 0].tolist():
            by_negative.setdefault(self.brief.negative_prompt_for(self.views[index].camera), []).append(index)
        for negative, indices in by_negative.items():
            views = [self.views[index] for index in indices]
            prompts = [self.brief.prompt_for(view.camera, part) for view in views]
            yield part, dict(zip(indices, self._painter.conditions(views, prompts, negative), strict=True))

    @cached_property
    def near_surface(self) -> Tensor:
        masks = torch.stack([view.mask for view in self.views])[:, None].float()
        return max_pool2d(max_pool2d(masks, self._painter.stride), 3, 1, 1) > 0

    @cached_property
    def _grey(self) -> Tensor:
        return self._painter.plain(self.views[0].size, BACKGROUND).to(self.noise.device)


def finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        cause = "The model returned NaN instead of a picture."
        raise GessoError(Code.MODEL, cause, "Check that its files are whole, or try another model or less guidance.")
    return values
