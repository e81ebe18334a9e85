"""Results as packed images that carry their recipe."""

import json
import re
import zlib
from typing import Any

import bpy
from bpy.types import Image

RECIPE = "gesso_recipe"
_CHECKSUM = "gesso_checksum"
_STEM_BYTES = 48  # a name holds 63


def new_result(name: str, png: bytes, recipe: dict[str, Any]) -> Image:
    """Packing the file as it is spares Blender's main thread from encoding it."""
    # Exporters name the file after the image or after its path, so the two agree, and no two results share them.
    stem = re.sub(r"\W+", "_", name).encode()[:_STEM_BYTES].decode(errors="ignore")
    image = bpy.data.images.new(f"{stem}_{_checksum(png)}", 1, 1)
    image.pack(data=png, data_len=len(png))
    image.source = "FILE"
    image.filepath_raw = f"//textures/{image.name}.png"
    image[RECIPE], image[_CHECKSUM] = json.dumps(recipe, ensure_ascii=False), _checksum(png)
    return image


def is_untouched_result(image: Image) -> bool:
    packed = image.packed_file
    return bool(_CHECKSUM in image and packed and not image.is_dirty and _checksum(packed.data) == image[_CHECKSUM])


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
