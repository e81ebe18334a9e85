"""What of the scene Blender's exporter cannot put into a file of each format."""

from collections.abc import Callable

import bpy

from gesso.scene.io.exporting import export_scene, paint, principled
from gesso.scene.shading import materials, node_search
from gesso_backend.core.errors import listing


def _has_type(*types: str) -> bool:
    return any(obj.type in types for obj in bpy.context.scene.objects)


def _meshes() -> list[bpy.types.Mesh]:
    return [obj.data for obj in bpy.context.scene.objects if obj.type == "MESH"]


def _has_properties() -> bool:
    owners = *bpy.context.scene.objects, *_meshes(), *bpy.data.materials
    keys = (key for owner in owners for key in owner.keys() if key not in owner.bl_rna.properties)  # noqa: SIM118
    return any(not key.startswith("gesso") for key in keys)


def _has_occlusion() -> bool:
    return any(materials.feeding(materials.map_inputs(each, "occlusion")) for each in paint.painted_materials())


# Each thing, whether the scene has it, and the formats that lose it.
_THINGS: dict[str, tuple[Callable[[], bool], tuple[str, ...]]] = {
    "cameras": (lambda: _has_type("CAMERA"), ("OBJ",)),
    "lights": (lambda: _has_type("LIGHT"), ("OBJ",)),
    "area lights": (lambda: any(light.type == "AREA" and light.users for light in bpy.data.lights), ("glTF",)),
    "empties": (
        lambda: any(obj.type == "EMPTY" and not obj.is_instancer for obj in bpy.context.scene.objects),
        ("OBJ",),
    ),
    "volumes and strokes": (lambda: _has_type("VOLUME", "GREASEPENCIL"), ("OBJ", "FBX", "glTF")),
    "rigs": (lambda: _has_type("ARMATURE"), ("OBJ",)),
    "shape keys": (lambda: any(mesh.shape_keys for mesh in _meshes()), ("OBJ",)),
    "animation": (lambda: any(map(export_scene.actions, export_scene.animation_data())), ("OBJ",)),
    "animation clips besides the active one": (export_scene.has_several_clips, ("USD",)),
    "UV maps besides the paint's": (lambda: any(len(mesh.uv_layers) > 1 for mesh in _meshes()), ("OBJ",)),
    "vertex colours besides the first set": (
        lambda: any(len(mesh.color_attributes) > 1 for mesh in _meshes()),
        ("OBJ",),
    ),
    "occlusion maps": (_has_occlusion, ("OBJ", "FBX", "USD")),
    "custom properties": (_has_properties, ("OBJ",)),
}


def notes(format_: str) -> list[str]:
    found = []
    if lost := [thing for thing, (is_there, formats) in _THINGS.items() if format_ in formats and is_there()]:
        found.append(f"{format_} cannot take these, so they were left out: {', '.join(lost)}.")
    if names := principled.computed_inputs(material for material in bpy.data.materials if material.users):
        found.append(f"{format_} cannot take the procedural textures of {listing(names)}. Bake them to images first.")
    modified = [obj for obj in bpy.context.scene.objects if any(each.type != "ARMATURE" for each in obj.modifiers)]
    if format_ != "OBJ" and (names := [obj.name for obj in modified if getattr(obj.data, "shape_keys", None)]):
        found.append(
            f"Exporting applies the modifiers of {listing(names)}, which can drop shape keys. A .blend keeps both."
        )
    if format_ in ("OBJ", "FBX") and any(image.source == "TILED" and image.users for image in bpy.data.images):
        found.append(f"{format_} cannot name UDIM tiles. Use --textures to get them as files.")
    return found


def for_engine(is_fbx: bool) -> list[str]:
    """Once all that can be baked has been."""
    found, shown = [], materials.in_scene()
    if names := principled.computed_inputs(shown):
        remedy = "Give their faces UVs inside the unit square."
        found.append(f"The procedural textures of {listing(names)} could not be baked, and were left out. {remedy}")
    sources = {each.name: node_search.trace(inputs[0]) for each in shown if (inputs := materials.colour_inputs(each))}
    if is_fbx and (names := [name for name, source in sources.items() if source.attribute is not None]):
        found.append(
            f"The colour of {listing(names)} is in the vertex colours. Connect those in the engine's material."
        )
    return found
