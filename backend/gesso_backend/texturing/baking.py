"""From paint on the surface to texels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from gesso_backend.geometry.atlas import Atlas, islands
from gesso_backend.geometry.colour import to_srgb
from gesso_backend.geometry.surface import Points, Surface
from gesso_backend.geometry.view import Sighting, View
from gesso_backend.texturing.blending import Layer, blend
from gesso_backend.texturing.canvas import SHARP

_BARE, _BARE_BYTE = 0.216, 128  # one grey, linear and in sRGB
_PREVIEW_TEXELS = 384**2  # over all textures
_RANKING_SAMPLES = 50_000


def bake(
    atlas: Atlas, paint: Callable[[Points], Tensor], advance: Callable[[float], None] = lambda _: None
) -> NDArray[np.uint8]:
    """(size, size, 3), sRGB, row 0 at v = 0. `paint` gives linear colours; `advance` gets each share done.

    Every texel outside the islands repeats its nearest one inside, so that no mip level has a dark rim.
    """
    mask = atlas.mask.cpu().numpy()
    texture = np.full((*mask.shape, 3), _BARE_BYTE, np.uint8)
    covered = int(mask.sum())
    for texels, points in atlas.batches():
        texture.reshape(-1, 3)[texels.cpu().numpy()] = (to_srgb(paint(points)) * 255).round().byte().cpu().numpy()
        advance(len(texels) / covered)
    if not covered:
        return texture
    rows, columns = distance_transform_edt(~mask, return_distances=False, return_indices=True)
    return texture[rows, columns]


def island_ranks(surface: Surface, views: Sequence[View]) -> Tensor:
    """For `Atlas`: of stacked islands, the one most in view gives the paint to all, since a mix would show ghosts."""
    labels = islands(surface)
    triangles, weights = surface.scatter(_RANKING_SAMPLES)
    points = surface.points(triangles, weights)
    seen = torch.zeros(len(points), device=surface.device)
    for view in views:
        seen[view.sight(points).index] = 1
    shares = torch.zeros_like(surface.areas).scatter_reduce_(0, labels[triangles], seen, "mean", include_self=False)
    # In coarse steps, so that the halves of a mirrored mesh tie, and all islands are taken from the same half.
    return -(4 * shares[labels]).round()


class PreviewBaker:
    """Small, unfilled textures of work in progress."""

    def __init__(self, surface: Surface, ranks: Tensor) -> None:
        count = int(surface.textures.max()) + 1
        size = max(int((_PREVIEW_TEXELS / count) ** 0.5), 32)
        self._atlases = [Atlas(surface, texture, size, ranks) for texture in range(count)]

    def bake(self, layers: Sequence[Layer]) -> NDArray[np.uint8]:
        def paint(points: Points) -> Tensor:
            colours, quality = blend(layers, points, SHARP, Sighting.bilinear)
            return colours.where(quality[:, None] > 0, _BARE)

        return np.stack([bake(atlas, paint) for atlas in self._atlases])
