"""Combining what several views show of the same points. Syncing and baking are both this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import gather_columns, sample_image
from gesso_backend.rendering.drawing import Pixels, render
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import ViewSheet, Visibility, dilated

WELL_SEEN = 0.5  # the view weight at which a point needs no further view

_BACK_FACE = 0.8  # so that an open surface takes its front's paint, while flipped normals still get some
_OUTLINE_CONFIDENCE = 0.5
_LEAST_VIEW_WEIGHT = 0.05  # raised to the highest power in use, this still fits float32
_NEGLIGIBLE = 1 / 512  # of the leading view's part in a blend

Reader = Callable[[Visibility, Tensor], Tensor]


def useful_width(surface: DeviceMesh) -> float:
    """The widest frame that does not waste its pixels on the gaps between thin or scattered parts."""
    return 2 * surface.area**0.5


def resolution(view: View) -> Tensor | float:
    """Up to 1, by how fine its pixels are. It is (size, size) in perspective, and otherwise one number."""
    full_width = view.full_width or useful_width(view.surface)
    if not view.camera.eye:
        return min(full_width / view.camera.width, 1.0)
    return (full_width / view.camera.widths(view.raster.depth, view.size)).clamp_max(1)


def facing_weight(facing: Tensor) -> Tensor:
    """From cosines to how squarely a view faces each point, up to 1."""
    return facing.maximum(-_BACK_FACE * facing)


def best_facing(views: Sequence[View], points: Points) -> Tensor:
    """(points,), the cosine to the view that faces each most squarely: negative from behind, and 0 if none sees it."""
    front, back = points.positions.new_zeros(2, len(points))
    for _, index, facing in ViewSheet(views).facings(points) if views else ():
        front.scatter_reduce_(0, index, facing, "amax")
        back.scatter_reduce_(0, index, facing, "amin")
    return front.where(front >= -_BACK_FACE * back, back)


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """A smooth step, from 0 at the start to 1 at the end."""
    share = ((values - start) / (end - start)).clamp(0, 1)
    return share * share * (3 - 2 * share)


def box_blurred(images: Tensor, reach: int) -> Tensor:
    """(..., channels, size, size), with zeros beyond the edges."""
    across = avg_pool2d(images, (1, 2 * reach + 1), 1, (0, reach))
    return avg_pool2d(across, (2 * reach + 1, 1), 1, (reach, 0))


@dataclass(frozen=True)
class ProjectedView:
    """A picture, or its latents, projected onto the surface from a view."""

    view: View
    image: Tensor  # (channels, height, width), in whatever space is being blended
    confidence: Tensor  # (1, size, size), up to 1

    @classmethod
    def of(cls, view: View, image: Tensor) -> Self:
        return cls(view, image, confidence_of(view))


def confidence_of(view: View) -> Tensor:
    """(1, size, size), up to 1."""
    return resolution(view) * (_OUTLINE_CONFIDENCE + (1 - _OUTLINE_CONFIDENCE) * view.off_outlines[None])


def nearest(visibility: Visibility, image: Tensor) -> Tensor:
    """For latents, which decode badly once interpolated."""
    return sample_image(image, visibility.grid, "nearest")


class Blend:
    """The views' mean at any point, weighted by a power of their view weights."""

    def __init__(self, projections: Sequence[ProjectedView], power: float, read: Reader = Visibility.bicubic) -> None:
        self._sheet, self._power, self._read = ViewSheet([each.view for each in projections]), power, read
        self.images = self._sheet.lay_out([each.image for each in projections])
        self._confidence = self._sheet.lay_out([each.confidence for each in projections])
        self._most_confidence = dilated(self._confidence).view(-1)

    def at(self, points: Points) -> tuple[Tensor, Tensor]:
        """(points, channels), and the best view weight. Both are 0 where no view sees the point."""
        sums = points.positions.new_zeros(len(self.images) + 1, len(points))  # and last, of the weights
        best = torch.zeros_like(sums[0])
        for index, visibility, weights in self.pairs(points, best):
            values = self._read(visibility, self.images).T * weights
            for total, own in zip(sums, [*values, weights], strict=True):
                total.index_add_(0, index, own)
        return (sums[:-1] / sums[-1].clamp_min(torch.finfo(torch.float32).tiny)).T, best

    def pairs(self, points: Points, best: Tensor) -> Iterator[tuple[Tensor, Visibility, Tensor]]:
        """In batches, the views that count at each point: its index, where they see it, and their weights in the mean.

        `best` starts at 0, and is raised to each point's best view weight. The view that could have the highest is
        examined first. Few of the others can then matter, and only those are examined.
        """
        for start, found in self._sheet.candidates(points):
            facing = self._sheet.cameras.facing(found.points.positions.T, found.points.normals.T)
            bounds = self._most_confidence.index_select(0, found.pixels.view(-1)).view_as(facing)
            bounds.mul_(facing.clamp_min_(facing * -_BACK_FACE)).clamp_min_(_LEAST_VIEW_WEIGHT).mul_(found.possible)
            own = best[start : start + len(found.points)]
            leads = bounds >= bounds.amax(0).clamp_min_(_LEAST_VIEW_WEIGHT)
            for is_first in (True, False):
                chosen = leads if is_first else (bounds > own * _NEGLIGIBLE ** (1 / self._power)).logical_and_(~leads)
                visibility = self._sheet.examine(found, chosen)
                view_weight, is_seen = self._view_weight(visibility), visibility.facing != 0
                own.scatter_reduce_(0, visibility.index, view_weight * is_seen, "amax")
                yield visibility.index + start, visibility, view_weight.log_().mul_(self._power).exp_().mul_(is_seen)

    def reproject(self, views: Sequence[View], images: Tensor) -> Tensor:
        """Those views' images, (views, channels, side, side), with the blend wherever it covers their surface."""
        own = images.transpose(0, 1).flatten(1)

        def values(pixels: Pixels) -> Tensor:
            blended, view_weight = self.at(pixels.points)
            return blended.where(view_weight[:, None] > 0, gather_columns(own, pixels.index).T)

        return render(views, values, images)

    def _view_weight(self, visibility: Visibility) -> Tensor:
        confidence = visibility.bilinear(self._confidence)[:, 0] * (0.7 + 0.3 * visibility.support)
        return (facing_weight(visibility.facing) * confidence).clamp_min_(_LEAST_VIEW_WEIGHT)
