"""From paint on the surface to texels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, maximum_filter
from torch import Tensor

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.images.colour import to_bytes, to_srgb
from gesso_backend.rendering.atlas import Atlas, islands
from gesso_backend.rendering.view import View
from gesso_backend.rendering.visibility import Visibility
from gesso_backend.texturing.blended_views import SHARP
from gesso_backend.texturing.blending import Blend, ProjectedView, best_facing
from gesso_backend.texturing.region import Region
from gesso_backend.texturing.sampling.context import InitTexture

_BARE, _BARE_BYTE = 0.216, 128  # one grey, linear and in sRGB
_PREVIEW_TEXELS = 384**2  # over all textures
_RANKING_SAMPLES = 50_000


def bake(atlas: Atlas, paint: Callable[[Points], Tensor]) -> NDArray[np.uint8]:
    """(height, width, 3), sRGB, row 0 at v = 0. `paint` gives linear colours."""
    return bake_values(atlas, lambda points: to_srgb(paint(points)), 3)


def bake_values(
    atlas: Atlas,
    values: Callable[[Points], Tensor],
    channels: int,
    advance: Callable[[float], None] = lambda _: None,
    padding: int | None = None,
) -> NDArray[np.uint8]:
    """(height, width, channels), from values in 0..1. `advance` gets each share done.

    Every texel outside the islands repeats its nearest one inside, so that no mip level has a dark rim. With a
    `padding`, those that lie further out are 0.
    """
    mask = atlas.mask.cpu().numpy()
    texture = np.full((*mask.shape, channels), 0 if padding else _BARE_BYTE, np.uint8)
    covered = int(mask.sum())
    if not covered:
        return texture
    flat = texture.reshape(-1, channels)
    nearest = (pool := ThreadPoolExecutor()).submit(_nearest_inside, mask)  # on one core, while the device bakes
    pool.shutdown(wait=False)  # nor does a cancel wait for it
    for texels, points in atlas.batches():
        flat[texels.cpu().numpy()] = to_bytes(values(points))
        advance(len(texels) / covered)
    texture = torch.from_numpy(flat).index_select(0, nearest.result()).view(texture.shape).numpy()
    if padding:
        texture[~maximum_filter(mask, 2 * padding + 1)] = 0
    return texture


def _nearest_inside(mask: NDArray[np.bool_]) -> Tensor:
    """For each texel, as flat indices."""
    rows, columns = distance_transform_edt(~mask, return_distances=False, return_indices=True)
    return torch.from_numpy(rows * mask.shape[1] + columns).flatten()


def island_ranks(surface: DeviceMesh, views: Sequence[View], region: Region | None = None) -> Tensor:
    """For `Atlas`: of stacked islands, the one most in view gives the paint to all, since a mix would show ghosts."""
    labels = islands(surface)
    points = surface.sample_points(_RANKING_SAMPLES)
    seen = (best_facing(views, points) != 0).float()
    shares = torch.zeros_like(surface.areas)
    shares.scatter_reduce_(0, labels[points.triangles], seen, "mean", include_self=False)
    # In coarse steps, so that the halves of a mirrored mesh tie, and all islands are taken from the same half.
    ranks = -(4 * shares[labels]).round()
    if region:  # whichever copy the artist chose must win
        ranks -= 5 * torch.isin(labels, labels[region.triangles]) + 10 * region.triangles
    return ranks


class PreviewBaker:
    """Small, unfilled textures of work in progress."""

    def __init__(self, surface: DeviceMesh, ranks: Tensor, init: InitTexture | None = None) -> None:
        self._init = init
        count = int(surface.textures.max()) + 1
        size = max(int((_PREVIEW_TEXELS / count) ** 0.5), 32)
        self._atlases = [Atlas(surface, texture, size, ranks) for texture in range(count)]

    def bake(self, projections: Sequence[ProjectedView]) -> NDArray[np.uint8]:
        blend = Blend(projections, SHARP, Visibility.bilinear)

        def paint(points: Points) -> Tensor:
            colours, view_weight = blend.at(points)
            if not (init := self._init):
                return colours.where(view_weight[:, None] > 0, _BARE)
            painted = (view_weight > 0) & (init.region.holds(points) if init.region else True)
            return colours.where(painted[:, None], init.colours(points))

        return np.stack([bake(atlas, paint) for atlas in self._atlases])
