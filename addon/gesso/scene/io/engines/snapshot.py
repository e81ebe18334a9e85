"""Carrying objects of the open file to a background Blender, which exports them, so that nothing here changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import bpy
import numpy as np
from bpy.types import Object

from gesso.scene import targets
from gesso.scene.images import pixels
from gesso.scene.io import files
from gesso.scene.io.engines import writing
from gesso.scene.io.exporting import export_scene
from gesso.scene.io.formats.common import COPYRIGHT, Target
from gesso.scene.shading import materials
from gesso_backend.core.data import Floats
from gesso_backend.core.errors import Code, GessoError

_SETTINGS = ("frame_end", "frame_start", "frame_current", "render.fps", "render.fps_base", "unit_settings.scale_length")


@dataclass(frozen=True)
class ExportSnapshot:
    file: str  # a .blend
    collection: str  # in it, with the objects
    actions: list[str]  # that no object refers to
    settings: dict[str, float]  # the scene's, by their paths
    copyright: str
    unsaved: dict[str, tuple[tuple[int, int], Floats]]  # the size and pixels of each image whose strokes the file lacks

    @classmethod
    def of(cls, objects: list[Object], folder: Path) -> Self:
        scene, actions, unsaved = bpy.context.scene, export_scene.spare_actions(objects), {}
        shown = {material for obj in targets.with_instanced(objects) for material in materials.in_slots(obj)}
        for image in {image for material in shown for image in materials.images_in(material) if image.is_dirty}:
            pixels.require_saved_tiles(image)
            image.pixels.foreach_get(values := np.empty(len(image.pixels), np.float32))
            unsaved[image.name] = image.size[:], values
        collection = bpy.data.collections.new("Gesso Export")
        try:
            for obj in objects:
                collection.objects.link(obj)
            bpy.ops.ed.flush_edits()  # Edit Mode and Sculpt Mode work on copies
            file = str(folder / "objects.blend")
            bpy.data.libraries.write(file, {collection, *actions}, path_remap="ABSOLUTE")
            settings = {path: scene.path_resolve(path) for path in _SETTINGS}
            names = [action.name for action in actions]
            return cls(file, collection.name, names, settings, str(scene.get(COPYRIGHT, "")), unsaved)
        except (OSError, RuntimeError) as error:
            raise GessoError(
                Code.FILE, f"The objects could not be copied to {folder}, whose disk may be full."
            ) from error
        finally:
            bpy.data.collections.remove(collection)

    def open(self) -> list[Object]:
        """Replaces the scene."""
        files.clear()
        scene = bpy.context.scene
        with bpy.data.libraries.load(self.file) as (stored, wanted):
            wanted.collections, wanted.actions = [self.collection], [*set(self.actions) & set(stored.actions)]
        for path, value in self.settings.items():
            owner, _, name = path.rpartition(".")
            setattr(scene.path_resolve(owner) if owner else scene, name, value)
        scene[COPYRIGHT] = self.copyright
        for name, (size, values) in self.unsaved.items():
            image = bpy.data.images[name]
            image.scale(*size)
            image.pixels.foreach_set(values)
            image.pack()
        objects = [*wanted.collections[0].objects]
        bpy.data.collections.remove(wanted.collections[0])
        return objects


def write(snapshot: ExportSnapshot, target: Target, preset: str, keep_position: bool) -> list[str]:
    """For the background Blender."""
    return writing.write(target, preset, snapshot.open(), keep_position)
