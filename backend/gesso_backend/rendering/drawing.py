"""Rasterising views of one surface, and finding the points in their pixels. Both take many views at once."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.indexing import gather_columns
from gesso_backend.rendering.camera import CameraBatch
from gesso_backend.rendering.raster import Raster, barycentrics, clip, pixel_centres, rasterise_layers

if TYPE_CHECKING:
    from gesso_backend.rendering.view import View

FACING_LEEWAY = 1.25  # smooth normals hide a low-poly mesh's facets, but may not overrule a face that is edge-on

_MOST_TRIANGLES, _MOST_PIXELS, _MOST_POINTS = 2**20, 2**23, 2**20  # in a batch of views


class _ViewBatch:
    """Views of one size and one kind of camera. Pixels and triangles are counted on from each view to the next."""

    def __init__(self, views: Sequence["View"]) -> None:
        self._views, self.surface, self.size = views, views[0].surface, views[0].size
        self.cameras = CameraBatch([view.camera for view in views], [self.size] * len(views), self.surface.device)
        self._vertices = self.cameras.homogeneous(self.surface.positions.T)  # (3, views, vertices)

    def raster(self) -> Raster:
        views, surface, cameras, count = self._views, self.surface, self.cameras, len(self.surface.triangles)
        layers = torch.arange(len(views), device=surface.device)[:, None]
        vertices = self._vertices.flatten(1).T
        triangles = (surface.triangles + len(surface.positions) * layers[..., None]).flatten(0, 1)
        origins = torch.arange(count, dtype=torch.int32, device=surface.device).repeat(len(views))
        layers = layers.expand(-1, count).flatten()
        if (shown := masks_of([view.shown for view in views])) is not None:
            triangles = triangles * shown.view(-1, 1)  # the others shrink to a point
        if any(math.isfinite(view.camera.near) for view in views):
            vertices, triangles, kept = clip(vertices, triangles, (self._vertices[2] - cameras.starts).flatten())
            origins, layers = origins.index_select(0, kept), layers.index_select(0, kept)
        if is_perspective := cameras.is_perspective is not None:
            # Only the reciprocal of the distance is linear across the picture.
            x, y, w = vertices.T
            vertices = (torch.stack([x, y, -torch.ones_like(w)]) / w.clamp_min(1e-9)).T

        def is_solid(drawn: Tensor, pixels: Tensor) -> Tensor:
            return self._is_solid(origins.index_select(0, drawn), pixels)

        raster = rasterise_layers(vertices, triangles, layers, len(views), self.size, surface.solid and is_solid)
        numbers, depth = raster.triangles, raster.depth
        numbers = pad(origins, (1, 0), value=-1).index_select(0, numbers.flatten().add_(1)).view_as(numbers)
        if not is_perspective and all(math.isinf(view.camera.clip_end) for view in views):
            return Raster(numbers, depth)
        distances = -1 / depth.clamp_max(-1e-9) if is_perspective else depth
        drawn = (numbers >= 0) & (distances <= cameras.ends[..., None])
        depth = cameras.scales[..., None] * distances.log() if is_perspective else depth
        return Raster(numbers.where(drawn, -1), depth.where(drawn, torch.inf))

    def weights_at(self, triangles: Tensor, layers: Tensor, centres: Tensor) -> Tensor:
        """Barycentric, (n, 3), at the centres of pixels, (2, n), each in its layer."""
        vertices = gather_columns(self.surface.triangles.T, triangles.long()) + len(self.surface.positions) * layers
        is_perspective = self.cameras.is_perspective is not None
        corners = gather_columns(self._vertices[: 2 + is_perspective].flatten(1), vertices)  # (axes, 3, n)
        # Sheared so that the pixel's ray is a point. That is right in perspective, and for corners behind the eye.
        sheared = corners[:2] - centres[:, None] * corners[2] if is_perspective else corners.sub_(centres[:, None])
        return barycentrics(sheared.permute(2, 1, 0), sheared.new_zeros(1, 2))

    def _is_solid(self, triangles: Tensor, pixels: Tensor) -> Tensor:
        assert self.surface.solid
        assert self.surface.holed is not None
        solid = ~self.surface.holed.index_select(0, triangles)
        if len(doubtful := (~solid).nonzero()[:, 0]):
            triangles, pixels = triangles.index_select(0, doubtful), pixels.index_select(0, doubtful)
            layers = pixels // self.size**2
            centres = pixel_centres(pixels - layers * self.size**2, self.size).T
            solid[doubtful] = self.surface.solid(triangles.long(), self.weights_at(triangles, layers, centres))
        return solid


@dataclass(frozen=True)
class Pixels:
    """Some of the pixels in which views of one size show the surface."""

    index: Tensor  # (points,), flat, into (all the views, side, side)
    points: Points
    _batch: _ViewBatch
    _layers: Tensor

    def facing(self) -> Tensor:
        """(points,), the cosine to the pixel's own camera, negative for the back of a face."""
        points, surface = self.points, self._batch.surface
        towards = self._batch.cameras.towards(points.positions.T, self._layers)
        most = FACING_LEEWAY * (gather_columns(surface.planes.T[:3], points.triangles.long()) * towards).sum(0).abs()
        return (points.normals.T * towards).sum(0).clamp(-most, most)


def rasterise_views(views: Sequence["View"], check_cancelled: Callable[[], None] = lambda: None) -> None:
    """Gives a raster to each of them that lacks one."""
    lacking = sorted((view for view in views if "raster" not in vars(view)), key=_kind)
    for batch in _batches(lacking, _MOST_PIXELS):
        check_cancelled()
        raster = _ViewBatch(batch).raster()
        for view, triangles, depth in zip(batch, raster.triangles, raster.depth, strict=True):
            view.raster = Raster(triangles, depth)


def pixels_of(views: Sequence["View"], stride: int = 1) -> Iterator[Pixels]:
    """For a grid of cells `stride` pixels wide, those that have the surface at their centre, in order."""
    rasterise_views(views)
    centres, done = slice(stride // 2, None, stride), 0
    for some in _batches(views, _MOST_POINTS * stride**2):
        batch = _ViewBatch(some)
        shown = torch.stack([view.raster.triangles for view in some])[:, centres, centres]
        layers, rows, columns = (shown >= 0).nonzero().T.contiguous()
        index = (layers * shown.shape[1] + rows) * shown.shape[2] + columns
        triangles = shown.flatten().index_select(0, index)
        weights = batch.weights_at(triangles, layers, torch.stack([columns, rows]) * stride + (stride // 2 + 0.5))
        yield Pixels(index + done, batch.surface.points(triangles, weights), batch, layers)
        done += shown.numel()


def render(views: Sequence["View"], values: Callable[[Pixels], Tensor], background: Tensor) -> Tensor:
    """(views, channels, side, side) as the `background` is, with values (points, channels) on the surface.

    The side is the views' size, or divides it.
    """
    images = background.transpose(0, 1).clone(memory_format=torch.contiguous_format)
    flat = images.view(len(images), -1)
    for pixels in pixels_of(views, views[0].size // images.shape[-1]):
        flat.scatter_(1, pixels.index.expand(len(flat), -1), values(pixels).T)
    return images.transpose(0, 1)


def masks_of(masks: Sequence[Tensor | None]) -> Tensor | None:
    """(masks, triangles), all true for those that are None, unless all of them are."""
    if (given := next((mask for mask in masks if mask is not None), None)) is None:
        return None
    every = torch.ones_like(given)
    return torch.stack([every if mask is None else mask for mask in masks])


def _kind(view: "View") -> tuple[int, bool]:
    return view.size, bool(view.camera.eye)


def _batches(views: Sequence["View"], pixels: int) -> Iterator[list["View"]]:
    for (size, _), alike in itertools.groupby(views, _kind):
        own = list(alike)
        count = max(min(pixels // size**2, _MOST_TRIANGLES // len(own[0].surface.triangles)), 1)
        yield from (own[start : start + count] for start in range(0, len(own), count))
