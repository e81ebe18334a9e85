"""What one camera sees of a surface, and which points it can see."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import gather_columns, sample_image
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.raster import Raster, barycentrics, clip, pixel_centres, rasterise

MIN_FACING = 0.1  # the cosine below which a view says nothing about a point
_CLIFF = 8.0  # a step in depth between neighbours, in pixels, that marks an outline
_CURVATURE = 0.2  # how far, in pixels, a surface may bend from a pixel's plane before the next pixel
_ROUNDING = 2e-6  # of float32, in a distance from a plane
_FARTHEST_GREY = 0.2  # in a depth map with a background, so that the far side still differs from that
_LEAST_DISPARITY = 0.2  # the range of a perspective depth map, as a share of its nearest value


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


class Shot(Enum):
    """What kind of picture a view is, which its prompt should say."""

    OBJECT = auto()  # a thing in front of a plain background
    INTERIOR = auto()
    CLOSE = auto()  # a piece of surface


@dataclass(eq=False)
class View:
    """A surface from a camera. It is rasterised when that is first needed. Row 0 of its images is the top."""

    surface: DeviceMesh
    camera: Camera
    size: int
    shown: Tensor | None = None  # (triangles,), false for those that are left out
    targets: Tensor | None = None  # (triangles,), false for those that are drawn but take no paint from it
    shot: Shot = Shot.OBJECT
    full_width: float | None = None  # where its frame is wider than this, its paint counts for less

    @cached_property
    def raster(self) -> Raster:
        camera, positions, triangles = self.camera, self.surface.positions, self.surface.triangles
        origins = None if self.shown is None else self.shown.nonzero()[:, 0]
        if origins is not None:
            triangles = triangles[origins]
        if math.isfinite(camera.near):
            positions, triangles, kept = clip(positions, triangles, camera.distances(positions) - camera.near)
            origins = kept if origins is None else origins[kept]

        def is_solid(drawn: Tensor, pixels: Tensor) -> Tensor:
            return self._is_solid(drawn if origins is None else origins.index_select(0, drawn), pixels)

        vertices, scale = camera.project(positions, self.size), self.size / camera.width
        if camera.eye:  # only the reciprocal of the distance is linear across the picture
            vertices[:, 2] = -(-vertices[:, 2] / scale).exp()
        raster = rasterise(vertices, triangles, self.size, is_solid if self.surface.solid else None)
        if origins is None and math.isinf(camera.clip_end):
            return raster
        distances = -1 / raster.depth.clamp_max(-1e-9) if camera.eye else raster.depth / scale
        drawn = (raster.triangles >= 0) & (distances <= camera.clip_end)
        numbers = raster.triangles if origins is None else pad(origins, (0, 1))[raster.triangles].int()
        depth = scale * distances.log() if camera.eye else raster.depth
        return Raster(numbers.where(drawn, -1), depth.where(drawn, torch.inf))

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

    def some_points(self) -> Points:
        """Of its `points`, tens of thousands at the most, spread evenly."""
        pixels = self.mask.flatten().nonzero()[:, 0]
        pixels = pixels[:: len(pixels) // 30_000 + 1]
        triangles = self.raster.triangles.flatten()[pixels]
        return self.surface.points(triangles, self._weights_at(triangles, pixels))

    def image(self, values: Tensor, background: float = 0.0) -> Tensor:
        """(channels, size, size), from values (points, channels) at its `points`."""
        image = values.new_full((values.shape[1], self.size, self.size), background)
        image[:, self.mask] = values.T
        return image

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
        projected = self.camera.homogeneous(corners.flatten(1).T, self.size).view(3, 3, -1)
        # Sheared so that the pixel's ray is a point. That is right in perspective, and for corners behind the eye.
        sheared = projected[:2] - pixel_centres(pixels, self.size).T[:, None] * projected[2]
        return barycentrics(sheared.permute(2, 1, 0), sheared.new_zeros(1, 2))

    def depth_map(self, darkest: float = 0) -> Tensor:
        """(size, size) as depth ControlNets take it: near is 1 and the background 0.

        They were trained on MiDaS's estimates for photographs, which are the reciprocal of the distance, stretched to
        fill that range. Far from a thing, as an orthographic camera is, that is linear in the distance. Where
        there is no background, the farthest pixel is the `darkest`.
        """
        mask, depth, least_range = self.mask, self.raster.depth, self.size / 8
        if self.camera.eye:
            widths = self.camera.widths(depth, self.size)
            depth, least_range = -widths.min() / widths, _LEAST_DISPARITY
        near, far = depth.where(mask, torch.inf).min(), depth.where(mask, -torch.inf).max()
        # Without a least range, rounding on a flat wall would be stretched into relief.
        distance = (depth - near) / (far - near).clamp_min(least_range)
        return (1 - (1 - torch.where(mask.all(), darkest, _FARTHEST_GREY)) * distance).where(mask, 0)

    @cached_property
    def typical_width(self) -> float:
        """Of its frame, at the median depth of what it shows."""
        if not (self.camera.eye and self.mask.any()):
            return self.camera.width
        return float(self.camera.widths(self.raster.depth[self.mask].median(), self.size))

    @cached_property
    def off_outlines(self) -> Tensor:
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
        (across, down), off_centre = self.camera.crop, (projected[:2] - self.size / 2).abs()
        in_frame = (off_centre[0] < across * self.size / 2) & (off_centre[1] < down * self.size / 2)
        for allowed in (self.shown, self.targets):
            if allowed is not None:
                in_frame &= allowed.index_select(0, points.triangles)
        near_enough = projected[2] - 1 < self._farthest_around.view(-1).index_select(0, row * self.size + column)
        index = (in_frame & near_enough).nonzero()[:, 0]
        projected, positions = gather_columns(projected, index), gather_columns(points.positions.T, index)
        x, y, z = positions

        # A pixel shows a point's surface if the point lies in the plane of its triangle. Depth alone could not tell a
        # slope from a layer just beneath, as under a label.
        taps, weights = _bilinear_taps(projected[:2], self.size)
        shown = gather_columns(self.raster.triangles.view(1, -1), taps)[0]
        depths = gather_columns(self.raster.depth.view(1, -1), taps)[0]
        planes = gather_columns(self.surface.planes.T, shown.clamp_min(0).long())  # (4, 4 taps, points)
        off_plane = planes[3].addcmul(planes[0], x).addcmul_(planes[1], y).addcmul_(planes[2], z).abs_()
        off_plane *= 1 / (self.camera.widths(projected[2], self.size) * (_CURVATURE / self.size)).clamp_min(_ROUNDING)
        doubt = off_plane.maximum(depths.sub_(projected[2]).abs_().div_(_CLIFF))
        weights = weights.mul_(doubt.lt_(1)).div_(off_plane.square_().mul_(16).add_(1))
        support = weights.sum(0)
        weights /= support.clamp_min(1e-9)

        # Smooth normals keep a low-poly mesh's facets out of the blend, but may not overrule a face that is edge-on.
        toward = self.camera.towards(positions.T)
        square_on = (planes[0] * toward[0]).addcmul_(planes[1], toward[1]).addcmul_(planes[2], toward[2])
        most = 1.25 * square_on.abs_().mul_(weights).sum(0)
        facing = gather_columns(points.normals.T, index).mul_(toward).sum(0).clamp(-most, most)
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
