"""Which views see which points. Any number of views answer together, so a GPU gets few and large pieces of work."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.indexing import gather_columns, sample_image
from gesso_backend.rendering.camera import CameraBatch
from gesso_backend.rendering.drawing import FACING_LEEWAY, masks_of, rasterise_views

if TYPE_CHECKING:
    from gesso_backend.rendering.view import View

MIN_FACING = 0.1  # the cosine below which a view says nothing about a point
CLIFF = 8.0  # a step in depth between neighbours, in pixels, that marks an outline

_CURVATURE = 0.2  # how far, in pixels, a surface may bend from a pixel's plane before the next pixel
_ROUNDING = 2e-6  # of float32, in a distance from a plane
_MOST_PAIRS, _MOST_POINTS = 2**23, 2**18  # in a batch, of a view and a point
_SURVEY_PIXELS = 2**23


@dataclass(frozen=True)
class Visibility:
    """Pairs of a view and a point. Images are those of a `ViewSheet`, which for one view are its own."""

    views: Tensor  # (pairs,), into the views
    index: Tensor  # (pairs,), into the points
    grid: Tensor  # (pairs, 2), x and y in -1..1 across the sheet
    facing: Tensor  # (pairs,), the cosine to the camera: negative for the back of a face, and 0 if it is not seen
    support: Tensor  # (pairs,), the share of the pixels around the point that show its surface
    taps: Tensor  # (4, pairs), the flat indices of the pixels around it
    tap_weights: Tensor  # (4, pairs), bilinear, but 0 for pixels that show another surface

    def seen(self) -> "Visibility":
        """Only the pairs in which the view sees the point."""
        kept = self.facing.nonzero()[:, 0]
        views, index, facing, support = (
            each.index_select(0, kept) for each in (self.views, self.index, self.facing, self.support)
        )
        grid, taps, weights = (gather_columns(each, kept) for each in (self.grid.T, self.taps, self.tap_weights))
        return Visibility(views, index, grid.T, facing, support, taps, weights)

    def bilinear(self, image: Tensor) -> Tensor:
        """(pairs, channels) from (channels, height, width), never mixing across an outline."""
        return (gather_columns(image.flatten(1), self.taps) * self.tap_weights).sum(1).T

    def bicubic(self, image: Tensor) -> Tensor:
        """Sharper than `bilinear`. It stays within the colours of the taps, so it neither rings nor leaks."""
        taps = gather_columns(image.flatten(1), self.taps)
        cubic = sample_image(image, self.grid, "bicubic").T.clamp(taps.amin(1), taps.amax(1))
        whole = (self.tap_weights.amin(0) > 0) & (self.support > 0.9)
        return taps.mul_(self.tap_weights).sum(1).lerp_(cubic, whole.to(cubic.dtype)).T


@dataclass(frozen=True)
class Candidates:
    """Where points fall in each view, from one look-up that rejects most of the hidden ones."""

    points: Points
    projected: Tensor  # (3, views, points), as a `Camera` projects
    pixels: Tensor  # (views, points), flat, in the sheet
    possible: Tensor  # (views, points), false for those that are sure to be unseen


class ViewSheet:
    """Views of one surface, with their rasters laid out in rows as one image."""

    def __init__(self, views: Sequence["View"], check_cancelled: Callable[[], None] = lambda: None) -> None:
        rasterise_views(views, check_cancelled)
        self._surface, sizes = views[0].surface, [view.size for view in views]
        self.cameras = CameraBatch([view.camera for view in views], sizes, device := self._surface.device)
        self._width, self._rows = max(sizes), list[list[int]]()
        for size, alike in itertools.groupby(range(len(views)), sizes.__getitem__):
            numbers, across = list(alike), self._width // size
            self._rows += [numbers[start : start + across] for start in range(0, len(numbers), across)]
        frames, self._height = [], 0
        for row in self._rows:
            for column, view in enumerate(views[number] for number in row):
                least = [view.size * (1 - share) / 2 for share in view.camera.crop]
                most = [view.size - max(each, 1e-3) for each in least]
                frames.append([column * view.size, self._height, view.size, *least, *most])
            self._height += sizes[row[0]]
        # Each is (axes, views), in pixels: a view's corner in the sheet, its size, and the part that takes paint.
        self._corners, self._sizes, self._least, self._most = (
            torch.tensor(frames, dtype=torch.float32, device=device).T.contiguous().split([2, 1, 2, 2])
        )
        self._offsets = self._corners[0].int().add(self._corners[1].int(), alpha=self._width)[:, None]
        self._triangles = self.lay_out([view.raster.triangles for view in views])
        self._depth = self.lay_out([view.raster.depth for view in views])
        self._farthest = dilated(self._depth.where(self._triangles >= 0, -torch.inf)).add_(1)
        self._masks = [masks_of([getattr(view, name) for view in views]) for name in ("shown", "targets")]

    def __len__(self) -> int:
        return len(self._offsets)

    def lay_out(self, images: Sequence[Tensor]) -> Tensor:
        """(..., height, width) from one for each view, (..., size, size). They may all be smaller by one factor."""
        if len(images) == 1:
            return images[0].contiguous()
        width = max(image.shape[-1] for image in images)
        rows = [torch.cat([images[each] for each in row], -1) if row[1:] else images[row[0]] for row in self._rows]
        return torch.cat([pad(row, (0, gap)) if (gap := width - row.shape[-1]) else row for row in rows], -2)

    def candidates(self, points: Points) -> Iterator[tuple[int, Candidates]]:
        """For one batch of the points after another, each with the index of its first."""
        count = min(_MOST_PAIRS // len(self), _MOST_POINTS)
        for start in range(0, len(points), count):
            yield start, self._candidates(points[start : start + count])

    def project_visible(self, points: Points) -> Visibility:
        """The pairs in which a view sees a point, all at once."""
        found = self._candidates(points)
        return self.examine(found, found.possible).seen()

    def facings(self, points: Points) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """In batches, for pairs that include all that are seen: their views, their points and their `facing`."""
        for start, found in self.candidates(points):
            visibility = self.examine(found, found.possible)
            yield visibility.views, visibility.index + start, visibility.facing

    def examine(self, found: Candidates, chosen: Tensor) -> Visibility:
        """The `chosen` pairs, (views, points), whether they turn out to be seen or not."""
        views, index = chosen.nonzero().T.contiguous()
        projected = gather_columns(found.projected.flatten(1), index.add(views, alpha=len(found.points)))
        x, y, z = positions = gather_columns(found.points.positions.T, index)
        corners, sizes = gather_columns(self._corners, views), gather_columns(self._sizes, views)

        # A pixel shows a point's surface if the point lies in the plane of its triangle. Depth alone could not tell a
        # slope from a layer just beneath, as under a label.
        taps, weights = _bilinear_taps(projected[:2], corners, sizes, self._width)
        shown = gather_columns(self._triangles.view(1, -1), taps)[0]
        depths = gather_columns(self._depth.view(1, -1), taps)[0]
        planes = gather_columns(self._surface.planes.T, shown.clamp_min_(0).long())  # (4, 4 taps, pairs)
        off_plane = planes[3].addcmul_(planes[0], x).addcmul_(planes[1], y).addcmul_(planes[2], z).abs_()
        off_plane *= 1 / (_CURVATURE * self._pixel_widths(views, projected[2])).clamp_min_(_ROUNDING)
        doubt = off_plane.maximum(depths.sub_(projected[2]).abs_().div_(CLIFF))
        weights = weights.mul_(doubt.lt_(1)).div_(off_plane.square_().mul_(16).add_(1))
        support = weights.sum(0)
        weights /= support.clamp_min(1e-9)

        towards = self.cameras.towards(positions, views)
        square_on = planes[0].mul_(towards[0]).addcmul_(planes[1], towards[1]).addcmul_(planes[2], towards[2])
        most = FACING_LEEWAY * square_on.abs_().mul_(weights).sum(0)
        facing = gather_columns(found.points.normals.T, index).mul_(towards).sum(0).clamp_(-most, most)
        is_seen = (support > 0.05) & (facing.abs() > MIN_FACING)
        for mask in self._masks:
            if mask is not None:
                triangles = found.points.triangles.index_select(0, index)
                is_seen &= mask.view(-1).index_select(0, views * mask.shape[1] + triangles)
        grid = corners.add_(projected[:2])
        grid[0] *= 2 / self._width
        grid[1] *= 2 / self._height
        return Visibility(views, index, grid.sub_(1).T, facing.mul_(is_seen), support, taps, weights)

    def _candidates(self, points: Points) -> Candidates:
        projected = self.cameras.project(points.positions.T)
        framed = projected[:2].clamp(self._least[..., None], self._most[..., None])
        in_columns, in_rows = framed == projected[:2]
        columns, rows = framed.int()
        pixels = columns.add_(rows, alpha=self._width).add_(self._offsets)
        near_enough = projected[2] < self._farthest.view(-1).index_select(0, pixels.view(-1)).view_as(pixels)
        return Candidates(points, projected, pixels, near_enough.logical_and_(in_columns).logical_and_(in_rows))

    def _pixel_widths(self, views: Tensor, depths: Tensor) -> Tensor:
        widths = (1 / self.cameras.scales[:, 0]).index_select(0, views)
        if self.cameras.is_perspective is None:
            return widths
        return (widths * (depths * widths).exp()).where(self.cameras.is_perspective[views, 0], widths)


def facings(views: Sequence["View"], points: Points, check_cancelled: Callable[[], None] = lambda: None) -> Tensor:
    """(views, points), the cosine to each view: negative from behind, and 0 where it does not see the point."""
    found = points.positions.new_zeros(len(views), len(points))
    count = max(_SURVEY_PIXELS // max((view.size for view in views), default=1) ** 2, 1)
    for first in range(0, len(views), count):
        for own, index, facing in ViewSheet(views[first : first + count], check_cancelled).facings(points):
            found[first:].view(-1).scatter_(0, index.add_(own, alpha=len(points)), facing)
    return found


def dilated(image: Tensor) -> Tensor:
    """(..., height, width): each pixel's greatest value among its neighbours. Pooling takes a processor far longer."""
    for axis in (-2, -1):
        length, result = image.shape[axis] - 1, image.clone()
        result.narrow(axis, 1, length).clamp_min_(image.narrow(axis, 0, length))
        result.narrow(axis, 0, length).clamp_min_(image.narrow(axis, 1, length))
        image = result
    return image


def _bilinear_taps(xy: Tensor, corners: Tensor, sizes: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """Flat indices in the sheet and weights, both (4, n), for places (2, n) in views with those corners and sizes."""
    xy = (xy - 0.5).clamp_min_(0).clamp_max_(sizes - 1)
    first = xy.floor().clamp_max_(sizes - 2)
    (x, y), (columns, rows) = xy.sub_(first), first.add_(corners).long()
    steps = torch.arange(2, device=xy.device)
    taps = columns.add_(rows, alpha=width) + (width * steps[:, None] + steps).view(4, 1)
    return taps, (torch.stack([1 - y, y])[:, None] * torch.stack([1 - x, x])).flatten(0, 1)
