"""Autodesk FBX, through Blender's importer and exporter."""

from collections import Counter
from pathlib import Path, PureWindowsPath

import bpy

from gesso.scene.io.exporting import export_scene, principled, rebaking
from gesso.scene.io.formats.common import COPYRIGHT, ORIGIN, Imported, Target
from gesso.scene.io.formats.fbx_tree import Element, Tree


def read(path: Path) -> Imported:
    bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)  # or every key would come a frame later
    bpy.context.scene.frame_set(0)
    if bpy.data.actions:
        _name_actions_after_takes(Tree(path))
    for made in (bpy.data.meshes, bpy.data.materials):  # in the order of the file's, by which they are found again
        for index, each in enumerate(sorted(made, key=lambda each: each.session_uid)):
            each[ORIGIN] = str(index)
    return Imported()


def export(target: Target) -> list[str]:
    notes = principled.convert_all(keep_unlit=False) + rebaking.move_all_onto_paint()
    principled.connect_images_directly()
    rebaking.merge_alpha_into_paint(separate_maps_too=False)
    if export_scene.has_several_uv_maps():
        rebaking.put_painted_uvs_first()
    export_scene.unpack_images(target.work)
    tree, on_animation = exported(target, f"{target.file.stem}.fbm", path_mode="COPY", embed_textures=True)
    tree.write(target.file)
    return notes + on_animation


def exported(target: Target, textures: str, **settings: object) -> tuple[Tree, list[str]]:
    """The scene as it is, and notes. `textures` is the folder of its pictures, and `settings` are the exporter's."""
    export_scene.fit_frame_range()
    export_scene.drop_records()
    scene, several = bpy.context.scene, export_scene.has_several_clips()
    clips = export_scene.clip_names()
    if len(clips) == 1:
        (scene.name,) = clips  # after which the one take is named
    bpy.ops.export_scene.fbx(
        filepath=str(file := target.work / "scene.fbx"),
        add_leaf_bones=False,
        use_custom_props=True,
        use_tspace=True,
        bake_anim=bool(clips) or export_scene.has_computed_motion(),
        bake_anim_use_nla_strips=False,
        bake_anim_use_all_actions=several,
        bake_anim_simplify_factor=0.1,  # enough to drop the keys of what stands still
        **settings,
    )
    tree = Tree(file)
    _name_takes_after_actions(tree)
    header = tree.root.child(b"FBXHeaderExtension").child(b"SceneInfo")
    header.put_property(b"Original|ApplicationNativeFile", b"KString", "S", b"")  # else the path of the .blend
    header.child(b"MetaData").put(b"Comment", "S", str(scene.get(COPYRIGHT, "")).encode())
    for each in (*tree.of_class(b"Video"), *tree.of_class(b"Texture")):
        name = PureWindowsPath(each.value(b"RelativeFilename", b"").decode(errors="replace")).name
        set_path(each, f"{textures}/{name}")
    return tree, ["The animation was sampled at each frame, as the FBX exporter does."] if clips else []


def set_path(holder: Element, path: str) -> None:
    """Of a texture or a video. Readers unpack an embedded picture to there."""
    holder.put(b"FileName" if holder.tag == b"Texture" else b"Filename", "S", path.encode())
    holder.put(b"RelativeFilename", "S", path.encode())
    for name in (b"Path", b"RelPath"):
        if holder.property_values(name):
            holder.put_property(name, b"KString", "S", path.encode())


def _name_actions_after_takes(tree: Tree) -> None:
    """The importer puts the object's name in front, and the layer's behind."""
    takes = sorted((stack.name for stack in tree.of_class(b"AnimationStack")), key=len, reverse=True)
    for action in list(bpy.data.actions):
        action.name = next((take for take in takes if f"|{take}|" in f"{action.name}|"), action.name)


def _name_takes_after_actions(tree: Tree) -> None:
    """The exporter puts the object's name in front, which stays where several objects have the same action."""
    stacks = {stack: stack.name.partition("|")[2] for stack in tree.of_class(b"AnimationStack")}
    counts = Counter(stacks.values())
    names = {stack.name: name for stack, name in stacks.items() if name and counts[name] == 1}
    for each in (*stacks, *tree.of_class(b"AnimationLayer")):
        each.name = names.get(each.name, each.name)
    for take in tree.root.child(b"Takes").all(b"Take"):
        if name := names.get(take.values[0].decode()):
            take.values[0] = name.encode()
            take.put(b"FileName", "S", f"{name}.tak".encode())
