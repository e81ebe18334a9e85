"""Reading colours off pictures of splats, for a mesh of the same object."""

import torch
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import cameras_around
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from gesso_backend.rendering.view import View

_VIEWS = 20
_LARGEST = 1024  # pixels
_FAINT = 1e-4  # the weight of the colours to fall back on


class SplatViews:
    """The splats lie as the surface does."""

    def __init__(self, gaussians: Gaussians, surface: DeviceMesh, texture_size: int, reporter: Reporter) -> None:
        size, self._views = min(texture_size * 3 // 4, _LARGEST), []
        for camera in cameras_around(surface.positions, _VIEWS, 0.02):
            reporter.check_cancelled()
            self._views.append((View(surface, camera, size), render(gaussians, camera, size).permute(2, 0, 1).half()))

    def colours(self, points: Points, unseen: Tensor) -> Tensor:
        """(points, 3), sRGB. `unseen` are for the points that no view shows."""
        totals = _FAINT * torch.cat([unseen, torch.ones_like(unseen[:, :1])], 1)
        for view, image in self._views:
            visibility = view.project_visible(points)
            weights = visibility.facing.clamp_min(0) ** 6 * visibility.support
            totals[visibility.index] += weights[:, None] * visibility.bilinear(image)  # which is premultiplied
        return totals[:, :3] / totals[:, 3:]
