"""The paint on a surface so far, independent of any UV layout. All colours are linear."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.visibility import Visibility
from gesso_backend.texturing.blending import Blend, ProjectedView
from gesso_backend.texturing.nearest_fill import NearestFill

SHARP = 24  # the power of the view weight at which the best view leads, with seams a few degrees wide
_SOFT = 2
_TONE_CELLS = 16  # across a view; anything finer than a cell or two is detail
_TONE_SAMPLES = 256  # across a view
_SAMPLES = 40_000
_LENDING = 0.3  # of the best view weight in a part


class BlendedViews:
    def __init__(
        self,
        surface: DeviceMesh,
        projections: Sequence[ProjectedView] = (),
        fill_from: Points | None = None,
        beneath: Callable[[Points], Tensor] | None = None,
    ) -> None:
        """An unseen point shows what is `beneath`, or else the paint at the nearest of `fill_from`, by default all."""
        self.surface, self.projections, self.fill_from, self._beneath = surface, list(projections), fill_from, beneath

    def add(self, projections: Sequence[ProjectedView]) -> None:
        self.projections += projections
        self.release()

    def release(self) -> None:
        """Frees the copy of all the views that blending takes, until it is next needed."""
        for stale in ("blend", "_painted"):
            vars(self).pop(stale, None)

    @cached_property
    def blend(self) -> Blend:
        return Blend(self.projections, SHARP)

    def colours(self, points: Points) -> tuple[Tensor, Tensor]:
        """Colours (points, channels) and the best view weight, which is 0 where no view saw the point."""
        if self._beneath and not self.projections:
            return self._beneath(points), points.positions.new_zeros(len(points))
        colours, view_weight = self.blend.at(points)
        if len(unseen := (view_weight == 0).nonzero()[:, 0]):
            colours[unseen] = (self._beneath or self._painted.fill)(points[unseen])
        return colours, view_weight

    @cached_property
    def _painted(self) -> NearestFill:
        samples = self.fill_from or self.surface.sample_every_part(_SAMPLES)
        colours, view_weight = self.blend.at(samples)
        if not view_weight.any():  # the views so far are edge-on to a plane, or too wide to catch anything
            colours, view_weight = colours + 0.2, view_weight + 1
        # What borders on the unseen was itself barely seen, so only what is better seen lends its paint.
        parts = self.surface.parts
        own = torch.zeros_like(samples.triangles) if parts is None else parts[samples.triangles]
        best = view_weight.new_zeros(int(own.max()) + 1).scatter_reduce_(0, own.long(), view_weight, "amax")
        seen = (view_weight > _LENDING * best[own]).nonzero()[:, 0]
        return NearestFill(samples[seen], colours[seen], self.surface.parts)


def match_tones(projections: Sequence[ProjectedView]) -> list[ProjectedView]:
    """Give every view the broad tones of all the views' mean, so that a sharp blend of them shows no seams.

    The bake then has its low frequencies from every view and its high frequencies from the best.
    """
    blend, matched = Blend(projections, _SOFT, Visibility.bilinear), list[ProjectedView]()
    for size, alike in itertools.groupby(projections, lambda each: each.view.size):
        own, stride = list(alike), max(size // _TONE_SAMPLES, 1)
        some = slice(stride // 2, None, stride)
        samples = torch.stack([each.image[:, some, some] for each in own])
        changes = blend.reproject([each.view for each in own], samples) - samples
        for each, change in zip(own, changes, strict=True):
            tones = _broad_tones(change, each.view.raster.triangles[some, some] >= 0, _TONE_CELLS, size)
            matched.append(replace(each, image=each.image + tones))
    return matched


def with_tones_of(other: Tensor, image: Tensor, mask: Tensor, cells: int = _TONE_CELLS) -> Tensor:
    """The image's detail, with the other's broad tones. Both are (channels, size, size), and count only in the mask."""
    return image + _broad_tones(other - image, mask, cells, image.shape[-1])


def _broad_tones(image: Tensor, mask: Tensor, cells: int, size: int) -> Tensor:
    """(channels, size, size), from what lies in the mask."""
    sums = torch.cat([image * mask, mask[None]])[None]
    coarse = avg_pool2d(avg_pool2d(sums, max(image.shape[-1] // (2 * cells), 1)), 3, 1, 1)
    sums = interpolate(coarse, size, mode="bilinear")[0]
    return sums[:-1] / sums[-1:].clamp_min(1e-6)
