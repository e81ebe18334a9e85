"""Pictures that an option names either by their path or as one of Blender's images."""

import bpy
from bpy.types import Image

from gesso.scene.images import picture_files
from gesso_backend.core.data import InputImage


def require(name: str) -> None:
    picture_files.require_picture(name, "picture")


def read(name: str) -> InputImage:
    file = picture_files.picture_file(name)
    return InputImage(file.name if file else name, picture_files.read_picture(name))


def loaded(name: str) -> Image:
    if not (file := picture_files.picture_file(name)):
        return bpy.data.images[name]
    return bpy.data.images.load(str(file), check_existing=True)
