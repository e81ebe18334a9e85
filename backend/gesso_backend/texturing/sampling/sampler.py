"""Views under way, which every method is made of."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from gesso_backend.images.colour import to_linear
from gesso_backend.models.protocols import Autoencoder
from gesso_backend.models.solver import Solver, add_noise
from gesso_backend.rendering.drawing import pixels_of, rasterise_views
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import dilated
from gesso_backend.runtime.failures import finite, not_black
from gesso_backend.runtime.lockstep import in_lockstep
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
    shown = [(pixels.index, pixels.points.positions) for pixels in pixels_of(views, stride)]
    cells, positions = (torch.cat(each).cpu().numpy() for each in zip(*shown, strict=True))
    x, y, z = ((positions.T + 2) / voxel).astype(np.int64)
    voxels = np.unique(x << 40 | y << 20 | z, return_inverse=True)[1]
    claimants = np.sort(np.unique(voxels * len(views) + cells // noise[0, 0].numel(), return_index=True)[1])
    firsts, groups = np.unique(voxels[claimants], return_index=True, return_inverse=True)[1:]
    targets, sources = torch.tensor(cells[np.stack([claimants, claimants[firsts[groups]]])], device=noise.device)
    by_channel = noise.transpose(0, 1).flatten(1).clone()
    by_channel[:, targets] = by_channel[:, sources]
    return by_channel.view_as(noise.transpose(0, 1)).transpose(0, 1).contiguous()


def require_paint(projections: list[ProjectedView]) -> list[ProjectedView]:
    if (masks := torch.stack([each.view.mask for each in projections])).any():
        not_black(torch.stack([(each.image * mask).amax() for each, mask in zip(projections, masks, strict=True)]))
    return projections


class MultiViewSampler:
    """Views and their conditions, in front of the image model."""

    def __init__(self, context: SamplingContext, views: Sequence[View], init_images: InitImages | None = None) -> None:
        self.context, self.views, self._denoiser = context, views, context.denoiser
        steps, stride, device = context.settings.steps, self._denoiser.vae_scale_factor, views[0].surface.device
        rasterise_views(views, context.reporter.check_cancelled)
        self.solver = Solver(context.noise_schedule, context.settings.solver_order)
        self._indices: dict[tuple[int, ...], Tensor] = {}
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
        cleans, noises = torch.zeros_like(latents), torch.zeros_like(latents)
        level, guidance = self.context.noise_schedule[step], self.context.settings.guidance_at(step)
        size, share = round(self._denoiser.batch_size() / self.views[0].share), self.views[0].share

        def add(part: int, conditions: dict[int, Any], views: tuple[int, ...]) -> None:
            index = self._index(views)
            rows, shares = index - first, self._shares[:, part, None].index_select(0, index)
            own = None if reference is None else reference.setdefault(part, {})
            clean, noise = self._denoiser.predict(
                latents.index_select(0, rows), level, [conditions[view] for view in views], guidance, own
            )
            if step == self.first_step:  # a later NaN shows when the views are decoded
                finite(clean)
            cleans.index_add_(0, rows, shares * clean)
            noises.index_add_(0, rows, shares * noise)
            passes = (sum(view in each for _, each in self._groups) for view in views)
            self.context.reporter.advance(sum(share / count for count in passes))

        batches = []
        for part, conditions in self._groups:
            shown = [view for view in conditions if first <= view < first + len(latents)]
            for views in (tuple(shown[start : start + size]) for start in range(0, len(shown), size)):
                batches.append(partial(add, part, conditions, views))
        in_lockstep(batches)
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

    def decoded(self, latents: Tensor, vae: Autoencoder) -> Tensor:
        """(views, 3, size, size), in linear light."""
        return finite(self.by_picture(lambda some: to_linear(vae.decode(some)), latents))

    def by_picture(self, work: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        """For one picture's views at a time, between which the job can be cancelled."""
        results = []
        for some in batch.split(round(1 / self.views[0].share)):
            self.context.reporter.check_cancelled()
            results.append(work(some))
        return torch.cat(results)

    def projected(self, images: Tensor) -> list[ProjectedView]:
        return list(map(ProjectedView, self.views, images, self._confidences))

    def finished(self, latents: Tensor) -> list[ProjectedView]:
        """The decoded views, with the init images wherever their strength is 0."""
        latents = latents if self._free_steps is None else latents.where(self._free_steps > 0, self.known)
        images = self.decoded(latents, self._denoiser)
        if parts := self.context.parts:
            for view, image in zip(self.views, images, strict=True):
                image.copy_(parts.unmixed(view, image, self._denoiser.vae_scale_factor))
        return self.projected(images)

    def show(self, clean: Tensor, beneath: Sequence[ProjectedView] = ()) -> None:
        self.context.show(lambda: [*beneath, *self.projected(to_linear(self._denoiser.decode_preview(clean)))])

    def _index(self, views: tuple[int, ...]) -> Tensor:
        """Kept for the later steps, since copying it would wait for a GPU."""
        if views not in self._indices:
            self._indices[views] = torch.tensor(views, device=self.noise.device)
        return self._indices[views]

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
    def _confidences(self) -> list[Tensor]:
        return [*map(self.context.confidence, self.views)]

    @cached_property
    def near_surface(self) -> Tensor:
        masks = torch.stack([view.mask for view in self.views])[:, None].float()
        return dilated(avg_pool2d(masks, self._denoiser.vae_scale_factor)) > 0

    @cached_property
    def _grey(self) -> Tensor:
        return self._denoiser.encode_solid_colour(self.views[0].size, BACKGROUND).to(self.noise.device)
