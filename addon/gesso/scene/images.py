"""Results as packed images that carry their recipe."""

import json
import zlib
from typing import Any

import bpy
from bpy.types import Image

RECIPE = "gesso_recipe"
_CHECKSUM = "gesso_checksum"


def new_result(name: str, png: bytes, recipe: dict[str, Any]) -> Image:
    """Packing the file as it is spares Blender's main thread from encoding it."""
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=png, data_len=len(png))
    image.source = "FILE"
    # Exporters and Unpack name their files after this, so two results must never share one.
    image.filepath_raw = f"//textures/{bpy.path.clean_name(name)}_{_checksum(png)}.png"
    image[RECIPE], image[_CHECKSUM] = json.dumps(recipe, ensure_ascii=False), _checksum(png)
    return image


def is_untouched_result(image: Image) -> bool:
    packed = image.packed_file
    return bool(_CHECKSUM in image and packed and not image.is_dirty and _checksum(packed.data) == image[_CHECKSUM])


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
