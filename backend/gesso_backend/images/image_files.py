"""Reading the user's pictures as they were meant, and writing maps as the files in which they travel."""

import io
from contextlib import suppress

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps

from gesso_backend.core.data import MAX_PIXELS, Bytes, ImageData, InputImage, Texture
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.images.colour import to_bytes, to_srgb

GREY = (128, 128, 128)  # as behind the views


def read_rgba(file: bytes | ImageData, what: str) -> Image.Image:
    """Upright, as RGBA in 8-bit sRGB. `what` names it in an error."""
    if isinstance(file, ImageData):
        return _of_pixels(file)
    try:
        picture: Image.Image = Image.open(io.BytesIO(file))
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture = ImageOps.exif_transpose(picture)
        picture.load()
    except Image.DecompressionBombError as error:
        cause = f"The {what} is over the limit of {MAX_PIXELS // 10**6} megapixels."
        raise GessoError(Code.FILE, cause, "Scale it down.") from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = f"The {what} is damaged, or of a kind that Gesso cannot read."
        raise GessoError(Code.FILE, cause, "Save it as PNG, JPEG, WebP, TIFF or EXR.") from error
    if picture.mode == "F":  # linear grey, which `convert` would leave black
        grey = np.asarray(picture)[::-1]
        return _of_pixels(ImageData(np.dstack([grey, grey, grey, np.ones_like(grey)]), srgb=False))
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        picture = Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    flat = picture.convert("RGBA")
    alpha = flat.getchannel("A")
    if profile:
        with suppress(OSError, ImageCms.PyCMSError):  # a viewer would ignore a broken one too
            source = picture if picture.mode in ("CMYK", "L") else flat.convert("RGB")
            srgb = ImageCms.createProfile("sRGB")
            flat = ImageCms.profileToProfile(source, io.BytesIO(profile), srgb, outputMode="RGB") or flat
    flat.putalpha(alpha)
    return flat


def read_input_image(image: InputImage) -> Image.Image:
    """As `read_rgba`."""
    return read_rgba(image.content, f"picture {image.name}")


def _of_pixels(picture: ImageData) -> Image.Image:
    pixels = picture.pixels[::-1]
    if pixels.dtype != np.uint8:  # linear and premultiplied
        linear, alpha = torch.from_numpy(np.nan_to_num(pixels)).split(3, 2)
        pixels = to_bytes(torch.cat([to_srgb(linear / alpha.clamp(1e-6, 1)), alpha], 2))
    return Image.fromarray(pixels)


def read_picture(file: bytes | ImageData, name: str) -> Image.Image:
    """On grey where it is transparent."""
    return on_grey(read_rgba(file, f"reference picture {name}"))


def on_grey(picture: Image.Image) -> Image.Image:
    """From RGBA to RGB."""
    return Image.composite(picture.convert("RGB"), Image.new("RGB", picture.size, GREY), picture)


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
