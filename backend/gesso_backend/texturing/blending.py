"""Combining what several views show of the same points. Syncing and baking are both this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.rendering.view import View, Visibility

WELL_SEEN = 0.5  # the view weight at which a point needs no further view

_BACK_FACE = 0.8  # so that an open surface takes its front's paint, while flipped normals still get some
_OUTLINE_CONFIDENCE = 0.5
_LEAST_VIEW_WEIGHT = 0.05  # raised to the highest power in use, this still fits float32

Reader = Callable[[Visibility, Tensor], Tensor]


def useful_width(surface: DeviceMesh) -> float:
    """The widest frame that does not waste its pixels on the gaps between thin or scattered parts."""
    return 2 * float(surface.areas.sum()) ** 0.5


def resolution(view: View) -> Tensor:
    """Up to 1, by how fine its pixels are. It is (size, size) in perspective, and otherwise one number."""
    widths = view.camera.widths(view.raster.depth, view.size)
    return ((view.full_width or useful_width(view.surface)) / widths).clamp_max(1)


def facing_weight(visibility: Visibility) -> Tensor:
    """(seen,), how squarely the view faces each point, up to 1."""
    return visibility.facing.maximum(-_BACK_FACE * visibility.facing)


def best_facing(views: Sequence[View], points: Points) -> Tensor:
    """(points,), the cosine to the view that faces each most squarely: negative from behind, and 0 if none sees it."""
    best, weights = points.positions.new_zeros(2, len(points))
    for view in views:
        visibility = view.project_visible(points)
        index, own = visibility.index, facing_weight(visibility)
        best[index] = visibility.facing.where(own > weights[index], best[index])
        weights[index] = weights[index].maximum(own)
    return best


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """A smooth step, from 0 at the start to 1 at the end."""
    share = ((values - start) / (end - start)).clamp(0, 1)
    return share * share * (3 - 2 * share)


@dataclass(frozen=True)
class ProjectedView:
    """A picture, or its latents, projected onto the surface from a view."""

    view: View
    image: Tensor  # (channels, height, width), in whatever space is being blended
    confidence: Tensor  # (1, size, size), up to 1

    @classmethod
    def of(cls, view: View, image: Tensor) -> Self:
        confidence = resolution(view) * (_OUTLINE_CONFIDENCE + (1 - _OUTLINE_CONFIDENCE) * view.off_outlines[None])
        return cls(view, image, confidence)

    def view_weight(self, visibility: Visibility) -> Tensor:
        confidence = visibility.bilinear(self.confidence)[:, 0] * (0.7 + 0.3 * visibility.support)
        return (facing_weight(visibility) * confidence).clamp_min(_LEAST_VIEW_WEIGHT)


def nearest(visibility: Visibility, image: Tensor) -> Tensor:
    """For latents, which decode badly once interpolated."""
    return sample_image(image, visibility.grid, "nearest")


def blend(
    projections: Sequence[ProjectedView],
    points: Points,
    power: float,
    read: Reader = Visibility.bicubic,
    project_visible: Callable[[View, Points], Visibility] = View.project_visible,
) -> tuple[Tensor, Tensor]:
    """The views' mean at each point, (points, channels), weighted by a power of the view weights, and their best.

    Both are 0 where no view sees the point.
    """
    sums = points.positions.new_zeros(len(projections[0].image) + 1, len(points))  # and last, of the weights
    best = torch.zeros_like(sums[0])
    for projection in projections:
        if not len(index := (visibility := project_visible(projection.view, points)).index):
            continue
        view_weight = projection.view_weight(visibility)
        weights = (power * view_weight.log()).exp()
        for total, values in zip(sums, [*(read(visibility, projection.image).T * weights), weights], strict=True):
            total.index_add_(0, index, values)
        best.scatter_reduce_(0, index, view_weight, "amax")
    return (sums[:-1] / sums[-1].clamp_min(torch.finfo(torch.float32).tiny)).T, best


def reproject(
    projections: Sequence[ProjectedView], onto: ProjectedView, power: float, read: Reader = Visibility.bicubic
) -> Tensor:
    """The image of `onto`, with the views' blend wherever they see its surface."""
    mask, points = onto.view.points(stride=onto.view.size // onto.image.shape[-1])
    values, view_weight = blend(projections, points, power, read)
    image = onto.image.clone()
    image[:, mask] = values.T.where(view_weight > 0, image[:, mask])
    return image
