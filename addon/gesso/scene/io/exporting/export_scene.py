"""Making the scene what an exporter should see."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import bpy
from bpy.types import ID, Action, AnimData, Object

from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso.scene.images import pixels
from gesso_backend.core.errors import listing

_DRAWN = ("MESH", "LIGHT", *targets.OTHER_GEOMETRY)


def is_shown(obj: Object) -> bool:
    """In the viewport and in renders alike."""
    if not obj.visible_get() or obj.hide_render:
        return False
    # An object finds its collections by searching all their objects, which is seldom needed.
    any_hidden = any(each.hide_render for each in bpy.data.collections)
    return not (any_hidden and all(each.hide_render for each in obj.users_collection))


def leave_only_shown() -> list[str]:
    """Returns notes. What is hidden only leaves the scene, so that a modifier's cutter still works."""
    bpy.context.view_layer.update()  # or it lists None for each object that has been removed
    scene = bpy.context.scene
    shown = {obj for obj in bpy.context.view_layer.objects if is_shown(obj)}
    shown |= {obj for obj in scene.objects if obj.parent in shown and "gesso_part" in obj}
    in_scenes = {obj for each in bpy.data.scenes for obj in each.objects}
    left_out = sorted(obj.name for obj in in_scenes - shown if _is_drawn(obj))
    kept = [*shown, *filter(None, (obj.find_armature() for obj in shown))]
    kept += [obj for obj in bpy.context.view_layer.objects if obj.type == "CAMERA"]
    stand_ins: dict[Object, Object] = {}
    for obj in kept:  # which grows
        if obj.parent and obj.parent not in shown and not obj.library:
            if _is_drawn(obj.parent):
                inverse = obj.matrix_parent_inverse.copy()
                obj.parent = stand_ins.get(obj.parent) or stand_ins.setdefault(obj.parent, _as_empty(obj.parent))
                obj.matrix_parent_inverse = inverse
            kept.append(obj.parent)

    show_only(kept)
    instanced = {obj for each in kept if each.instance_collection for obj in each.instance_collection.all_objects}
    for obj in [obj for obj in instanced if (obj.hide_render or obj.hide_viewport) and _is_drawn(obj)]:
        for collection in [each for each in obj.users_collection if not each.library]:
            collection.objects.unlink(obj)
    bpy.context.view_layer.update()
    left_out = [name for name in left_out if bpy.data.objects[name] not in instanced]
    return [f"What the input hides was left out: {listing(left_out)}."] if left_out else []


def show_only(objects: Iterable[Object]) -> None:
    scene = bpy.context.scene
    for collection in list(scene.collection.children):
        scene.collection.children.unlink(collection)
    for obj in list(scene.collection.objects):
        scene.collection.objects.unlink(obj)
    for obj in sorted(set(objects), key=lambda obj: obj.name_full):
        scene.collection.objects.link(obj)
        if obj.hide_viewport or obj.hide_render:  # Blender visits every object whenever one is hidden or shown
            obj.hide_viewport = obj.hide_render = False
    bpy.context.view_layer.update()
    for obj in [obj for obj in bpy.context.view_layer.objects if obj.hide_get()]:
        obj.hide_set(False)


def activate_render_uvs() -> None:
    """Exporters take tangents from the active UV map, which is the paint's only for the sake of Solid view."""
    for mesh in bpy.data.meshes:
        if (name := meshes.render_uv_map(mesh)) and not mesh.library:
            mesh.uv_layers.active = mesh.uv_layers[name]


def has_several_uv_maps() -> bool:
    return any(len(mesh.uv_layers) > 1 for mesh in bpy.data.meshes)


def animation_data() -> Iterator[AnimData]:
    for obj in bpy.context.scene.objects:
        owners = obj, obj.data, getattr(obj.data, "shape_keys", None)
        yield from filter(None, (getattr(owner, "animation_data", None) for owner in owners))


def actions(data: AnimData) -> list[Action]:
    strips = [strip.action for track in data.nla_tracks for strip in track.strips]
    return [action for action in dict.fromkeys([data.action, *strips]) if action]


def spare_actions(objects: Iterable[Object]) -> list[Action]:
    """Those that nothing plays, and that move only bones of one of these rigs. Artists keep their clips so."""
    rigs = [{bone.path_from_id() for bone in obj.pose.bones} for obj in objects if obj.pose]
    unused = (action for action in bpy.data.actions if action.users == action.use_fake_user)
    return [action for action in unused if (bones := _bones_in(action)) and any(bones <= rig for rig in rigs)]


def clip_names() -> set[str]:
    """Importers give each object its own action for a clip, and Blender numbers those."""
    return {re.sub(r"\.\d{3}$", "", action.name) for data in animation_data() for action in actions(data)}


def has_several_clips() -> bool:
    """Or one that is not playing, which an exporter must look for just the same."""
    return any(set(actions(data)) - {data.action} for data in animation_data())


def has_computed_motion() -> bool:
    """Constraints and drivers have no keys, so their motion must be sampled at each frame."""
    objects = bpy.context.scene.objects
    holders = [*objects, *(bone for obj in objects if obj.pose for bone in obj.pose.bones)]
    return any(holder.constraints for holder in holders) or any(data.drivers for data in animation_data())


def fit_frame_range() -> None:
    """Importers leave it at 250 frames, and exporters write just that range."""
    if not bpy.data.filepath and (ranges := [data.action.frame_range for data in animation_data() if data.action]):
        bpy.context.scene.frame_start = round(min(each[0] for each in ranges))
        bpy.context.scene.frame_end = round(max(each[1] for each in ranges))


def drop_records() -> None:
    """Takes and recipes would be exported as the artist's own properties."""
    data = bpy.data
    for owner in (*data.scenes, *data.objects, *data.meshes, *data.materials, *data.images):
        for key in [key for key in owner.keys() if key.startswith("gesso")]:  # noqa: SIM118
            del owner[key]


def unpack_images(folder: Path, only_tiled: bool = False) -> None:
    """Gives each image that a material has a file in that folder."""
    trees = [*(material.node_tree for material in bpy.data.materials if material.node_tree), *bpy.data.node_groups]
    shown = {link.from_node for tree in trees for link in tree.links if link.from_node.type == "TEX_IMAGE"}
    taken = set[str]()
    for image in sorted({node.image for node in shown if node.image}, key=lambda image: image.name_full):
        tiled = image.source == "TILED"
        files = {tile: pixels.tile_file(image, tile) for tile in pixels.tiles_of(image)}
        if not any(files.values()) or (only_tiled and not tiled):
            continue
        suffix = Path(image.filepath_raw).suffix or {"JPEG": ".jpg", "WEBP": ".webp"}.get(image.file_format, ".png")
        stem = bpy.path.clean_name(image.name.removesuffix(suffix))
        stem += f"_{len(taken)}" if stem.lower() in taken else ""
        taken.add(stem.lower())
        folder.mkdir(exist_ok=True)
        for tile, file in files.items():
            (folder / f"{stem}{f'.{tile}' if tiled else ''}{suffix}").write_bytes(file or b"")
        image.filepath_raw = str(folder / f"{stem}{'.<UDIM>' if tiled else ''}{suffix}")
        if image.packed_file:
            image.unpack(method="REMOVE")


def stand_in_for(obj: Object, empty: Object) -> None:
    """The empty then stands and moves as that one does."""
    empty.parent, empty.parent_type, empty.parent_bone = obj.parent, obj.parent_type, obj.parent_bone
    empty.rotation_mode = obj.rotation_mode
    empty.matrix_parent_inverse, empty.matrix_basis = obj.matrix_parent_inverse, obj.matrix_basis
    copy_action(obj, empty)


def copy_action(source: ID, target: ID) -> None:
    if source.animation_data and source.animation_data.action:
        target.animation_data_create().action = source.animation_data.action
        if slot := getattr(source.animation_data, "action_slot", None):  # since Blender 4.4
            target.animation_data.action_slot = slot


def _bones_in(action: Action) -> set[str]:
    """By their paths."""
    bags = [bag for layer in getattr(action, "layers", ()) for strip in layer.strips for bag in strip.channelbags]
    curves = [curve for owner in bags or [action] for curve in getattr(owner, "fcurves", ())]  # layers came with 4.4
    return {match[0] for curve in curves if (match := re.match(r'pose\.bones\[".*?"\]', curve.data_path))}


def _is_drawn(obj: Object) -> bool:
    return obj.type in _DRAWN or bool(obj.instance_collection)


def _as_empty(obj: Object) -> Object:
    stand_in_for(obj, empty := bpy.data.objects.new(f"{obj.name}_transform", None))
    return empty
