"""Combining what several views show of the same points. Syncing and baking are both this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from gesso_backend.geometry.device_mesh import Points, Surface
from gesso_backend.rendering.view import Sighting, View

_BACK_FACE = 0.8  # so that an open sheet takes its front's paint, while flipped normals still get some
_OUTLINE_TRUST = 0.5
_LEAST_QUALITY = 0.05  # raised to the highest power in use, this still fits float32

Reader = Callable[[Sighting, Tensor], Tensor]


def useful_width(surface: Surface) -> float:
    """The widest frame that does not waste its pixels on the gaps between thin or scattered parts."""
    return 2 * float(surface.areas.sum()) ** 0.5


def resolution(view: View) -> float:
    return min(useful_width(view.surface) / view.camera.width, 1.0)


def squareness(sighting: Sighting) -> Tensor:
    """(seen,), how squarely the view faces each point, up to 1."""
    return sighting.facing.maximum(-_BACK_FACE * sighting.facing)


@dataclass(frozen=True)
class Layer:
    """A picture, or its latents, projected onto the surface from a view."""

    view: View
    image: Tensor  # (channels, height, width), in whatever space is being blended
    trust: Tensor  # (1, size, size), up to 1

    @classmethod
    def of(cls, view: View, image: Tensor) -> Self:
        return cls(view, image, resolution(view) * (_OUTLINE_TRUST + (1 - _OUTLINE_TRUST) * view.interior[None]))

    def showing(self, image: Tensor) -> Self:
        return replace(self, image=image)

    def quality(self, sighting: Sighting) -> Tensor:
        trust = sighting.bilinear(self.trust)[:, 0] * (0.7 + 0.3 * sighting.support)
        return (squareness(sighting) * trust).clamp_min(_LEAST_QUALITY)


def nearest(sighting: Sighting, image: Tensor) -> Tensor:
    """For latents, which decode badly once interpolated."""
    return sighting.sample(image, "nearest")


def blend(
    layers: Sequence[Layer],
    points: Points,
    power: float,
    read: Reader = Sighting.bicubic,
    sight: Callable[[View, Points], Sighting] = View.sight,
) -> tuple[Tensor, Tensor]:
    """The layers' mean at each point, (points, channels), weighted by quality to a power, and the best quality.

    Both are 0 where no layer sees the point.
    """
    sums = points.positions.new_zeros(len(layers[0].image) + 1, len(points))  # and last, of the weights
    best = torch.zeros_like(sums[0])
    for layer in layers:
        if not len(index := (sighting := sight(layer.view, points)).index):
            continue
        quality = layer.quality(sighting)
        weights = (power * quality.log()).exp()
        for total, values in zip(sums, [*(read(sighting, layer.image).T * weights), weights], strict=True):
            total.index_add_(0, index, values)
        best.scatter_reduce_(0, index, quality, "amax")
    return (sums[:-1] / sums[-1].clamp_min(torch.finfo(torch.float32).tiny)).T, best


def reproject(layers: Sequence[Layer], onto: Layer, power: float, read: Reader = Sighting.bicubic) -> Tensor:
    """The image of `onto`, with the layers' blend wherever they see its surface."""
    mask, points = onto.view.points(stride=onto.view.size // onto.image.shape[-1])
    values, quality = blend(layers, points, power, read)
    image = onto.image.clone()
    image[:, mask] = values.T.where(quality > 0, image[:, mask])
    return image
