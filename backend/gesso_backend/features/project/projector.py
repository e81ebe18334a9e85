"""A picture on the surface, as a slide projector would cast it."""

import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gesso_backend.core.data import SceneCamera
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import Visibility
from gesso_backend.texturing.blending import ramp
from gesso_backend.texturing.planning.given import view_of

_MARGIN = 0.04  # of the frame
_VIEW_SIZE = 2048  # which sets how exactly the edge of a shadow is found
_LEAST_SUPPORT = 0.24  # at the corner of a box, a quarter of the pixels around a point show its face


class Projector:
    def __init__(
        self, surface: DeviceMesh, camera: SceneCamera, picture: Image.Image, texels: Tensor, least_facing: float
    ) -> None:
        """texels: (triangles,), the size of each one's. The picture is whole from twice the `least_facing` on."""
        self.view, self._texels, self._least_facing = view_of(camera, surface, _VIEW_SIZE), texels, least_facing
        points = self.view.some_points()
        visibility = self.view.project_visible(points)
        if not (fronts := visibility.facing > least_facing).any():
            cause = f"{camera.name} sees only the backs of faces, or sees them edge-on."
            raise GessoError(Code.INPUT, cause, "Look from their other side, or flip their normals.")
        # A mip map, whose first level has no more pixels than the finest place has texels.
        across = self._texels_across(points, visibility)[fronts]
        self.texels_across, self._side = float(across.median()), min(float(across.max()), max(picture.size))
        halvings = max(math.ceil(math.log2(self._side / float(across.min())) - 0.01), 0)
        self._levels = [
            _premultiplied(picture, self._side / 2**level).to(surface.device) for level in range(halvings + 1)
        ]

    def close_view(self) -> View:
        """Its view, narrowed to what it sees of the surface, so that this fills a thumbnail."""
        camera = self.view.camera
        seen = camera.project(self.view.some_points().positions, 1)[:, :2]  # as shares of the frame, y downwards
        low, high = seen.aminmax(dim=0)
        (x, y), share = ((low + high) / 2 - 0.5).tolist(), min(float((high - low).max()) + _MARGIN, 1)
        centre = camera.centre[0] + x * camera.width, camera.centre[1] - y * camera.width
        return replace(self.view, camera=replace(camera, width=share * camera.width, centre=centre))

    def rgba(self, points: Points) -> Tensor:
        """(points, 4), sRGB and straight alpha. Only the points' triangles and weights count."""
        return self.rgba_in_place(self.view.surface.points(points.triangles, points.weights))

    def alpha(self, points: Points) -> Tensor:
        return self.rgba(points)[:, 3]

    def rgba_in_place(self, points: Points) -> Tensor:
        """`rgba`, for points that lie on its own surface."""
        visibility, rgba = self.view.project_visible(points), points.positions.new_zeros(len(points), 4)
        if not len(visibility.index):
            return rgba
        grid = visibility.grid / rgba.new_tensor(self.view.camera.crop)
        levels = (self._side / self._texels_across(points, visibility)).log2().clamp(0, len(self._levels) - 1)
        seen = rgba.new_zeros(len(grid), 4)
        for number, level in enumerate(self._levels):
            if len(near := ((shares := 1 - (levels - number).abs()) > 0).nonzero()[:, 0]):
                samples = sample_image(level, grid.index_select(0, near), "bicubic")
                seen.index_add_(0, near, shares.index_select(0, near)[:, None] * samples)
        colours = (seen[:, :3] / seen[:, 3:].clamp_min(1e-6)).clamp(0, 1)
        weights = ramp(visibility.facing, self._least_facing, 2 * self._least_facing)
        alpha = seen[:, 3].clamp(0, 1) * weights * (visibility.support > _LEAST_SUPPORT)
        rgba[visibility.index] = torch.cat([colours, alpha[:, None]], 1)
        return rgba

    def _texels_across(self, points: Points, visibility: Visibility) -> Tensor:
        """(seen,), how many would span the picture's longer side, at the size and the distance of each."""
        camera = self.view.camera
        widths = camera.widths(camera.project(points.positions, 1)[:, 2], 1)
        return (widths / self._texels.index_select(0, points.triangles)).index_select(0, visibility.index)


def _premultiplied(picture: Image.Image, side: float) -> Tensor:
    """(4, height, width), with that longer side."""
    width, height = (max(round(each * side / max(picture.size)), 1) for each in picture.size)
    pixels = (
        torch.from_numpy(np.array(picture.resize((width, height), Image.Resampling.LANCZOS))).permute(2, 0, 1) / 255
    )
    return torch.cat([pixels[:3] * pixels[3:], pixels[3:]])
