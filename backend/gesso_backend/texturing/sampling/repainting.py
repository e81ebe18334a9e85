"""Painting views over what is already there: the sequential method's step, and the refinement pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.drawing import Pixels, rasterise_views, render
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import dilated
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import WELL_SEEN, box_blurred, facing_weight, resolution
from gesso_backend.texturing.sampling.context import BACKGROUND, InitImages, SamplingContext
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import denoise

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
# What earlier views glimpsed through a gap has the colours of its rim in it, which a low strength would keep.
INPAINTING = TrimapStrengths(generate=1.0, update=0.8, update_below=WELL_SEEN)


def refinement_after(whole_view: View) -> TrimapStrengths:
    """Things scattered far apart are specks in a view of the whole, so there the close-ups do the painting."""
    return REFINEMENT if resolution(whole_view) > WELL_SEEN else INPAINTING


def repaint(context: SamplingContext, blended: BlendedViews, views: Sequence[View], trimap: TrimapStrengths) -> None:
    """Paint views of one size together, and add them to `blended`."""
    rasterise_views(views, context.reporter.check_cancelled)
    confidences = torch.stack([*map(context.confidence, views)])
    init_images, is_fresh = _init_images(context, blended, views, confidences, trimap), trimap.generate == 1
    blended.release()
    sampler = MultiViewSampler(context, views, init_images)
    # Paint that is merely refined starts out alike in every view, and a preview would only blur it.
    painted = denoise(sampler, is_fresh and len(views) > 1, preview_over=blended.projections if is_fresh else None)
    repainted = feathered(init_images.strengths.sign(), context.denoiser.vae_scale_factor)
    confidences *= _KEPT_CONFIDENCE + (1 - _KEPT_CONFIDENCE) * repainted
    blended.add([replace(each, confidence=own) for each, own in zip(painted, confidences, strict=True)])
    context.show(lambda: blended.projections)


def feathered(mask: Tensor, reach: int) -> Tensor:
    """(..., 1, size, size), fading outwards over so many pixels."""
    return box_blurred(dilated(mask), reach).maximum(mask)


def _init_images(
    context: SamplingContext, blended: BlendedViews, views: Sequence[View], confidences: Tensor, trimap: TrimapStrengths
) -> InitImages:
    """The paint so far, as these views see it. An init texture limits where and how far it may change."""
    init, steps = context.init, context.settings.steps

    def values(pixels: Pixels) -> Tensor:
        """sRGB, and the strength."""
        points = pixels.points
        old = init.values(points, init.work(steps) / steps) if init else points.positions.new_ones(len(points), 4)
        image, most = old[:, :3] if init else old[:, :3] * BACKGROUND, old[:, 3]
        if not blended.projections:
            return torch.cat([image, most.clamp_max(trimap.generate)[:, None]], 1)
        colours, view_weight = blended.colours(points)
        own_weight = facing_weight(pixels.facing()) * confidences.view(-1).index_select(0, pixels.index)
        update = (view_weight < trimap.update_below) & (own_weight > view_weight + _WORTH_UPDATING)
        strength = torch.where(view_weight == 0, trimap.generate, trimap.update * update)
        return torch.cat([to_srgb(colours).where(most[:, None] > 0, image), strength.minimum(most)[:, None]], 1)

    background = confidences.new_tensor([BACKGROUND] * 3 + [0])[:, None, None].expand(
        len(views), 4, *views[0].mask.shape
    )
    images, strengths = render(views, values, background).split(3, 1)
    return InitImages(images, strengths, min(trimap.work(steps), init.work(steps) if init else steps))
