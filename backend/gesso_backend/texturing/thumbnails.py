"""A take's thumbnail. It is drawn from the baked textures, so it shows what stacked UVs really share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.data import THUMBNAIL_SIZE, ImageData, Mesh, SurfaceAttribute
from gesso_backend.images.colour import to_bytes, to_srgb
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.texturing.sampling.context import InitTexture


def reduced(picture: ImageData) -> ImageData:
    stride = -(-max(picture.pixels.shape) // 1024)
    return replace(picture, pixels=picture.pixels[::stride, ::stride].copy())


def turned(view: View) -> View:
    """The whole surface, turned a little from that view to show some depth."""
    return View(view.surface, Camera(view.camera.azimuth + 30, 20).framing(view.surface.positions, 0.02), view.size)


def thumbnail(
    mesh: Mesh, colours: Sequence[ImageData], view: View, init: InitTexture | None, shade: float = 0.3
) -> bytes:
    """`colours` are the tiles'."""
    surface, camera = view.surface, view.camera
    mask, points = replace(view, size=2 * THUMBNAIL_SIZE).points()
    paint = SurfaceAttribute(np.broadcast_to(np.float32(1), mesh.normals.shape), mesh.uvs, mesh.textures)
    linear = sample_attribute(paint, colours, points)
    if init:
        linear = linear.where(surface.textures[points.triangles, None] >= 0, init.colours(points))
    light = 1 - shade + shade * (points.normals.T * camera.towards(points.positions)).sum(0).abs()[:, None]
    pixels = light.new_zeros(*mask.shape, 4)
    pixels[mask] = torch.cat([to_srgb(linear) * light, torch.ones_like(light)], 1)
    return Image.fromarray(to_bytes(pixels.flip(0))).reduce(2).tobytes()
