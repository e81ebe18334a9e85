"""Painting one view over what is already there: the sequential method's step, and the refinement pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d

from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import WELL_SEEN, ProjectedView, resolution
from gesso_backend.texturing.sampling.context import BACKGROUND, InitImages, SamplingContext
from gesso_backend.texturing.sampling.sampler import MultiViewSampler, add_noise

_WORTH_UPDATING = 0.1  # how much better than the paint a view must be
_KEPT_CONFIDENCE = 0.2  # a kept pixel has only been through the VAE again, so its original should win


@dataclass(frozen=True)
class TrimapStrengths:
    """Denoising strengths, from 0 (keep) to 1 (start from noise)."""

    generate: float  # where no view has painted
    update: float  # where this view is the better one
    update_below: float  # paint of this view weight or more is always kept

    def work(self, steps: int) -> int:
        return max(round(self.generate * steps), 1)


REFINEMENT = TrimapStrengths(generate=0.5, update=0.4, update_below=WELL_SEEN)
INPAINTING = TrimapStrengths(generate=1.0, update=0.4, update_below=WELL_SEEN)


def refinement_after(whole_view: View) -> TrimapStrengths:
    """Things scattered far apart are specks in a view of the whole, so there the close-ups do the painting."""
    return REFINEMENT if resolution(whole_view) > WELL_SEEN else replace(REFINEMENT, generate=1.0, update=0.8)


def repaint(context: SamplingContext, blended: BlendedViews, view: View, trimap: TrimapStrengths) -> None:
    """Paint the view, and add it to `blended`."""
    init_images = _init_images(context, blended, view, trimap)
    # A preview would only blur paint that is merely being refined.
    projection = inpaint(context, view, init_images, blended.projections if trimap.generate == 1 else None)
    repainted = feathered(init_images.strengths[0].sign(), context.denoiser.vae_scale_factor)
    confidence = projection.confidence * (_KEPT_CONFIDENCE + (1 - _KEPT_CONFIDENCE) * repainted)
    blended.add(replace(projection, confidence=confidence))
    context.show(lambda: blended.projections)


def inpaint(
    context: SamplingContext, view: View, init_images: InitImages, preview_over: Sequence[ProjectedView] | None = None
) -> ProjectedView:
    sampler = MultiViewSampler(context, [view], init_images)
    latents = sampler.start
    for step in sampler.steps():
        clean, noise = sampler.predict(sampler.constrained(latents, step), step)
        latents = add_noise(clean, noise, context.noise_schedule[step + 1])
        if preview_over is not None:
            sampler.show(clean, beneath=preview_over)
    return sampler.projections(sampler.kept(latents))[0]


def feathered(mask: Tensor, reach: int) -> Tensor:
    """(1, size, size), fading outwards over so many pixels."""
    across = avg_pool2d(max_pool2d(mask, 3, 1, 1), (1, 2 * reach + 1), 1, (0, reach))
    return avg_pool2d(across, (2 * reach + 1, 1), 1, (reach, 0)).maximum(mask)


def _init_images(context: SamplingContext, blended: BlendedViews, view: View, trimap: TrimapStrengths) -> InitImages:
    """The paint so far, as this view sees it. An init texture limits where and how far it may change."""
    mask, points = view.points()
    steps = trimap.work(context.settings.steps)
    if context.init:
        init_images = context.init.init_images([view], context.settings.steps)
        image, most, steps = init_images.images[0], init_images.strengths[0] * mask, min(steps, init_images.steps)
    else:
        image, most = torch.full((3, *mask.shape), BACKGROUND, device=mask.device), mask[None].float()
    strength = trimap.generate * mask[None]
    if blended.projections:
        colours, view_weight = blended.colours(points)
        visibility = view.project_visible(points)
        own_weight = torch.zeros_like(view_weight)
        own_weight[visibility.index] = ProjectedView.of(view, image).view_weight(visibility)
        update = (view_weight < trimap.update_below) & (own_weight > view_weight + _WORTH_UPDATING)
        image[:, mask] = to_srgb(colours).T.where(most[:, mask] > 0, image[:, mask])
        strength[:, mask] = torch.where(view_weight == 0, trimap.generate, trimap.update * update)
    return InitImages(image[None], strength.minimum(most)[None], steps)
