"""Masks that are brushed on. A mesh's own UVs may overlap or be missing, so each mask has a layout of its own.

The mask is an image whose alpha counts, whatever the brush's colour. It keeps the layout, and its object keeps it.
"""

import zlib
from collections.abc import Generator

import bpy
import numpy as np
from bpy.types import Image, Object

from gesso.features.texture.unwrapping import Faces, unwrap
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import targets
from gesso.scene.geometry import evaluation, meshes
from gesso_backend.core.data import Floats
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Progress

_MASK = "gesso_mask"  # on an object
_LAYOUT, _FACES = "gesso_layout", "gesso_faces"  # on an image
_SIZE = 1024


def is_brushed(image: Image | None) -> bool:
    return image is not None and _LAYOUT in image


def of(obj: Object) -> Image | None:
    """Its mask, unless it has had other faces since."""
    image = obj.get(_MASK)
    return image if image and image.get(_FACES) == _checksum(obj) else None


def layout(image: Image) -> Floats:
    """(face corners, 2), of the mesh without its modifiers."""
    return np.frombuffer(image[_LAYOUT], np.float32).reshape(-1, 2).copy()


def triangle_uvs(obj: Object, image: Image) -> Floats | None:
    """(triangles, 3, 2), as the viewport shows the object. None if the mask is another object's."""
    if obj.get(_MASK) != image:
        return None
    if not of(obj):
        raise GessoError(Code.CHANGED, f'"{obj.name}" has other faces than its mask was painted on.', "Paint it again.")
    meshes.require_room_for_map(obj)
    (surface,) = evaluation.read_with_map([(obj, None)], name := meshes.unused_map_name([obj.data]), [layout(image)])
    return surface.uvs(name, np.ones(len(surface.slots), bool))


def replace(obj: Object, uvs: Floats) -> Image:
    """Gives it an empty one."""
    if (old := obj.get(_MASK)) and old.users == 1:
        bpy.data.images.remove(old)
    image = obj[_MASK] = bpy.data.images.new(f"{obj.name[:40]} Mask", _SIZE, _SIZE, alpha=True)
    image.generated_color = 0, 0, 0, 0
    image[_LAYOUT], image[_FACES] = uvs.astype(np.float32).tobytes(), _checksum(obj)
    return image


def _checksum(obj: Object) -> str:
    return f"{zlib.crc32(meshes.corner_vertices(obj.data).data):08x}"


class MaskSteps(JobSteps):
    """Makes an empty mask. It is a job because the unwrapping takes a background Blender."""

    kind = "texture"

    def __init__(self, obj: Object) -> None:
        self._uid, self._faces = obj.session_uid, _checksum(obj)
        self._piece = Faces.of(obj, np.ones(len(obj.data.polygons), bool))
        self._uvs: Floats

    def stages(self) -> Generator[Update, None, None]:
        yield Progress("Making the mask")
        (self._uvs,) = yield from unwrap([self._piece])

    def apply(self) -> Result:
        if not (obj := targets.by_uid().get(self._uid)) or obj.type != "MESH" or _checksum(obj) != self._faces:
            raise GessoError(Code.CHANGED, "The mesh changed while its mask was being made.", "Click Paint Mask again.")
        return Result([obj], [replace(obj, self._uvs)], 0, [], {}, [])
