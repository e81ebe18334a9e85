"""Reading the pictures that options name: by their paths, or as Blender's images."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image
from numpy.typing import NDArray

from gesso.scene import images
from gesso.scene.images import pixels, tiff
from gesso_backend.core.data import MAX_PIXELS, ImageData
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Refers

MAX_PICTURE_BYTES = 300 * 10**6
_ONLY_BLENDER_READS = (".exr", ".hdr", ".dpx", ".cin")
_AS_STORED = images.Encoding(is_data=True, alpha_mode="CHANNEL_PACKED")
_LONGEST_SIDE = 2048  # of pixels that are sent as floats. No model or projection uses more


def picture_path(name: str) -> Path:
    return Path(bpy.path.abspath(name.strip().strip('"'))).expanduser().absolute()


def require_picture(name: str, what: str) -> None:
    if image := bpy.data.images.get(name):
        if image.source in ("TILED", "VIEWER"):
            raise GessoError(Code.INPUT, f'"{name}" is a render or a set of tiles.', "Save it as one picture first.")
        return
    if not (path := picture_path(name)).is_file():
        raise GessoError(Code.FILE, f"There is no {what} at {path}.")
    if path.stat().st_size > MAX_PICTURE_BYTES:
        cause = f"The {what} {path.name} is over the limit of {MAX_PICTURE_BYTES // 10**6} MB."
        raise GessoError(Code.FILE, cause, "Scale it down.")


def read_picture(name: str) -> bytes | ImageData:
    """The file itself, or the pixels of a kind that the backend cannot read. Those are linear and premultiplied."""
    if not name:
        return b""
    if image := bpy.data.images.get(name):
        return _read_image(image)
    path = picture_path(name)
    try:
        file = path.read_bytes()
    except OSError as error:
        raise GessoError(Code.FILE, f"{error.filename} cannot be read ({error.strerror}).") from error
    layout = tiff.layout(file)
    if not (path.suffix.lower() in _ONLY_BLENDER_READS or (layout and layout.is_deep)):
        return file
    with images.temporary(bpy.data.images.load(str(path))) as image:
        if layout and layout.is_float:  # which Blender would take for sRGB, though such files hold linear light
            _AS_STORED.apply(image)
        elif layout and layout.is_premultiplied:
            image.alpha_mode = "PREMUL"
        if is_layered(image):
            return first_layer(image)
        picture = _scaled_down(image, path.name)
    if layout and layout.is_float and not layout.is_premultiplied:
        picture.pixels[..., :3] *= picture.pixels[..., 3:]
    return picture


def _read_image(image: Image) -> bytes | ImageData:
    if is_layered(image):
        return first_layer(image)
    # Blender ignores a photograph's rotation and colour profile, so an unedited one goes as its file.
    as_stored = image.source == "FILE" and not (image.is_dirty or image.is_float)
    if as_stored and image.file_format in ("JPEG", "PNG", "WEBP") and (stored := pixels.tile_file(image, images.PLAIN)):
        return stored
    return pixels.read_tiles(image)[images.PLAIN]


def is_layered(image: Image) -> bool:
    return not image.size[0] and image.type == "MULTILAYER"  # asking for the size loads it, which sets the type


def first_layer(image: Image) -> ImageData:
    """Of a multilayer EXR, whose pixels Blender shows to Python only by way of another file."""
    scene = bpy.data.scenes.new("Gesso")  # for its output settings
    try:
        scene.render.image_settings.file_format, scene.render.image_settings.color_mode = "OPEN_EXR", "RGBA"
        with tempfile.TemporaryDirectory(prefix="gesso-") as folder:
            image.save_render(file := str(Path(folder, "layer.exr")), scene=scene)
            with images.temporary(bpy.data.images.load(file)) as layer:
                return _scaled_down(layer, image.name)
    except RuntimeError as error:
        raise GessoError(Code.FILE, f"The layers of {image.name} could not be read ({error}).") from error
    finally:
        bpy.data.scenes.remove(scene)


def stored_bytes(file: bytes) -> NDArray[np.uint8]:
    """Of a picture that holds data, with no conversion: (rows, columns, 4), and row 0 is the top."""
    with images.temporary(images.from_file(file)) as image:
        _AS_STORED.apply(image)
        _size(image, "One of the file's pictures")
        return pixels.read_tiles(image)[images.PLAIN].pixels[::-1].astype(np.uint8)


def _scaled_down(image: Image, name: str) -> ImageData:
    width, height = _size(image, f"The picture {name}")
    if (scale := _LONGEST_SIDE / max(width, height)) < 1:
        image.scale(max(round(width * scale), 1), max(round(height * scale), 1))
    return pixels.read_tiles(image)[images.PLAIN]


def _size(image: Image, subject: str) -> tuple[int, int]:
    width, height = image.size
    if not width * height:
        raise GessoError(Code.FILE, f"{subject} is damaged, or of a kind that Gesso cannot read.")
    if width * height > MAX_PIXELS:
        cause = f"{subject} is over the limit of {MAX_PIXELS // 10**6} megapixels."
        raise GessoError(Code.FILE, cause, "Scale it down.")
    return width, height


def picture_file(name: str) -> Path | None:
    """None for one of Blender's images."""
    return None if name in bpy.data.images else picture_path(name)


def stored_file(name: str, refers: Refers) -> Path | None:
    """For a saved recipe: the file that an option names, or that one of Blender's images shows, unedited."""
    if refers == Refers.PICTURE_OR_DATA and not Path(name).is_absolute():
        return None
    if refers == Refers.PICTURE_OR_DATA or not (image := bpy.data.images.get(name)):
        return picture_path(name)
    return file_of(image)


def file_of(image: Image) -> Path | None:
    """None unless the image is that file as it lies on the disk."""
    file = picture_path(image.filepath)
    return file if file.is_file() and not (image.is_dirty or image.packed_file) else None
