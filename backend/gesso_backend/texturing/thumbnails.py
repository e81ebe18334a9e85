"""A take's thumbnail. It is drawn from the baked textures, so it shows what stacked UVs really share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.data import THUMBNAIL_SIZE, ImageData, Mesh, SurfaceAttribute
from gesso_backend.images.colour import to_bytes, to_srgb
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.rendering.view import View
from gesso_backend.texturing.sampling.context import InitTexture


def reduced(picture: ImageData) -> ImageData:
    stride = -(-max(picture.pixels.shape) // 1024)
    return replace(picture, pixels=picture.pixels[::stride, ::stride].copy())


def thumbnail(
    mesh: Mesh, colours: Sequence[ImageData], first: View, init: InitTexture | None, shade: float = 0.3
) -> bytes:
    """A region as its first view saw it; a whole turned a little, to show some depth. `colours` are the tiles'."""
    surface, camera = first.surface, first.camera
    if not (init and init.region):
        camera = replace(camera, azimuth=camera.azimuth + 30, elevation=20).framing(surface.positions, 0.02)
    mask, points = View(surface, camera, 2 * THUMBNAIL_SIZE).points()
    paint = SurfaceAttribute(np.broadcast_to(np.float32(1), mesh.normals.shape), mesh.uvs, mesh.textures)
    linear = sample_attribute(paint, colours, points)
    if init:
        linear = linear.where(surface.textures[points.triangles, None] >= 0, init.colours(points))
    light = 1 - shade + shade * (points.normals @ camera.axes(surface.device)[2]).abs()[:, None]
    pixels = light.new_zeros(*mask.shape, 4)
    pixels[mask] = torch.cat([to_srgb(linear) * light, torch.ones_like(light)], 1)
    return Image.fromarray(to_bytes(pixels.flip(0))).reduce(2).tobytes()
