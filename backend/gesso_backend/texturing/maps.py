"""From a finished painting to the maps of one tile."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.core.data import BENEATH, COLOUR, REGION, Bytes, ImageData
from gesso_backend.geometry.device_mesh import DeviceMesh, Points, doubled_uv_areas
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.texturing.baking import bake_values
from gesso_backend.texturing.sampling.context import InitTexture

_RELIEF = 0.01  # from black to white, where the surface spans 2
_LARGEST_OCCLUSION = 1024  # pixels; it has no finer detail


@dataclass(frozen=True)
class Painting:
    surface: DeviceMesh
    ranks: Tensor  # see `island_ranks`
    paint: Callable[[Points], Tensor]  # (points, channels): sRGB, then perhaps roughness and metallic
    channels: int = 3
    init: InitTexture | None = None
    weights: Callable[[Points], Tensor] | None = None  # (points,), of this paint against the init texture

    def values(self, points: Points) -> Tensor:
        """(points, channels + 1): the paint, and last its weight."""
        if not self.weights:
            return pad(self.paint(points), (0, 1), value=1)
        weights = self.weights(points)
        values = weights.new_zeros(len(points), self.channels)
        if len(new := (weights > 0).nonzero()[:, 0]):
            values[new] = self.paint(points[new])
        return torch.cat([values, weights[:, None]], 1)

    def over_the_old(self, points: Points) -> Tensor:
        """`values`, with the colour as it will look."""
        values = self.values(points)
        if self.init and self.weights:
            values[:, :3] = to_srgb(self.init.colours(points)).lerp(values[:, :3], values[:, -1:])
        return values


@dataclass(frozen=True)
class Extras:
    normal: bool = False
    region: bool = False
    occlusion: Callable[[Points], Tensor] | None = None
    beneath: bool = False


def bake_tile(
    painting: Painting,
    texture: int,
    size: int,
    init: Mapping[str, ImageData],
    extras: Extras,
    advance: Callable[[float], None],
) -> tuple[dict[str, ImageData], bool]:
    """The maps, and whether any paint reached them. `advance` gets the number of texels done.

    Given `init` maps, only their texels in the region and its padding change, and their size stays.
    """
    surface, (height, width) = painting.surface, init[COLOUR].pixels.shape[:2] if init else (size, size)
    atlas = Atlas(surface, texture, (height, width), painting.ranks)
    values, padding = (painting.values, max(height // 256, 4)) if init else (painting.over_the_old, None)
    baked = bake_values(atlas, values, painting.channels + 1, lambda share: advance(share * size**2), padding)
    weights = baked[..., -1:]

    def over(name: str, new: Bytes) -> ImageData:
        return _patched(init[name], new, weights, name == COLOUR) if name in init else ImageData(new, name == COLOUR)

    maps = {COLOUR: over(COLOUR, baked[..., :3])}
    if painting.channels > 3:
        maps |= {"roughness": over("roughness", baked[..., 3:4]), "metallic": over("metallic", baked[..., 4:5])}
    if extras.normal:
        maps["normal"] = over("normal", _relief(maps[COLOUR], atlas, texture))
    if occlusion := extras.occlusion:
        small = Atlas(surface, texture, min(height, _LARGEST_OCCLUSION), painting.ranks)
        maps["occlusion"] = ImageData(bake_values(small, lambda points: occlusion(points)[:, None], 1), srgb=False)
    if extras.region:
        maps[REGION] = ImageData(weights, srgb=False)
    if extras.beneath and (old := painting.init) and not init:
        maps[BENEATH] = ImageData(bake_values(atlas, lambda points: to_srgb(old.colours(points)), 3), srgb=True)
    return maps, bool(weights.any())


def _patched(old: ImageData, new: Bytes, weights: Bytes, is_colour: bool) -> ImageData:
    pixels, changed = old.pixels.copy(), weights[..., 0] > 0
    paint = torch.from_numpy(new[changed]) / 255
    if is_colour and not old.srgb:
        paint = to_linear(paint)
    before = pixels[changed]
    paint = paint * (255 if pixels.dtype == np.uint8 else torch.from_numpy(before[:, 3:]))  # floats are premultiplied
    after = before[:, :3] + weights[changed] / 255 * (paint.numpy() - before[:, :3])
    pixels[changed, :3] = after.round() if pixels.dtype == np.uint8 else after
    return ImageData(pixels, old.srgb)


def _relief(colour: ImageData, atlas: Atlas, texture: int) -> Bytes:
    """A tangent-space normal map with green towards +v, which takes brightness for height."""
    own = atlas.surface.textures == texture
    uv_area = float(doubled_uv_areas(atlas.surface.uvs[own]).abs().sum() / 2)
    side = (float(atlas.surface.areas[own].sum()) / uv_area) ** 0.5 if uv_area else 1.0  # of the square, in space
    heights = colour.pixels[..., :3].mean(2, dtype=np.float32)
    heights = heights / 255 if colour.pixels.dtype == np.uint8 else heights.clip(0, 1)
    heights = _RELIEF * (heights if colour.srgb else heights ** (1 / 2.2))
    blur = max(atlas.height / 1024, 0.7)
    along_v, along_u = (
        gaussian_filter(heights, blur, order) * count / side
        for order, count in (((1, 0), atlas.height), ((0, 1), atlas.width))
    )
    length = np.sqrt(along_u**2 + along_v**2 + 1)
    return np.stack([(127.5 * (1 + part / length)).round().astype(np.uint8) for part in (-along_u, -along_v, 1)], 2)
