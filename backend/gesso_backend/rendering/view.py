"""What one camera sees of a surface."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.drawing import pixels_of, rasterise_views
from gesso_backend.rendering.raster import Raster
from gesso_backend.rendering.visibility import CLIFF, ViewSheet, Visibility

PACKED_VIEWS = 4  # to a picture

_FARTHEST_GREY = 0.2  # in a depth map with a background, so that the far side still differs from that
_LEAST_DISPARITY = 0.2  # the range of a perspective depth map, as a share of its nearest value


class Shot(Enum):
    """What kind of picture a view is, which its prompt should say."""

    OBJECT = auto()  # a thing in front of a plain background
    PACKED = auto()  # the same at half the size, so that several make up one picture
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
        """Many views get theirs sooner from `rasterise_views`."""
        rasterise_views([self])
        return self.raster

    @property
    def share(self) -> float:
        """Of a picture that a model paints."""
        return 1 / PACKED_VIEWS if self.shot == Shot.PACKED else 1

    @property
    def mask(self) -> Tensor:
        return self.raster.triangles >= 0

    def points(self, stride: int = 1) -> tuple[Tensor, Points]:
        """For a grid of cells `stride` pixels wide: which have the surface at their centre, and the points there."""
        centres = slice(stride // 2, None, stride)
        (pixels,) = pixels_of([self], stride)
        return self.mask[centres, centres], pixels.points

    def some_points(self) -> Points:
        """Of its `points`, tens of thousands at the most, spread evenly."""
        return self.points(math.isqrt(int(self.mask.sum()) // 30_000) + 1)[1]

    def image(self, values: Tensor, background: float = 0.0) -> Tensor:
        """(channels, size, size), from values (points, channels) at its `points`."""
        image = values.new_full((values.shape[1], self.size, self.size), background)
        image[:, self.mask] = values.T
        return image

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
        across, down = depth[1:-1].diff(dim=1).abs_() < CLIFF, depth[:, 1:-1].diff(dim=0).abs_() < CLIFF
        return off_edges(across[:, :-1] & across[:, 1:] & down[:-1] & down[1:], max(self.size // 64, 2))

    def project_visible(self, points: Points) -> Visibility:
        """The points that it sees. For many views, use a `ViewSheet` of them all."""
        return self._sheet.project_visible(points)

    @cached_property
    def _sheet(self) -> ViewSheet:
        return ViewSheet([self])


def off_edges(inside: Tensor, reach: int) -> Tensor:
    """(size, size): 0 where it is not `inside`, and rising to 1 over so many steps along the axes."""
    distances = inside.view(torch.uint8) * (reach := min(reach, 127))
    for axis in (0, 1):
        for jump in (2**power for power in range((reach - 1).bit_length())):
            nearer = distances.roll(jump, axis).minimum(distances.roll(-jump, axis))
            distances = distances.minimum(nearer.add_(jump))
    return distances / reach
