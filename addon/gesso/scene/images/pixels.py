"""Blender's images as arrays, exactly as Blender decodes them."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, UDIMTile
from numpy.typing import NDArray

from gesso.scene import images
from gesso_backend.core.data import Floats, ImageData
from gesso_backend.core.errors import Code, GessoError


def read_tiles(image: Image) -> dict[int, ImageData]:
    """RGBA, by UDIM number, or under PLAIN."""
    if image.source != "TILED":
        return {images.PLAIN: _read(image, image.name)}
    require_saved_tiles(image)
    return {tile.number: _read_tile(image, tile) for tile in image.tiles}


def require_saved_tiles(image: Image) -> None:
    """Python can read a tile only from its file."""
    if image.source == "TILED" and image.is_dirty:
        raise GessoError(Code.INPUT, f'The UDIM image "{image.name}" has unsaved changes.', "Save or pack it first.")


def as_floats(values: NDArray[Any]) -> Floats:
    """Bytes go from 0 to 1, and floats stay as they are."""
    return values / np.float32(255) if values.dtype == np.uint8 else values


def is_readable(image: Image) -> bool:
    """Not one whose file is missing or damaged."""
    return image.source == "TILED" or bool(image.size[0])


def require_readable(image: Image) -> None:
    if not is_readable(image):
        raise _missing(image.name)


def is_plain(image: Image | None) -> bool:
    """Readable, and without UDIM tiles."""
    return bool(image and image.source != "TILED" and image.size[0])


def tiles_of(image: Image) -> list[int]:
    return [tile.number for tile in image.tiles] if image.source == "TILED" else [images.PLAIN]


def tile_file(image: Image, number: int) -> bytes | None:
    """As it is packed, or on the disk."""
    for packed in image.packed_files:
        if number in (images.PLAIN, packed.tile_number):
            return bytes(packed.packed_file.data)
    name = bpy.path.abspath(image.filepath_raw, library=image.library).replace("<UDIM>", str(number))
    path = Path(name.replace("<UVTILE>", f"u{(number - 1) % 10 + 1}_v{(number - 1001) // 10 + 1}"))
    return path.read_bytes() if path.is_file() else None


def _read_tile(image: Image, tile: UDIMTile) -> ImageData:
    """Python sees only the first tile's pixels, so each is opened as an image of its own."""
    if file := tile_file(image, tile.number):
        single = images.from_file(file)
    elif tile.is_generated_tile:
        single = bpy.data.images.new("Gesso", tile.generated_width, tile.generated_height, alpha=True)
        single.generated_type, single.generated_color = tile.generated_type, tile.generated_color
    else:
        raise _missing(f"{image.name}, tile {tile.number}")
    with images.temporary(single):
        single.colorspace_settings.name, single.alpha_mode = image.colorspace_settings.name, image.alpha_mode
        return _read(single, image.name)


def _read(image: Image, name: str) -> ImageData:
    width, height = image.size
    if not width * height:
        raise _missing(name)
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.channels < 4:
        pixels = np.concatenate([np.broadcast_to(pixels, (height, width, 3)), np.ones_like(pixels[..., :1])], 2)
    if image.is_float:
        return ImageData(pixels, srgb=False)
    settings = image.colorspace_settings
    pixels *= 255
    is_srgb = not settings.is_data and "Linear" not in settings.name
    return ImageData(np.rint(pixels, out=pixels).astype(np.uint8), is_srgb)


def _missing(name: str) -> GessoError:
    cause = f'The file of the image "{name}" is missing or damaged.'
    return GessoError(Code.FILE, cause, "Use File > External Data > Find Missing Files.")
