"""Reading the user's pictures as they were meant."""

import io
from contextlib import suppress

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.mesh_requests import Shown
from gesso_backend.geometry.colour import to_srgb

MAX_PIXELS = 120_000_000


def read_rgba(file: bytes, what: str) -> Image.Image:
    """Upright, as RGBA in 8-bit sRGB. `what` names it in an error."""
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
        raise GessoError(Code.FILE, cause, "Save it as PNG, JPEG, WebP or TIFF.") from error
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        picture = Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype(np.uint8))
    flat = picture.convert("RGBA")
    alpha = flat.getchannel("A")
    if profile:
        with suppress(OSError, ImageCms.PyCMSError):  # a viewer would ignore a broken one too
            source = picture if picture.mode in ("CMYK", "L") else flat.convert("RGB")
            flat = (
                ImageCms.profileToProfile(source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
                or flat
            )
    flat.putalpha(alpha)
    return flat


def read_shown(shown: Shown) -> Image.Image:
    """As `read_rgba`."""
    if isinstance(shown.content, bytes):
        return read_rgba(shown.content, f"picture {shown.name}")
    pixels = shown.content.pixels[::-1]
    if pixels.dtype != np.uint8:  # linear and premultiplied
        linear, alpha = torch.from_numpy(np.nan_to_num(pixels)).split(3, 2)
        straight = torch.cat([to_srgb(linear / alpha.clamp_min(1e-6)), alpha.clamp(0, 1)], 2)
        pixels = (255 * straight).round().byte().numpy()
    return Image.fromarray(pixels)
