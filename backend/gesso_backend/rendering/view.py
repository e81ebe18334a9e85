"""What one camera sees of a surface, and which points it can see."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import gather_columns, sample_image
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.raster import barycentrics, pixel_centres, rasterise

MIN_FACING = 0.1  # the cosine below which a view says nothing about a point
_CLIFF = 8.0  # a step in depth between neighbours, in pixels, that marks an outline
_CURVATURE = 0.2  # how far, in pixels, a surface may bend from a pixel's plane before the next pixel
_FARTHEST_GREY = 0.2  # in the depth map, so that the far side still differs from the background


@dataclass(frozen=True)
class Visibility:
    """Where a view sees some of the points it was asked about."""

    index: Tensor  # (seen,), into those points
    grid: Tensor  # (seen, 2), x and y in -1..1 across the frame
    facing: Tensor  # (seen,), the cosine to the camera, negative for the back of a face
    support: Tensor  # (seen,), the share of the pixels around it that show its surface
    taps: Tensor  # (4, seen), the flat indices of the pixels around each
    tap_weights: Tensor  # (4, seen), bilinear, but 0 for pixels that show another surface

    def bilinear(self, image: Tensor) -> Tensor:
        """(seen, channels) from (channels, size, size), never mixing across an outline."""
        return (gather_columns(image.flatten(1), self.taps) * self.tap_weights).sum(1).T

    def bicubic(self, image: Tensor) -> Tensor:
        """Sharper than `bilinear`. It stays within the colours of the taps, so it neither rings nor leaks."""
        taps = gather_columns(image.flatten(1), self.taps)
        cubic = sample_image(image, self.grid, "bicubic").T.clamp(taps.amin(1), taps.amax(1))
        whole = (self.tap_weights.amin(0) > 0) & (self.support > 0.9)
        return cubic.where(whole, (taps * self.tap_weights).sum(1)).T


class View:
    """A surface rasterised from a camera. Row 0 of its images is the top."""

    def __init__(self, surface: DeviceMesh, camera: Camera, size: int) -> None:
        self.surface, self.camera, self.size = surface, camera, size
        test = self._is_solid if surface.solid else None
        self.raster = rasterise(camera.project(surface.positions, size), surface.triangles, size, test)

    @property
    def mask(self) -> Tensor:
        return self.raster.triangles >= 0

    def points(self, stride: int = 1) -> tuple[Tensor, Points]:
        """For a grid of cells `stride` pixels wide: which have the surface at their centre, and the points there."""
        centres = slice(stride // 2, None, stride)
        mask = self.mask[centres, centres]
        pixels = torch.arange(self.size**2, device=mask.device).view(self.size, -1)[centres, centres][mask]
        triangles = self.raster.triangles.view(-1)[pixels]
        return mask, self.surface.points(triangles, self._weights_at(triangles, pixels))

    def _is_solid(self, triangles: Tensor, pixels: Tensor) -> Tensor:
        assert self.surface.solid
        assert self.surface.holed is not None
        solid = ~self.surface.holed.index_select(0, triangles)
        if len(doubtful := (~solid).nonzero()[:, 0]):
            triangles, pixels = triangles.index_select(0, doubtful), pixels.index_select(0, doubtful)
            solid[doubtful] = self.surface.solid(triangles, self._weights_at(triangles, pixels))
        return solid

    def _weights_at(self, triangles: Tensor, pixels: Tensor) -> Tensor:
        vertices = gather_columns(self.surface.triangles.T, triangles.long())
        corners = gather_columns(self.surface.positions.T, vertices)  # (3 axes, 3, n)
        projected = self.camera.project(corners.flatten(1).T, self.size).T.view(3, 3, -1).permute(2, 1, 0)
        return barycentrics(projected[..., :2], pixel_centres(pixels, self.size))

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
        total = torch.zeros_like(inside, dtype=torch.uint8)
        for _ in range(reach):
            total += inside.view(torch.uint8)
            inside = inside & inside.roll(1, 0) & inside.roll(-1, 0) & inside.roll(1, 1) & inside.roll(-1, 1)
        return total / reach

    def project_visible(self, points: Points) -> Visibility:
        projected = self.camera.project(points.positions, self.size).T
        # One look-up rejects most hidden points before the four that decide.
        column, row = projected[:2].clamp(0, self.size - 1).int()
        in_frame = (projected[:2] - self.size / 2).abs().amax(0) < self.size / 2
        near_enough = projected[2] - 1 < self._farthest_around.view(-1).index_select(0, row * self.size + column)
        index = (in_frame & near_enough).nonzero()[:, 0]
        projected, (x, y, z) = gather_columns(projected, index), gather_columns(points.positions.T, index)

        # A pixel shows a point's surface if the point lies in the plane of its triangle. Depth alone could not tell a
        # slope from a layer just beneath, as under a label.
        taps, weights = _bilinear_taps(projected[:2], self.size)
        shown = gather_columns(self.raster.triangles.view(1, -1), taps)[0]
        depths = gather_columns(self.raster.depth.view(1, -1), taps)[0]
        planes = gather_columns(self.surface.planes.T, shown.clamp_min(0).long())  # (4, 4 taps, points)
        off_plane = planes[3].addcmul(planes[0], x).addcmul_(planes[1], y).addcmul_(planes[2], z).abs_()
        off_plane *= self.size / self.camera.width / _CURVATURE
        doubt = off_plane.maximum(depths.sub_(projected[2]).abs_().div_(_CLIFF))
        weights = weights.mul_(doubt.lt_(1)).div_(off_plane.square_().mul_(16).add_(1))
        support = weights.sum(0)
        weights /= support.clamp_min(1e-9)

        # Smooth normals keep a low-poly mesh's facets out of the blend, but may not overrule a face that is edge-on.
        toward = -self.camera.axes(projected.device)[2]
        most = 1.25 * (toward @ planes[:3].flatten(1)).view_as(weights).abs_().mul_(weights).sum(0)
        facing = (toward @ gather_columns(points.normals.T, index)).clamp(-most, most)
        seen = ((support > 0.05) & (facing.abs() > MIN_FACING)).nonzero()[:, 0]
        grid = gather_columns(projected[:2], seen).T * (2 / self.size) - 1
        index, facing, support = (each.index_select(0, seen) for each in (index, facing, support))
        return Visibility(index, grid, facing, support, gather_columns(taps, seen), gather_columns(weights, seen))

    @cached_property
    def _farthest_around(self) -> Tensor:
        depth = self.raster.depth.where(self.mask, -torch.inf)
        for axis in (0, 1):
            depth = depth.maximum(depth.roll(1, axis)).maximum(depth.roll(-1, axis))
        return depth


def _bilinear_taps(xy: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Flat pixel indices and weights, both (4, n), for places (2, n)."""
    xy = (xy - 0.5).clamp(0, size - 1)
    first = xy.floor().clamp_max(size - 2)
    (x, y), (column, row) = xy - first, first.long()
    taps = row * size + column + row.new_tensor([[0], [1], [size], [size + 1]])
    return taps, (torch.stack([1 - y, y])[:, None] * torch.stack([1 - x, x])).flatten(0, 1)
