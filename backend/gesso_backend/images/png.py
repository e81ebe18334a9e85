"""Maps as the files in which they travel."""

import io

import numpy as np
from PIL import Image

from gesso_backend.core.data import Bytes, ImageData, Texture


def as_file(picture: ImageData) -> Texture:
    return as_png(picture.pixels) if picture.pixels.dtype == np.uint8 else picture.pixels


def as_png(pixels: Bytes) -> bytes:
    """From (height, width, channels), with row 0 at the bottom."""
    if pixels.shape[2] == 4 and pixels[..., 3].min() == 255:
        pixels = pixels[..., :3]
    file = io.BytesIO()
    image = Image.fromarray(pixels[::-1, :, 0] if pixels.shape[2] == 1 else pixels[::-1])  # PNG starts at the top
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
