"""The finished paint: the blended views, with close views laid over them in turn. Colours are sRGB."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.tiling import Tiling
from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.raster import Raster
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import Visibility
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import facing_weight

TONE_CELLS = 4  # across a close view, of the tones that it keeps. With more, the earlier pattern would show through


@dataclass(frozen=True)
class CloseView:
    """It waits in the system's memory, since hundreds of them would crowd the model off the device."""

    _view: View  # not yet rasterised
    _raster: Raster
    _pixels: Tensor  # (channels + 1, size, size), 8 bits: the paint, and last its alpha
    box: Tensor  # (2, 3), the least and the greatest corner of what it shows

    @classmethod
    def of(cls, view: View, positions: Tensor, image: Tensor, alpha: Tensor) -> "CloseView":
        """positions: of the points that it shows."""
        pixels = (255 * torch.cat([image, alpha]).clamp(0, 1)).round().byte().cpu()
        margin = 8 * view.camera.width / view.size  # a pixel, on a steep slope
        box = torch.stack([positions.amin(0) - margin, positions.amax(0) + margin]).cpu()
        return cls(replace(view), Raster(view.raster.triangles.cpu(), view.raster.depth.cpu()), pixels, box)

    def on_device(self) -> tuple[View, Tensor]:
        """The view, and its pixels in 0..1."""
        view, device = replace(self._view), self._view.surface.device
        view.raster = Raster(self._raster.triangles.to(device), self._raster.depth.to(device))
        return view, self._pixels.to(device) / 255


class SurfacePaint:
    """Close views show the `tiling`'s copies. A point takes paint from each copy of it, so that joins match."""

    def __init__(self, blended: BlendedViews, tiling: Tiling | None = None) -> None:
        self.blended, self.tiling = blended, tiling or Tiling(blended.surface)
        self.close_views: list[CloseView] = []

    @property
    def channels(self) -> int:
        """The colour's, and perhaps roughness and metallic."""
        return len(self.blended.projections[0].image)

    def values(self, points: Points) -> Tensor:
        """(points, channels)."""
        values = self.blended.colours(points)[0]
        values = torch.cat([to_srgb(values[:, :3]), values[:, 3:]], 1)
        for visibility, pixels in self._seeing(points, self.close_views):
            paint = visibility.bicubic(pixels)
            values[visibility.index] = values[visibility.index].lerp(paint[:, :-1], paint[:, -1:])
        return values

    def quality(self, points: Points, first: int) -> Tensor:
        """(points,), how squarely and fully the close views from that one on have painted each, up to 1."""
        quality = torch.zeros_like(points.positions[:, 0])
        for visibility, pixels in self._seeing(points, self.close_views[first:]):
            alpha = visibility.bilinear(pixels[-1:])[:, 0]
            quality[visibility.index] = quality[visibility.index].lerp(facing_weight(visibility.facing), alpha)
        return quality

    def _seeing(self, points: Points, close_views: list[CloseView]) -> Iterator[tuple[Visibility, Tensor]]:
        if not (close_views and points):
            return
        low, high = points.positions.amin(0).cpu(), points.positions.amax(0).cpu()
        boxes, shifts = torch.stack([each.box for each in close_views]), low.new_tensor(self.tiling.shifts)
        overlaps = ((boxes[:, None, 0] < high + shifts) & (boxes[:, None, 1] > low + shifts)).all(2)
        for number in overlaps.any(1).nonzero()[:, 0].tolist():
            view, pixels = close_views[number].on_device()
            for shift in shifts[overlaps[number]].to(pixels.device):
                if len((visibility := view.project_visible(replace(points, positions=points.positions + shift))).index):
                    yield visibility, pixels
