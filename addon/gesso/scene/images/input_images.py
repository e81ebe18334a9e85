"""Pictures that an option names either by their path or as one of Blender's images."""

import bpy
from bpy.types import Image

from gesso.scene.images import PLAIN, picture_files, pixels
from gesso_backend.core.data import InputImage
from gesso_backend.core.errors import Code, GessoError


def require(name: str) -> None:
    if picture_files.picture_file(name):
        picture_files.require_picture(name, "picture")
    elif bpy.data.images[name].source in ("TILED", "VIEWER"):
        raise GessoError(Code.INPUT, f'"{name}" is a render or a set of tiles.', "Save it as one picture first.")


def read(name: str) -> InputImage:
    if file := picture_files.picture_file(name):
        return InputImage(file.name, picture_files.read_picture(name))
    image = bpy.data.images[name]
    if picture_files.is_layered(image):
        return InputImage(name, picture_files.first_layer(image))
    # Blender ignores a photograph's rotation and colour profile, so an unedited one goes as its file.
    as_stored = image.source == "FILE" and not (image.is_dirty or image.is_float)
    if as_stored and image.file_format in ("JPEG", "PNG", "WEBP") and (stored := pixels.tile_file(image, PLAIN)):
        return InputImage(name, stored)
    return InputImage(name, pixels.read_tiles(image)[PLAIN])


def loaded(name: str) -> Image:
    if not (file := picture_files.picture_file(name)):
        return bpy.data.images[name]
    return bpy.data.images.load(str(file), check_existing=True)
