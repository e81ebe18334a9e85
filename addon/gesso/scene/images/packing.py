"""Packing channels of Blender's images into the pictures that files hold."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Image

from gesso.scene.images import pixels
from gesso_backend.core.data import Floats, ImageData


@dataclass(frozen=True)
class Channel:
    image: Image | None
    component: int
    value: float = 1  # linear; it multiplies the image, if there is one
    inverted: bool = False
    is_colour: bool = False
    curve: tuple[float, ...] = ()  # what evenly spaced values of the image become


def packed(channels: tuple[Channel, ...], pictures: list[ImageData | None]) -> Floats:
    """(height, width, 4) as the file will store it, at the size of the largest."""
    height, width = max(picture.pixels.shape[:2] for picture in pictures if picture)
    texels = np.ones((height, width, 4), np.float32)
    for index, (channel, picture) in enumerate(zip(channels, pictures, strict=True)):
        values = np.ones((1, 1), np.float32)
        if picture:
            rows, columns = (
                np.arange(new) * old // new for new, old in zip((height, width), picture.pixels.shape, strict=False)
            )
            values = pixels.as_floats(picture.pixels[..., channel.component][rows][:, columns])
        if channel.curve:
            values = np.interp(values, np.linspace(0, 1, len(channel.curve)), channel.curve).astype(np.float32)
        if channel.is_colour and picture and picture.srgb:
            values = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
        values = values * channel.value
        if channel.is_colour:
            values = np.where(values <= 0.0031308, 12.92 * values, 1.055 * values.clip(0) ** (1 / 2.4) - 0.055)
        texels[..., index] = 1 - values if channel.inverted else values
    return texels
