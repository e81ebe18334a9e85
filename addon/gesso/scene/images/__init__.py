"""Results as packed images that carry their recipe."""

import json
import re
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Image

from gesso_backend.core.data import Floats, Texture

RECIPE = "gesso_recipe"
PLAIN = 0  # stands for the tile of an image that has none
_CHECKSUM = "gesso_checksum"
_STEM_BYTES = 40  # a name holds 63


@dataclass(frozen=True)
class Encoding:
    """How Blender is to read an image's values."""

    colour_space: str | None = None  # None leaves it to the file: sRGB for bytes, and linear for floats
    is_data: bool = False
    alpha_mode: str | None = None

    @classmethod
    def of(cls, image: Image) -> "Encoding":
        settings = image.colorspace_settings
        if image.is_float:
            return cls(is_data=settings.is_data)
        return cls(settings.name, settings.is_data, image.alpha_mode)

    def apply(self, image: Image) -> None:
        if self.is_data:
            image.colorspace_settings.is_data = True  # "Non-Color", by whichever name this OCIO setup has for it
        elif self.colour_space:
            image.colorspace_settings.name = self.colour_space
        image.alpha_mode = self.alpha_mode or image.alpha_mode


def new_result(name: str, tiles: Mapping[int, Texture], recipe: dict[str, Any], encoding: Encoding) -> Image:
    """Packing the files as they are spares Blender's main thread from encoding them."""
    files = {tile: _as_file(each) for tile, each in sorted(tiles.items())}
    suffix = ".png" if all(isinstance(each, bytes) for each in tiles.values()) else ".exr"
    checksum = _checksum(list(files.values()))
    # With the checksum, no two results share a name.
    stem = re.sub(r"\W+", "_", name).encode()[:_STEM_BYTES].decode(errors="ignore")
    image = from_file(files[PLAIN]) if PLAIN in files else _tiled(files, suffix)
    rename(image, f"{stem}_{checksum}", suffix)
    encoding.apply(image)
    if suffix == ".exr":
        image.alpha_mode = "PREMUL"
    image[RECIPE], image[_CHECKSUM] = json.dumps(recipe, ensure_ascii=False), checksum
    return image


def rename(image: Image, name: str, suffix: str) -> None:
    """A packed one. Exporters name its file after the image or after its path, so the two must agree."""
    image.name = name
    image.filepath_raw = f"//textures/{image.name}{'.<UDIM>' if image.source == 'TILED' else ''}{suffix}"
    for packed in image.packed_files:
        packed.filepath = image.filepath_raw.replace("<UDIM>", str(packed.tile_number))


def from_file(file: bytes) -> Image:
    is_exr = file.startswith(b"v/1\x01")
    image = bpy.data.images.new("Gesso", 1, 1, float_buffer=is_exr)  # which picks the colour space
    image.pack(data=file, data_len=len(file))
    image.source = "FILE"
    return image


def as_png(texels: Floats) -> bytes:
    """texels: (height, width, 4) as the file is to store them, row 0 at v = 0. In memory, where no write can fail."""
    return _encoded(texels, alpha=bool(texels[..., 3].min() < 1), is_data=True)


@contextmanager
def temporary(image: Image) -> Iterator[Image]:
    try:
        yield image
    finally:
        bpy.data.images.remove(image)


def is_untouched_result(image: Image) -> bool:
    files = [packed.packed_file.data for packed in image.packed_files]
    return bool(_CHECKSUM in image and files and not image.is_dirty and _checksum(files) == image[_CHECKSUM])


def _tiled(files: Mapping[int, bytes], suffix: str) -> Image:
    """Python can pack only the first tile from memory, so they go by way of the disk."""
    with tempfile.TemporaryDirectory(prefix="gesso-") as folder:
        for tile, file in files.items():
            Path(folder, f"tile.{tile}{suffix}").write_bytes(file)
        image = bpy.data.images.load(str(Path(folder, f"tile.{min(files)}{suffix}")))
        image.source = "TILED"
        image.reload()  # which finds the other tiles
        image.pack()
    return image


def _as_file(texture: Texture) -> bytes:
    """Floats become an EXR."""
    return texture if isinstance(texture, bytes) else _encoded(texture, alpha=True, float_buffer=True)


def _encoded(texels: Floats, **settings: bool) -> bytes:
    """The file that Blender packs for a new image with those settings."""
    with temporary(bpy.data.images.new("Gesso", texels.shape[1], texels.shape[0], **settings)) as image:
        image.pixels.foreach_set(np.ascontiguousarray(texels, np.float32).ravel())
        image.pack()
        return bytes(image.packed_file.data)


def _checksum(files: list[bytes]) -> str:
    return f"{zlib.crc32(b''.join(files)):08x}"
