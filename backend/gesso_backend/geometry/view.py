"""What one camera sees of a surface, and which points it can see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from gesso_backend.geometry.camera import Camera
from gesso_backend.geometry.raster import barycentrics, pixel_centres, rasterise
from gesso_backend.geometry.surface import Points, Surface

MIN_FACING = 0.1  # the cosine below which a view says nothing about a point
_CLIFF = 8.0  # a step in depth between neighbours, in pixels, that marks an outline
_CURVATURE = 0.2  # how far, in pixels, a surface may bend from a pixel's plane before the next pixel
_FARTHEST_GREY = 0.2  # in the depth map, so that the far side still differs from the background


@dataclass(frozen=True)
class Sighting:
    """Where a view sees some of the points it was asked about."""

    index: Tensor  # (seen,), into those points
    grid: Tensor  # (seen, 2), x and y in -1..1 across the frame
    facing: Tensor  # (seen,), the cosine to the camera, negative for the back of a face
    support: Tensor  # (seen,), the share of the pixels around it that show its surface
    taps: Tensor  # (seen, 4), the flat indices of the pixels around each
    tap_weights: Tensor  # (seen, 4), bilinear, but 0 for pixels that show another surface

    def bilinear(self, image: Tensor) -> Tensor:
        """(seen, channels) from (channels, size, size), never mixing across an outline."""
        return (image.flatten(1)[:, self.taps] * self.tap_weights).sum(2).T

    def bicubic(self, image: Tensor) -> Tensor:
        """Sharper than `bilinear`. It stays within the colours of the taps, so it neither rings nor leaks."""
        taps = image.flatten(1)[:, self.taps]
        cubic = self.sample(image, "bicubic").clamp(taps.amin(2).T, taps.amax(2).T)
        whole = (self.tap_weights > 0).all(1) & (self.support > 0.9)
        return cubic.where(whole[:, None], (taps * self.tap_weights).sum(2).T)

    def sample(self, image: Tensor, mode: str) -> Tensor:
        """(seen, channels) from (channels, any, any), by one of `grid_sample`'s modes."""
        # Metal lacks border padding.
        return grid_sample(image[None], self.grid[None, None], mode, "reflection", align_corners=False)[0, :, 0].T


class View:
    """A surface rasterised from a camera. Row 0 of its images is the top."""

    def __init__(
        self, surface: Surface, camera: Camera, size: int, solid: Callable[[Points], Tensor] | None = None
    ) -> None:
        """Points that are not `solid` are cut out."""
        self.surface, self.camera, self.size = surface, camera, size
        test = (lambda triangles, pixels: solid(self._points_at(triangles, pixels))) if solid else None
        self.raster = rasterise(camera.project(surface.positions, size), surface.triangles, size, test)

    @property
    def mask(self) -> Tensor:
        return self.raster.triangles >= 0

    def points(self, stride: int = 1) -> tuple[Tensor, Points]:
        """For a grid of cells `stride` pixels wide: which have the surface at their centre, and the points there."""
        centres = slice(stride // 2, None, stride)
        mask = self.mask[centres, centres]
        pixels = torch.arange(self.size**2, device=mask.device).view(self.size, -1)[centres, centres][mask]
        return mask, self._points_at(self.raster.triangles.view(-1)[pixels], pixels)

    def _points_at(self, triangles: Tensor, pixels: Tensor) -> Points:
        corners = self.surface.positions[self.surface.triangles[triangles]]
        projected = self.camera.project(corners.view(-1, 3), self.size).view(-1, 3, 3)
        return self.surface.points(triangles, barycentrics(projected[..., :2], pixel_centres(pixels, self.size)))

    def depth_map(self) -> Tensor:
        """(size, size) as depth ControlNets take it: near is 1 and the background 0."""
        mask, depth = self.mask, self.raster.depth
        near, far = depth.min(), depth.where(mask, -torch.inf).max()
        # Without a least range, rounding on a flat wall would be stretched into relief.
        distance = (depth - near) / (far - near).clamp_min(self.size / 8)
        return (1 - (1 - _FARTHEST_GREY) * distance).where(mask, 0)

    @cached_property
    def interior(self) -> Tensor:
        """(size, size), 0 on outlines and the frame's edge, where a model mixes surfaces, and rising to 1 inside."""
        depth = pad(self.raster.depth, (1, 1, 1, 1), value=torch.inf)
        across, down = depth[1:-1].diff(dim=1).abs() < _CLIFF, depth[:, 1:-1].diff(dim=0).abs() < _CLIFF
        inside = across[:, :-1] & across[:, 1:] & down[:-1] & down[1:]
        reach = max(self.size // 64, 2)
        total = torch.zeros_like(self.raster.depth)
        for _ in range(reach):
            total += inside
            inside = inside & inside.roll(1, 0) & inside.roll(-1, 0) & inside.roll(1, 1) & inside.roll(-1, 1)
        return total / reach

    def sight(self, points: Points) -> Sighting:
        projected = self.camera.project(points.positions, self.size)
        # One look-up rejects most hidden points before the four that decide.
        cells = projected[:, :2].clamp(0, self.size - 1).long()
        in_frame = ((projected[:, :2] - self.size / 2).abs() < self.size / 2).all(1)
        near_enough = projected[:, 2] - 1 < self._farthest_around[cells[:, 1], cells[:, 0]]
        index = (in_frame & near_enough).nonzero()[:, 0]
        projected, points = projected[index], points[index]

        # A pixel shows a point's surface if the point lies in the plane of its triangle. Depth alone could not tell a
        # slope from a layer just beneath, as under a label.
        taps, weights = _bilinear_taps(projected[:, :2], self.size)
        planes = self.surface.planes[self.raster.triangles.view(-1)[taps]]  # (points, 4 taps, 4)
        off_plane = (
            (planes * pad(points.positions, (0, 1), value=1)[:, None]).sum(2).abs() * self.size / self.camera.width
        )
        off_depth = (self.raster.depth.view(-1)[taps] - projected[:, 2:]).abs()
        weights = weights * ((off_plane < _CURVATURE) & (off_depth < _CLIFF))
        weights = weights / (1 + (4 * off_plane / _CURVATURE) ** 2)
        support = weights.sum(1)
        weights = weights / support[:, None].clamp_min(1e-9)

        # Smooth normals keep a low-poly mesh's facets out of the blend, but may not overrule a face that is edge-on.
        toward = -self.camera.axes(projected.device)[2]
        most = 1.25 * ((planes[..., :3] @ toward).abs() * weights).sum(1)
        facing = (points.normals @ toward).clamp(-most, most)
        seen = ((support > 0.05) & (facing.abs() > MIN_FACING)).nonzero()[:, 0]
        grid = projected[seen, :2] * (2 / self.size) - 1
        return Sighting(index[seen], grid, facing[seen], support[seen], taps[seen], weights[seen])

    @cached_property
    def _farthest_around(self) -> Tensor:
        depth = self.raster.depth.where(self.mask, -torch.inf)
        for axis in (0, 1):
            depth = depth.maximum(depth.roll(1, axis)).maximum(depth.roll(-1, axis))
        return depth


def _bilinear_taps(xy: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Flat pixel indices and weights, both (n, 4)."""
    xy = (xy - 0.5).clamp(0, size - 1)
    first = xy.floor().clamp_max(size - 2)
    x, y = (xy - first).unbind(1)
    column, row = first.long().unbind(1)
    taps = (row * size + column)[:, None] + row.new_tensor([0, 1, size, size + 1])
    return taps, torch.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], 1)
