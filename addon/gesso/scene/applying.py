"""Putting a job's textures into the scene, as one undo step."""

from collections import defaultdict
from collections.abc import Mapping

import bpy
from bpy.types import Image, Material, Object

from gesso.scene import images, materials, meshes, targets
from gesso.scene.snapshot import Snapshot, require_room_for_map
from gesso.scene.texture_sets import TextureSet, listing
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import TextureResult

Slot = tuple[Object, int]


def apply(snapshot: Snapshot, result: TextureResult) -> tuple[list[Object], list[Image], list[str]]:
    """The painted objects, their images, and notes. All that can fail is checked before anything changes."""
    objects = {uid: obj for uid, obj in targets.by_uid().items() if uid in snapshot.names and obj.type == "MESH"}
    if not objects:
        raise GessoError(Code.CHANGED, "The objects that were painted no longer exist.", "Undo their deletion first.")
    new_uvs = {}
    for uid in objects.keys() & snapshot.new_uvs.keys():
        require_room_for_map(obj := objects[uid])
        if len(obj.data.loops) != len(snapshot.new_uvs[uid]):
            cause = f'"{obj.name}" has other faces now, so the UV map made for it no longer fits.'
            raise GessoError(Code.CHANGED, cause, "Undo that edit, or generate again.")
        new_uvs[obj.data] = snapshot.new_uvs[uid]

    new_map = meshes.unused_map_name(new_uvs)
    for mesh, uvs in new_uvs.items():
        meshes.add_uv_map(mesh, new_map, uvs)
    made, replaced, cut_outs = [], [], []
    for index, (texture_set, png) in enumerate(zip(snapshot.sets, result.textures, strict=True)):
        if painted := _own_materials(texture_set, objects):
            made.append(image := images.new_result(texture_set.name, png, result.recipe))
            uv_map = new_map if texture_set.needs_new_map else texture_set.uv_map
            for material in painted:
                if materials.would_lose_its_shader(material):
                    replaced.append(material.name)
                materials.connect(material, image, uv_map, repeats=index in snapshot.repeating)
                if materials.alpha_on_other_uvs(material):
                    cut_outs.append(material.name)
    _push_undo_step()
    return [objects[uid] for uid in snapshot.names if uid in objects], made, _notes(replaced, cut_outs)


def _notes(replaced: list[str], cut_outs: list[str]) -> list[str]:
    notes = []
    if replaced:
        notes.append(f"The shader of {listing(replaced)} has no base colour, so a Principled BSDF took its place.")
    if cut_outs:
        notes.append(
            f"The alpha of {listing(cut_outs)} is on other UVs than the paint. "
            "The gesso command bakes it across for glTF; Blender's own glTF export would misplace it."
        )
    return notes


def _own_materials(texture_set: TextureSet, objects: Mapping[int, Object]) -> list[Material]:
    """The set's materials, made or copied as needed so that changing them changes nothing else."""
    slots: dict[Material | None, list[Slot]] = defaultdict(list)
    for uid, indices in texture_set.slots.items():
        if obj := objects.get(uid):
            if not obj.material_slots:
                obj.data.materials.append(None)
            for index in sorted(indices & set(range(len(obj.material_slots)))):
                slots[obj.material_slots[index].material].append((obj, index))

    owned = []
    for material, own in slots.items():
        if material is None or material.library or material.override_library or _shown_elsewhere(material, own):
            material = material.copy() if material else materials.new_material(own[0][0].name)
            for obj, index in own:
                _assign(material, obj, index, own)
        owned.append(material)
    return owned


def _shown_elsewhere(material: Material, own: list[Slot]) -> bool:
    depsgraph, painted = bpy.context.evaluated_depsgraph_get(), {obj for obj, _ in own}
    for obj in bpy.data.objects:
        if any(slot.material == material and (obj, index) not in own for index, slot in enumerate(obj.material_slots)):
            return True
        by_nodes = obj.evaluated_get(depsgraph).material_slots if obj.modifiers and obj not in painted else ()
        if any(slot.material and slot.material.original == material for slot in by_nodes):
            return True
    return False


def _assign(material: Material, obj: Object, index: int, own: list[Slot]) -> None:
    slot = obj.material_slots[index]
    sharers = (other for other in bpy.data.objects if other.data == obj.data) if obj.data.users > 1 else ()
    if any((other, index) not in own for other in sharers):
        slot.link = "OBJECT"  # a linked duplicate that was not selected keeps the mesh's material
    slot.material = material


def _push_undo_step() -> None:
    # The console and the text editor push a step when their script ends; with two, one undo would do nothing.
    area = bpy.context.area
    if not (area and area.type in ("CONSOLE", "TEXT_EDITOR")):
        bpy.ops.ed.undo_push(message="Gesso: Paint")
