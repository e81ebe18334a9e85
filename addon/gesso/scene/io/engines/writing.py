"""From the scene's objects to an engine's files."""

import importlib
import re
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Object

from gesso.scene.images import pixels
from gesso.scene.io import files
from gesso.scene.io.engines import baking, geometry, hierarchy, layout, parts
from gesso.scene.io.exporting import losses, principled
from gesso.scene.io.formats.common import Target
from gesso.scene.io.map_files import Exported
from gesso.scene.io.outputs import Outputs
from gesso.scene.shading import materials
from gesso_backend.core.errors import Code, GessoError


def add_to(outputs: Outputs, path: Path, preset: str, objects: list[Object], keep_position: bool = False) -> Exported:
    """In this Blender, whose scene it alters."""
    gathered, notes = parts.gather(objects)
    target = target_for(outputs, path)
    notes += write(target, preset, gathered, keep_position)
    return Exported(collect(outputs, target, path), notes)


def target_for(outputs: Outputs, path: Path) -> Target:
    """The asset is named after the file, without the prefix that Unreal's users give a mesh."""
    outputs.require_free(files.asset_of(path), path)
    name = hierarchy.plain_name(re.sub(r"^(SM|SK|SKM)_", "", path.stem)) or "Asset"
    return replace(files.target_for(files.Output(outputs, path), embeds=path.suffix.lower() == ".glb"), name=name)


def collect(outputs: Outputs, target: Target, path: Path) -> list[Path]:
    """Adds what `write` made to the outputs. Returns where it will lie, the main file first."""
    sidecars = files.add_sidecars(outputs, target, path)
    outputs.add_for(files.asset_of(path), target.file, path)
    return [path, *sidecars]


def write(target: Target, preset: str, objects: list[Object], keep_position: bool) -> list[str]:
    """Of objects that `parts.gather` found, into the target's scratch folder. Returns notes."""
    is_fbx = target.file.suffix == ".fbx"
    with files.writing(target):
        hierarchy.isolate(objects)
        bpy.ops.object.make_local(type="ALL")
        hierarchy.put_rigs_at_rest()
        notes = geometry.realize()
        if not layout.one_for_each_mesh():
            raise GessoError(Code.INPUT, "There are no faces to export.")
        by_mesh = parts.of_each(bpy.context.scene.objects)
        for collider in (each for own in by_mesh.values() for each in own.colliders):
            collider.data = collider.data.copy()
            collider.data.materials.clear()
        notes += _prepare_materials(keep_unlit=not is_fbx)
        if not keep_position:  # after baking, for which the place in the world may count
            hierarchy.move_to_origin(by_mesh)
        hierarchy.name_after(target.name, by_mesh)
        hierarchy.name_materials_after(target.name)
        notes += losses.for_engine(is_fbx)
        module = importlib.import_module(f"{__package__}.{'as_fbx' if is_fbx else 'as_gltf'}")  # FBX's loads its add-on
        return notes + getattr(module, f"for_{preset}")(target, by_mesh)


def _prepare_materials(keep_unlit: bool) -> list[str]:
    layout.split_tiles()
    layout.drop_unused_slots()
    for image in (image for material in materials.in_scene() for image in materials.images_in(material)):
        pixels.require_readable(image)
    notes = principled.convert_all(keep_unlit, materials.in_scene())
    layout.put_colour_uvs_first()
    for obj in layout.one_for_each_mesh():
        geometry.triangulate(obj.data)
    return notes + baking.bake_computed_inputs()
