"""Views under way, which every method is made of."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from gesso_backend.images.colour import to_linear
from gesso_backend.models.protocols import NoiseLevel
from gesso_backend.rendering.view import View
from gesso_backend.runtime.failures import finite
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.sampling.context import BACKGROUND, InitImages, SamplingContext


def draw_noise(shape: Sequence[int], generator: torch.Generator, device: torch.device) -> Tensor:
    """Drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(*shape, generator=generator, device="cpu").to(device)


def share_noise(noise: Tensor, views: Sequence[View], stride: int) -> Tensor:
    """`noise` (views, channels, height, width), with one value for all views of each latent-sized voxel.

    So views of one place begin alike. Values are only copied, and at most once into any view, so each view keeps
    white noise of variance 1.
    """
    voxel = min(view.typical_width for view in views) * stride / views[0].size
    cells, keys = [], []
    for number, view in enumerate(views):
        mask, points = view.points(stride)
        x, y, z = ((points.positions.cpu() + 2) / voxel).long().unbind(1)
        own_keys, claimants = np.unique((x << 40 | y << 20 | z).numpy(), return_index=True)
        cells.append(np.flatnonzero(mask.cpu().numpy())[claimants] + number * mask.numel())
        keys.append(own_keys)
    _, firsts, groups = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    targets = torch.tensor(np.concatenate(cells), device=noise.device)
    by_channel = noise.transpose(0, 1).flatten(1).clone()
    by_channel[:, targets] = by_channel[:, targets[torch.tensor(firsts[groups], device=noise.device)]]
    return by_channel.view_as(noise.transpose(0, 1)).transpose(0, 1).contiguous()


def add_noise(clean: Tensor, noise: Tensor, level: NoiseLevel) -> Tensor:
    """With a step's own predictions and the next level, this is the DDIM update at eta = 0."""
    return level.alpha * clean + level.sigma * noise


class MultiViewSampler:
    """Views and their conditions, in front of the image model."""

    def __init__(self, context: SamplingContext, views: Sequence[View], init_images: InitImages | None = None) -> None:
        self.context, self.views, self._denoiser = context, views, context.denoiser
        steps, stride, device = context.settings.steps, self._denoiser.vae_scale_factor, views[0].surface.device
        side = views[0].size // stride
        noise = draw_noise((len(views), self._denoiser.channels, side, side), context.generator, device)
        self.noise = noise if context.sync == "off" or len(views) == 1 else share_noise(noise, views, stride)

        self.first_step, self.known, self._free_steps = 0, torch.zeros_like(noise), None
        if context.init and not init_images:
            init_images = context.init.init_images(views, steps)
        if init_images:
            self.first_step = steps - init_images.steps
            free_steps = (init_images.strengths * steps).round().clamp_min(init_images.strengths.sign())
            self._free_steps = max_pool2d(free_steps, stride)
            # The first level of most schedules still has some signal, enough to tint what should start afresh.
            self.known = self._denoiser.encode(init_images.images) * (self._free_steps < steps)

        self._shares = torch.ones(len(views), 1, 1, 1, device=device)
        if context.parts:
            free = torch.ones_like(noise[:, :1]) if self._free_steps is None else self._free_steps
            self._shares = torch.stack(
                [context.parts.shares(*each, stride) for each in zip(views, free > 0, strict=True)]
            )
        self._groups = [group for part in range(self._shares.shape[1]) for group in self._groups_of(part)]

    @property
    def start(self) -> Tensor:
        if self._free_steps is None:
            return self.noise
        return add_noise(self.known, self.noise, self.context.noise_schedule[self.first_step])

    def steps(self) -> range:
        return range(self.first_step, self.context.settings.steps)

    def predict(
        self, latents: Tensor, step: int, reference: dict[int, Any] | None = None, first: int = 0
    ) -> tuple[Tensor, Tensor]:
        """x0 and epsilon for the latents of the views from `first` on.

        With several prompts, each denoises the whole of every view that shows it, and keeps its share, as in
        MultiDiffusion. So each sees what the others have made so far.
        """
        cleans, noises, size = torch.zeros_like(latents), torch.zeros_like(latents), self._denoiser.batch_size()
        level = self.context.noise_schedule[step]
        guidance, cache_mode = self.context.step_settings(step, self.first_step)
        for part, conditions in self._groups:
            shown = [view for view in conditions if first <= view < first + len(latents)]
            for views in (shown[start : start + size] for start in range(0, len(shown), size)):
                # Stacked, since a list as an index would wait for a GPU.
                chunk = torch.stack([latents[view - first] for view in views])
                own = None if reference is None else reference.setdefault(part, {})
                predicted = self._denoiser.predict(
                    chunk, level, [conditions[view] for view in views], guidance, own, cache_mode
                )
                if step == self.first_step:  # a later NaN shows when the views are decoded
                    finite(predicted[0])
                for view, clean, noise in zip(views, *predicted, strict=True):
                    cleans[view - first] += self._shares[view, part] * clean
                    noises[view - first] += self._shares[view, part] * noise
                self.context.reporter.advance(sum(1 / sum(view in each for _, each in self._groups) for view in views))
        return cleans, noises

    def constrained(self, latents: Tensor, step: int) -> Tensor:
        """Each latent follows the init images, rightly noised, until its own strength frees it.

        Away from the surface it is plain grey, since a scene invented there would spill onto it.
        """
        settings, level = self.context.settings, self.context.noise_schedule[step]
        if self._free_steps is not None:
            held = self.near_surface & (self._free_steps <= settings.steps - step)
            latents = add_noise(self.known, self.noise, level).where(held, latents)
        if self.context.sync == "off" or step >= settings.grey_background_until * settings.steps:
            return latents
        return latents.where(self.near_surface, add_noise(self._grey, self.noise, level))

    def kept(self, clean: Tensor) -> Tensor:
        """With the init images wherever their strength is 0."""
        return clean if self._free_steps is None else clean.where(self._free_steps > 0, self.known)

    def projections(self, latents: Tensor) -> list[ProjectedView]:
        """The decoded views, in linear light."""
        projections = []
        for view, latent in zip(self.views, latents, strict=True):
            self.context.reporter.check_cancelled()
            projections.append(ProjectedView.of(view, to_linear(finite(self._denoiser.decode(latent[None])[0]))))
        return projections

    def show(self, clean: Tensor, beneath: Sequence[ProjectedView] = ()) -> None:
        self.context.show(
            lambda: [*beneath, *map(ProjectedView.of, self.views, to_linear(self._denoiser.decode_preview(clean)))]
        )

    def _groups_of(self, part: int) -> Iterator[tuple[int, dict[int, Any]]]:
        """The part, with the conditions by view of those that show it and have one negative prompt.

        Only the views of one group can share a batch, since the image model pads their prompts to one length.
        """
        by_negative: dict[str, list[int]] = {}
        for index in self._shares[:, part].flatten(1).any(1).nonzero()[:, 0].tolist():
            by_negative.setdefault(self.context.negative_prompt_for(self.views[index]), []).append(index)
        for negative, indices in by_negative.items():
            views = [self.views[index] for index in indices]
            prompts = [self.context.prompt_for(view, part) for view in views]
            yield part, dict(zip(indices, self._denoiser.conditions(views, prompts, negative), strict=True))

    @cached_property
    def near_surface(self) -> Tensor:
        masks = torch.stack([view.mask for view in self.views])[:, None].float()
        return max_pool2d(max_pool2d(masks, self._denoiser.vae_scale_factor), 3, 1, 1) > 0

    @cached_property
    def _grey(self) -> Tensor:
        return self._denoiser.encode_solid_colour(self.views[0].size, BACKGROUND).to(self.noise.device)
