"""The finished paint: the blended views, with close views laid over them in turn. Colours are sRGB."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from gesso_backend.geometry.device_mesh import Points
from gesso_backend.geometry.tiling import Tiling
from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.raster import Raster
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import Visibility, dilated
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import facing_weight

TONE_CELLS = 4  # across a close view, of the tones that it keeps. With more, the earlier pattern would show through

_HIDDEN = 1e-4  # the transmittance below which earlier paint does not change a byte


@dataclass(frozen=True)
class CloseView:
    """It waits in the system's memory, since hundreds of them would crowd the model off the device."""

    _view: View  # not yet rasterised
    _raster: Raster
    _pixels: Tensor  # (channels + 1, size, size), 8 bits: the paint, and last its alpha
    _is_painted: Tensor  # (size, size), also beside the paint, where a point's other taps lie
    box: Tensor  # (2, 3), the least and the greatest corner of what it paints

    @classmethod
    def of(cls, view: View, positions: Tensor, image: Tensor, alpha: Tensor) -> "CloseView":
        """positions: of the points that it shows."""
        pixels = (255 * torch.cat([image, alpha]).clamp(0, 1)).round().byte()
        is_painted = dilated(pixels[-1]) > 0
        own, margin = is_painted[view.mask][:, None], 8 * view.camera.width / view.size  # a pixel, on a steep slope
        low, high = positions.where(own, torch.inf).amin(0), positions.where(own, -torch.inf).amax(0)
        raster = Raster(view.raster.triangles.cpu(), view.raster.depth.cpu())
        box = torch.stack([low - margin, high + margin])
        return cls(replace(view), raster, pixels.cpu(), is_painted.cpu(), box.cpu())

    @property
    def channels(self) -> int:
        return len(self._pixels) - 1

    def on_device(self) -> tuple[View, Tensor]:
        """The view, and its pixels in 0..1."""
        view, device = replace(self._view), self._view.surface.device
        view.raster = Raster(self._raster.triangles.to(device), self._raster.depth.to(device))
        return view, self._pixels.to(device) / 255

    def painted(self, points: Points) -> tuple[Visibility, Tensor]:
        """The points that it paints, and its pixels. The other points are rejected early, as if it showed nothing."""
        view, pixels = self.on_device()
        is_painted, raster = self._is_painted.to(pixels.device), view.raster
        view.raster = Raster(raster.triangles.where(is_painted, -1), raster.depth.where(is_painted, torch.inf))
        return view.project_visible(points), pixels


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
        if not self.close_views:
            return self._overall(points)
        channels = self.close_views[0].channels
        values, transmittance = self._composited(points, self.close_views, channels, Visibility.bicubic)
        if len(index := (transmittance > _HIDDEN).nonzero()[:, 0]):
            values.index_add_(0, index, self._overall(points[index]) * transmittance[index, None])
        return values

    def quality(self, points: Points, first: int) -> Tensor:
        """(points,), how squarely and fully the close views from that one on have painted each, up to 1."""

        def read(visibility: Visibility, pixels: Tensor) -> Tensor:
            return torch.cat([facing_weight(visibility.facing)[:, None], visibility.bilinear(pixels[-1:])], 1)

        return self._composited(points, self.close_views[first:], 1, read)[0][:, 0]

    def _overall(self, points: Points) -> Tensor:
        values = self.blended.colours(points)[0]
        return torch.cat([to_srgb(values[:, :3]), values[:, 3:]], 1)

    def _composited(
        self, points: Points, close_views: list[CloseView], channels: int, read: Callable[[Visibility, Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Premultiplied values, (points, channels), and the transmittance. `read` gives values, and last their alpha.

        The last view comes first, so that a point is looked for only until it is covered.
        """
        values = points.positions.new_zeros(len(points), channels)
        transmittance, coordinates = values.new_ones(len(points)), points.positions.T.contiguous()
        for close_view, shift in self._overlapping(points, close_views[::-1]):
            is_open = transmittance > _HIDDEN
            for along, low, high in zip(coordinates, *(close_view.box - shift).tolist(), strict=True):
                is_open &= along.clamp(low, high) == along
            if not len(near := is_open.nonzero()[:, 0]):
                continue
            own = points[near]
            visibility, pixels = close_view.painted(replace(own, positions=own.positions + shift.to(near.device)))
            if len(index := near.index_select(0, visibility.index)):
                paint = read(visibility, pixels)
                shares = paint[:, -1] * transmittance.index_select(0, index)
                values.index_add_(0, index, paint[:, :-1] * shares[:, None])
                transmittance.index_add_(0, index, shares, alpha=-1)
        return values, transmittance

    def _overlapping(self, points: Points, close_views: list[CloseView]) -> Iterator[tuple[CloseView, Tensor]]:
        """Each with the shift to a copy of the points that its box meets, the last copy first."""
        if not (close_views and points):
            return
        low, high = points.positions.amin(0).cpu(), points.positions.amax(0).cpu()
        boxes, shifts = torch.stack([each.box for each in close_views]), low.new_tensor(self.tiling.shifts).flip(0)
        overlaps = ((boxes[:, None, 0] < high + shifts) & (boxes[:, None, 1] > low + shifts)).all(2)
        for number, copy in overlaps.nonzero().tolist():
            yield close_views[number], shifts[copy]
