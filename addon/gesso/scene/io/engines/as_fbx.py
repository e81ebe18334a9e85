"""Unreal's and Unity's conventions, in FBX."""

from collections.abc import Mapping
from pathlib import Path

import bpy
from bpy.types import Material, Object
from bpy_extras.io_utils import axis_conversion
from mathutils import Matrix

from gesso.scene.images import PLAIN
from gesso.scene.io import map_files
from gesso.scene.io.engines import fbx_space, hierarchy, layout
from gesso.scene.io.engines.parts import MeshParts
from gesso.scene.io.exporting import naming, principled
from gesso.scene.io.formats import fbx
from gesso.scene.io.formats.common import Target
from gesso.scene.io.formats.fbx_tree import Tree
from gesso.scene.shading import materials, node_search, opacity
from gesso_backend.core.data import COLOUR, EMISSION

_INPUTS = {COLOUR: "Base Color", EMISSION: "Emission Color", "normal": "Normal"}  # the maps that engines connect


def for_unreal(target: Target, by_mesh: Mapping[Object, MeshParts]) -> list[str]:
    """Centimetres with Z up, and levels of detail in a LOD group. A collider finds its mesh by that one's name."""
    for obj, parts in by_mesh.items():
        if parts.lods:
            _group_levels(obj, parts)["fbx_type"] = "LodGroup"
        for number, collider in enumerate(parts.colliders):
            hierarchy.rename(collider, f"{naming.role(collider.name)['before'] or 'UCX_'}{obj.name}_{number:02}")
            hierarchy.place_beside(collider, obj.parent if parts.lods else obj)  # a group's children are all levels
    rigs = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    if len(rigs) == 1:  # Unreal makes a bone of the object too, unless that is called Armature. It needs one root
        has_one_root = sum(not bone.parent for bone in rigs[0].data.bones) == 1
        hierarchy.rename(rigs[0], "Armature" if has_one_root else f"{target.name}_root")
    notes = _write_textures(target, "unreal")
    for material in materials.in_scene():
        hierarchy.rename(material, f"M_{material.name}")
    tree, on_animation = _exported(target, bone_axis="Y")
    fbx_space.convert(tree, centimetres=1, y_up=False)
    tree.write(target.file)
    return notes + on_animation


def for_unity(target: Target, by_mesh: Mapping[Object, MeshParts]) -> list[str]:
    """Metres with Y up, and levels of detail by their names. It has no names for colliders, so those are invisible."""
    for obj, parts in by_mesh.items():
        for number, collider in enumerate(parts.colliders):
            hierarchy.rename(collider, f"{obj.name}_Collider{f'_{number + 1}' if number else ''}")
        if parts.lods:
            _group_levels(obj, parts)
    colliders = {collider.name for parts in by_mesh.values() for collider in parts.colliders}
    notes = _write_textures(target, "unity")
    tree, on_animation = _exported(target, bone_axis="Z")  # which the change of axes makes Y again
    fbx_space.convert(tree, centimetres=100, y_up=True)
    for model in tree.of_class(b"Model"):
        if model.name in colliders:
            model.put_property(b"Visibility", b"Visibility", "D", 0.0, flags=b"A")
    tree.write(target.file)
    return notes + on_animation


def _group_levels(obj: Object, parts: MeshParts) -> Object:
    name, levels = obj.name, [obj, *parts.lods]
    for number, level in enumerate(levels):
        hierarchy.rename(level, f"{name}_LOD{number}")
    group = hierarchy.group(name, levels)
    if obj.find_armature():  # under the rig, the group would count as a bone
        bpy.context.view_layer.update()
        group.parent, group.matrix_world = None, group.matrix_world.copy()
    for level in levels:  # the exporter writes them in this order, and Unreal numbers them so
        bpy.context.scene.collection.objects.unlink(level)
        bpy.context.scene.collection.objects.link(level)
    return group


def _exported(target: Target, bone_axis: str) -> tuple[Tree, list[str]]:
    """In Blender's own axes and unit."""
    # The exporter turns the bones to their new axis, and whatever hangs on them along with them.
    unturn = axis_conversion(from_forward="X", from_up=bone_axis, to_forward="X", to_up="Y").inverted().to_4x4()
    for obj in bpy.context.scene.objects:
        if obj.parent and obj.parent_type == "BONE" and (bone := obj.parent.data.bones.get(obj.parent_bone)):
            tail = Matrix.Translation((0, bone.length, 0))  # which Blender parents to
            obj.matrix_parent_inverse = tail.inverted() @ unturn @ tail @ obj.matrix_parent_inverse
    bpy.context.view_layer.update()
    return fbx.exported(
        target,
        target.textures.name,
        axis_forward="Y",
        axis_up="Z",
        apply_scale_options="FBX_SCALE_ALL",
        primary_bone_axis=bone_axis,
        mesh_smooth_type="FACE",  # without which Unreal warns
        use_mesh_modifiers=False,
    )


def _write_textures(target: Target, preset: str) -> list[str]:
    """Beside the file, packed for the engine. The materials then show those. Returns notes."""
    by_use, notes = map_files.planned(layout.one_for_each_mesh(), target.textures, preset, None, asset=())
    for file, content in map_files.encoded(dict.fromkeys(by_use.values())):
        target.textures.mkdir(exist_ok=True)
        file.path.write_bytes(content)
    for material in materials.in_scene():
        own = {kind: by_use[material, kind, PLAIN].path for kind in _INPUTS if (material, kind, PLAIN) in by_use}
        _show_files(material, own)
    return notes


def _show_files(material: Material, files: Mapping[str, Path]) -> None:
    """FBX has no place for packed channels, so the other inputs become constants."""
    if not (shader := principled.plain_shader(material)):
        return
    tree, is_cut_out = material.node_tree, bool(opacity.of(material).mask)
    for socket in [socket for socket in shader.inputs if socket.is_linked]:
        if (source := node_search.trace(socket)).constant and socket.type in ("RGBA", "VALUE"):
            socket.default_value = (*source.scale, 1) if socket.type == "RGBA" else source.scale[0]
        tree.links.remove(socket.links[0])
    for kind, file in files.items():
        texture, socket = tree.nodes.new("ShaderNodeTexImage"), shader.inputs[_INPUTS[kind]]
        texture.image = bpy.data.images.load(str(file), check_existing=True)
        if kind == "normal":
            tree.links.new((decoder := tree.nodes.new("ShaderNodeNormalMap")).outputs["Normal"], socket)
            socket = decoder.inputs["Color"]
        socket.default_value = (1, 1, 1, 1)  # by which some importers multiply the texture
        tree.links.new(texture.outputs["Color"], socket)
        if kind == COLOUR and is_cut_out:
            tree.links.new(texture.outputs["Alpha"], shader.inputs["Alpha"])
