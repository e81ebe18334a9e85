"""The asset's objects as an engine should find them: alone, at rest, on the origin and under the asset's name."""

import re
from collections.abc import Iterable, Mapping

import bpy
from bpy.types import ID, Object
from mathutils import Matrix

from gesso.scene.io.engines.parts import MeshParts
from gesso.scene.io.exporting import export_scene, naming
from gesso.scene.shading import materials

_NAME_BYTES = 48  # leaves room for an engine's prefixes and suffixes in Blender's 63


def isolate(objects: list[Object]) -> None:
    """They become all that the scene has. The others stay in the file, so that a modifier's cutter still works."""
    scene, wanted = bpy.context.scene, set(objects)
    export_scene.show_only(wanted)
    for obj in [obj for obj in objects if obj.parent and obj.parent not in wanted]:
        if _moves(obj):  # whose keys are in the parent's space
            stand_in = add_empty(f"{obj.parent.name}_transform")
            stand_in.matrix_world = obj.matrix_world @ obj.matrix_basis.inverted_safe()
            obj.parent, obj.parent_type, obj.matrix_parent_inverse = stand_in, "OBJECT", Matrix()
        else:
            obj.parent, obj.matrix_world = None, obj.matrix_world.copy()
    scene.view_layers[0].update()


def put_rigs_at_rest() -> None:
    """An engine takes the pose in the file for the reference pose. Every action stays, in a muted track."""
    for rig in [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]:
        data = rig.animation_data or rig.animation_data_create()
        stashed = {strip.action for track in data.nla_tracks for strip in track.strips}
        for action in filter(None, (data.action, *export_scene.spare_actions([rig]))):
            if action not in stashed:
                data.nla_tracks.new().strips.new(action.name, int(action.frame_range[0]), action)
                stashed.add(action)
        data.use_tweak_mode, data.action, rig.data.pose_position = False, None, "POSE"
        for track in data.nla_tracks:
            track.mute = True
        for bone in rig.pose.bones:
            bone.matrix_basis = Matrix()
    bpy.context.view_layer.update()


def move_to_origin(by_mesh: Mapping[Object, MeshParts]) -> None:
    """An engine's pivot is the file's origin. Several separate objects are a level, and stay where they are."""
    objects = bpy.context.scene.objects
    parts = {part for each in by_mesh.values() for part in (*each.lods, *each.colliders)}
    roots = [obj for obj in objects if not obj.parent]
    skinned = {obj for obj in roots if obj.type == "MESH" and obj.find_armature()}
    main = [obj for obj in roots if obj not in parts | skinned]
    if len(main) == 1 and not any(map(_moves, roots)):
        shift = main[0].matrix_world.translation.copy()
        for obj in roots:
            obj.location -= shift
        bpy.context.view_layer.update()


def name_after(asset: str, by_mesh: Mapping[Object, MeshParts]) -> None:
    """The only mesh gets the asset's name. Several keep theirs, by which a game finds them. Parts follow later."""
    parts = {part for each in by_mesh.values() for part in (*each.lods, *each.colliders)}
    meshes = [obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj not in parts]
    if len(meshes) == 1:
        rename(meshes[0], asset)
    for obj in by_mesh if len(meshes) > 1 else ():
        rename(obj, _cut(obj.name.removesuffix("_LOD0")))


def name_materials_after(asset: str) -> None:
    """So that no two assets' materials, and so textures, share a name in a project."""
    used = materials.in_scene()
    own = [re.sub(rf"(?i)^(M_|MI_)?({re.escape(asset)}(_|$))?", "", plain_name(each.name)) for each in used]
    names = _distinct(_cut(name.rstrip("_")) for name in naming.renamed(asset, own))
    for number, material in enumerate(used):  # out of each other's way
        material.name = f"gesso {number}"
    for material, name in zip(used, names, strict=True):
        rename(material, name)


def plain_name(text: str) -> str:
    """As engines take it, for a file too."""
    return _cut(re.sub(r"\W+", "_", text)).strip("_")


def rename(data: ID, name: str) -> None:
    """Whatever else has the name gives it up. An object's own mesh follows."""
    store = bpy.data.objects if isinstance(data, Object) else bpy.data.materials
    if (holder := store.get((name, None))) and holder != data:
        holder.name = f"{_cut(name)}_2"
    data.name = name
    if isinstance(data, Object) and data.type == "MESH" and data.data.users == 1:
        data.data.name = name


def add_empty(name: str) -> Object:
    bpy.context.scene.collection.objects.link(empty := bpy.data.objects.new(name, None))
    rename(empty, name)
    return empty


def place_beside(obj: Object, other: Object) -> None:
    """It gets the other's parent, and stays where it is."""
    bpy.context.view_layer.update()
    place = obj.matrix_world.copy()
    obj.parent, obj.parent_type, obj.parent_bone = other.parent, other.parent_type, other.parent_bone
    obj.matrix_parent_inverse = other.matrix_parent_inverse
    obj.matrix_world = place


def group(name: str, levels: list[Object]) -> Object:
    """An empty in the place of the first, with them as its children. It takes over that one's motion and children."""
    main, empty = levels[0], add_empty(name)
    bpy.context.view_layer.update()
    places = [main.matrix_world.inverted_safe() @ obj.matrix_world for obj in levels]
    export_scene.stand_in_for(main, empty)
    if main.animation_data:
        main.animation_data.action = None
    for child in set(main.children) - set(levels):
        inverse = child.matrix_parent_inverse.copy()
        child.parent, child.matrix_parent_inverse = empty, inverse
    for obj, place in zip(levels, places, strict=True):
        obj.parent, obj.parent_type, obj.matrix_parent_inverse, obj.matrix_basis = empty, "OBJECT", Matrix(), place
    return empty


def _moves(obj: Object) -> bool:
    return bool(obj.animation_data and (obj.animation_data.action or obj.animation_data.drivers))


def _cut(name: str) -> str:
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


def _distinct(names: Iterable[str]) -> list[str]:
    """Even on a disk that ignores case."""
    found: dict[str, str] = {}
    for name in names:
        name += f"_{len(found) + 1}" if name.casefold() in found else ""
        found[name.casefold()] = name
    return [*found.values()]
