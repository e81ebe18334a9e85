"""Colouring a mesh from the picture that it was made after."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from gesso_backend.core.data import ImageData
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.images.fringe import without_fringe
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.raster import rasterise
from gesso_backend.texturing.nearest_fill import NearestFill

_MATCH_SIZE, _DEPTH_SIZE = 48, 512
_FRONT_BONUS = 0.03  # of overlap. An outline is the same from behind, and people show the front
_DEPTH_SLACK = 0.04  # of the frame, within which a point, or its mirror image, lies on what the camera sees
_SAMPLES = 4000


class PictureProjection:
    """The far side takes the near side's colours where the shape is symmetric, and the rest those of its neighbours."""

    def __init__(self, surface: DeviceMesh, cutout: ImageData) -> None:
        """`cutout` is RGBA, and cropped to the object."""
        pixels = cutout.pixels[::-1]
        solid = pixels[..., 3] > 128
        self.camera = _matching_camera(surface, torch.tensor(solid, device=surface.device))
        # The outlines never quite agree, so the object's colours are spread beyond its own, without the fringe.
        self._image = torch.tensor(without_fringe(pixels[..., :3], solid), device=surface.device).permute(2, 0, 1) / 255

        projected = self.camera.project(surface.positions, _DEPTH_SIZE)
        self._depth = rasterise(projected, surface.triangles, _DEPTH_SIZE).depth
        self._low, self._high = projected[:, :2].aminmax(dim=0)
        samples = surface.sample_points(_SAMPLES)
        colours, known = self._seen(samples)
        shown = known >= known.max() / 2
        self._unseen = NearestFill(samples[shown], colours[shown])

    def at(self, points: Points) -> Tensor:
        """(points, 4): sRGB, and the share of it that the picture shows."""
        colours, known = self._seen(points)
        guessed = known < 1
        colours[guessed] = self._unseen.fill(points[guessed]).lerp(colours[guessed], known[guessed, None])
        return torch.cat([colours, known[:, None]], 1)

    def _seen(self, points: Points) -> tuple[Tensor, Tensor]:
        mirror = points.positions.new_tensor([-1, 1, 1])
        colours, known = self._look(points.positions, points.normals)
        mirrored, also = self._look(points.positions * mirror, points.normals * mirror)
        total = known + (1 - known) * also
        return mirrored.lerp(colours, (known / total.clamp_min(1e-6))[:, None]), total

    def _look(self, positions: Tensor, normals: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.camera.project(positions, _DEPTH_SIZE)
        columns, rows = projected[:, :2].clamp(0, _DEPTH_SIZE - 1).long().unbind(1)
        off = (projected[:, 2] - self._depth[rows, columns]).abs() / (_DEPTH_SLACK * _DEPTH_SIZE)
        facing = normals @ -self.camera.axes(positions.device)[2]
        grid = 2 * (projected[:, :2] - self._low) / (self._high - self._low) - 1
        return sample_image(self._image, grid), (2 - 2 * off).clamp(0, 1) * (4 * facing - 0.4).clamp(0, 1)


def _matching_camera(surface: DeviceMesh, outline: Tensor) -> Camera:
    """The one from which the mesh's outline overlaps the picture's most."""
    height, width = outline.shape
    across, down = (max(height, width) - side for side in (width, height))
    square = torch.nn.functional.pad(outline.float(), (across // 2, -(-across // 2), down // 2, -(-down // 2)))
    wanted = interpolate(square[None, None], _MATCH_SIZE, mode="bilinear", antialias=True)[0, 0] > 0.5

    def score(camera: Camera) -> float:
        projected = camera.project(surface.positions, _MATCH_SIZE)
        shown = rasterise(projected, surface.triangles, _MATCH_SIZE).triangles >= 0
        overlap = float((shown & wanted).sum() / (shown | wanted).sum().clamp_min(1))
        return overlap + _FRONT_BONUS * np.cos(np.radians(camera.azimuth))

    cameras = [Camera(azimuth, elevation) for azimuth in range(0, 360, 15) for elevation in (0, 15, 30, 45)]
    return max((camera.framing(surface.positions, 0) for camera in cameras), key=score)
