"""The pictures of a mesh to which splats are fitted."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, smooth_l1_loss

from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render

_CELL = 2  # pixels a side, in the map of depths. A splat shows if the surface in a cell next to its own is behind it
_BEHIND = 3  # pixels, by which one may lie under the surface and still show
_USES_OF_HIDDEN = 4  # of one picture of the hidden splats, which only shine through a little


class TrainingView:
    """Splats that the mesh hides get no gradient from it, and are rendered only now and then. That halves the work.

    It stays in the system's memory, since the pictures of a large fit take gigabytes.
    """

    def __init__(self, appearance: Appearance, camera: Camera, size: int) -> None:
        self._camera, self._size, self._uses = camera, size, 0
        self._lens = torch.from_numpy(camera.lens(size)).float()
        view = appearance.view(camera, size)
        self._picture = appearance.picture_in(view).half().cpu()
        samples = view.size // size
        farthest = max_pool2d(view.raster.depth[None] / samples, samples * _CELL)
        self._farthest = (max_pool2d(farthest, 3, 1, 1)[0] + _BEHIND).cpu()

    def loss(self, gaussians: Gaussians) -> Tensor:
        shown = self._shows(gaussians.means.detach())
        if self._uses % _USES_OF_HIDDEN == 0:
            with torch.no_grad():
                self._hidden = self._render(gaussians, ~shown).mul(255).round_().clamp_(0, 255).byte().cpu()
        self._uses += 1
        picture, hidden = (each.to(shown.device, non_blocking=True).float() for each in (self._picture, self._hidden))
        front = self._render(gaussians, shown)
        image = front.addcmul(1 - front[..., 3:], hidden, value=1 / 255)
        return smooth_l1_loss(image, picture, reduction="sum", beta=0.05)

    def _render(self, gaussians: Gaussians, which: Tensor) -> Tensor:
        return render(replace(gaussians, opacities=gaussians.opacities * which), self._camera, self._size)

    def _shows(self, means: Tensor) -> Tensor:
        lens, farthest = (each.to(means.device, non_blocking=True) for each in (self._lens, self._farthest))
        places = torch.addmm(lens[:, 3:], lens[:, :3], means.T)
        column, row = (places[:2] / _CELL).clamp_(0, len(farthest) - 1).long()
        return places[2] < farthest.flatten().index_select(0, column.add_(row, alpha=len(farthest)))
