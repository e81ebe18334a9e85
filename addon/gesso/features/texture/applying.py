"""Putting a job's textures into the scene, as one undo step."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import bpy
from bpy.types import Image, Material, Object

from gesso.features.texture.snapshot import TextureSnapshot
from gesso.features.texture.texture_sets import TextureSet
from gesso.scene import images, modes, targets
from gesso.scene.geometry import meshes
from gesso.scene.history import fading, material_takes, sharing
from gesso.scene.history.takes import Take
from gesso.scene.images import Encoding
from gesso.scene.shading import materials, node_editing, node_search
from gesso.scene.shading.node_editing import TextureMaps
from gesso_backend.core.data import BENEATH, COLOUR, REGION
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.features.texture.spec import TextureResult

_NOTES = {
    "shader": "The shader of {} has no colour, so a Principled BSDF took its place.",
    "alpha": "The alpha of {} is on other UVs than the paint. "
    "The gesso command bakes it across for glTF; Blender's own glTF export would misplace it.",
    "filtered": "Your nodes in {} also change the new paint.",
    "no input": "The shader of {} has no input for some of the maps, so those are made but not connected.",
    "other colours": "The shaders of {} have different colours, and only the main one was repainted.",
    "udim": "The tiles of {} are packed. Blender's glTF export needs them unpacked: File > External Data.",
    "normal": "The normal map of {} is your own, so Gesso's was not connected.",
    "occlusion": "The occlusion of {} is your own, so Gesso's was not connected.",
}


@dataclass(frozen=True)
class Applied:
    objects: list[Object]
    images: list[Image]  # of the first take, which is shown
    takes: list[Take]
    notes: list[str]


def apply(snapshot: TextureSnapshot, results: Sequence[TextureResult]) -> Applied:
    """Each result becomes a take. All that can fail is checked before anything changes."""
    objects = {uid: obj for uid, obj in targets.by_uid().items() if uid in snapshot.names and obj.type == "MESH"}
    if not objects:
        raise GessoError(Code.CHANGED, "The objects that were painted no longer exist.", "Undo their deletion first.")
    untouched = set.intersection(*(set(result.untouched) for result in results))
    touched = [index for index, tiles in enumerate(snapshot.tile_indices) if set(tiles.values()) - untouched]
    new_uvs = {}
    for uid in objects.keys() & snapshot.new_uvs.keys() if len(snapshot.sets) - 1 in touched else ():
        meshes.require_room_for_map(obj := objects[uid])
        if len(obj.data.loops) != len(snapshot.new_uvs[uid]):
            cause = f'"{obj.name}" has other faces now, so the UV map made for it no longer fits.'
            raise GessoError(Code.CHANGED, cause, "Undo that edit, or generate again.")
        new_uvs[obj.data] = snapshot.new_uvs[uid]

    users = sharing.Users(objects.values())
    new_map = meshes.unused_map_name(new_uvs)
    for mesh, uvs in new_uvs.items():
        meshes.add_uv_map(mesh, new_map, uvs)
    made = [Take.new(result.recipe, result.thumbnail, number) for number, result in enumerate(results)]
    earlier = [take for take in material_takes.of(objects.values()) if _is_repaint(take)]
    shown: list[Image] = []
    remarks: dict[str, list[str]] = defaultdict(list)
    for index, texture_set in enumerate(snapshot.sets):
        if index not in touched or not (owners := _own_materials(texture_set, objects, users)):
            continue
        uv_map = new_map if texture_set.needs_new_map else texture_set.uv_map or ""
        maps = [_maps(snapshot, index, each) for each in results]
        baked = [each.pop(BENEATH, None) for each in maps]
        paints = [TextureMaps(each, uv_map, index in snapshot.repeating) for each in maps]
        shown += [image for name, image in paints[0].maps.items() if name != REGION]
        for material, name, (obj, slot) in owners:
            before = _shown_before(snapshot, obj, slot) if snapshot.in_place[index] else None
            for take in earlier if not material_takes.has_any(material) else ():  # going back to one must undo this too
                material_takes.add(material, take, TextureMaps({}), name)
            for take, paint, colours in zip(made, paints, baked, strict=True):
                material_takes.add(material, take, paint if before is None else _over(material, before, paint), name)
                fading.allow(material, take, {COLOUR: colours} if colours else _beneath(snapshot, index, material))
            for remark in _show(material, made[0], paints[0]):
                remarks[remark].append(material.name)
    _carry_over(snapshot, objects, made)
    material_takes.activate_uvs(objects.values())
    modes.push_undo_step("Paint")
    notes = [_NOTES[remark].format(listing(names)) for remark, names in remarks.items()]
    painted = [objects[uid] for uid in snapshot.names if uid in objects]
    return Applied(painted, shown, [take for take in material_takes.of(painted) if take in made], notes)


def _is_repaint(take: Take) -> bool:
    options = take.recipe["options"]
    return options.get("faces") == "selected" or any(map(options.get, ("group", "mask", "cameras", "camera")))


def _maps(snapshot: TextureSnapshot, index: int, result: TextureResult) -> dict[str, Image]:
    tiles = {tile: result.tiles[number] for tile, number in snapshot.tile_indices[index].items()}
    stem, kept, made = snapshot.sets[index].name, snapshot.in_place[index], {}
    for name in next(iter(tiles.values())):
        encoding = (kept.encoding if kept else Encoding()) if name in (COLOUR, BENEATH) else Encoding(is_data=True)
        files = {tile: maps[name] for tile, maps in tiles.items()}
        label = stem if name == COLOUR else f"{stem[:24]}_{name}"
        made[name] = images.new_result(label, files, result.recipe, encoding)
    return made


def _beneath(snapshot: TextureSnapshot, index: int, material: Material) -> dict[str, Image]:
    """The images that a repaint in place lies over. A finished draft lies over what the draft did."""
    if not (kept := snapshot.in_place[index]):
        return {}
    present = {image.session_uid: image for image in bpy.data.images}
    found = {name: present[uid] for name, uid in kept.images.items() if uid in present}
    return found | fading.beneath(material, snapshot.draft)


def _shown_before(snapshot: TextureSnapshot, obj: Object, slot: int) -> TextureMaps:
    """When the job began; the artist may have looked at another take since."""
    keys = snapshot.shown[obj.session_uid]
    paint = material_takes.maps_of(obj.material_slots[slot].material, keys[slot] if slot < len(keys) else "")
    return replace(paint, maps={name: image for name, image in paint.maps.items() if name != REGION})


def _over(material: Material, before: TextureMaps, paint: TextureMaps) -> TextureMaps:
    """A repaint keeps the other maps, and whatever the artist's nodes do to the colour."""
    source, name = materials.colour_picture(material), before.node
    if not before.maps and source.texture and not source.groups and not node_editing.is_ours(source.texture):
        name = node_editing.label(source.texture)
    return replace(paint, maps={**before.maps, **paint.maps}, node=name)


def _show(material: Material, take: Take, paint: TextureMaps) -> list[str]:
    """Returns the keys of the notes that this calls for."""
    had_no_colour = any(surface.is_linked for surface in materials.colourless_surfaces(material))
    material_takes.show_on(material, take.key)
    sources = [node_search.trace(socket) for socket in materials.colour_inputs(material)]
    applies = {
        "shader": had_no_colour,
        "alpha": materials.has_alpha_on_other_uvs(material),
        "filtered": any(not source.exact or source.scale != (1, 1, 1) for source in sources),
        "udim": paint.maps[COLOUR].source == "TILED",
        "no input": any(name in paint.maps and not materials.map_inputs(material, name) for name in node_editing.MAPS),
        "other colours": any(source.image != paint.maps[COLOUR] for source in sources),
    }
    remarks = [key for key in applies if applies[key]]
    return remarks + [name for name in paint.maps if node_editing.is_taken(material, name)]


def _carry_over(snapshot: TextureSnapshot, objects: Mapping[int, Object], made: list[Take]) -> None:
    """A repaint's take includes the materials that it left alone, so that going back to it brings them back too."""
    sharing.make_own(objects.values(), material_takes.lacking(objects.values(), made[0]))
    left = set(material_takes.lacking(objects.values(), made[0]))
    for obj in objects.values():
        for slot, material in enumerate(materials.in_slots(obj)):
            if material and material in left:
                for take in made:
                    material_takes.add(material, take, _shown_before(snapshot, obj, slot), material.name)
                material_takes.show_on(material, made[0].key)
                left.remove(material)


def _own_materials(
    texture_set: TextureSet, objects: Mapping[int, Object], users: sharing.Users
) -> list[tuple[Material, str, sharing.Slot]]:
    """The set's materials, made or copied so that changing them changes nothing else, each with its name and a slot."""
    slots: dict[Material | None, list[sharing.Slot]] = defaultdict(list)
    for uid, indices in texture_set.slots.items():
        if obj := objects.get(uid):
            if not obj.material_slots:
                obj.data.materials.append(None)
            for index in sorted(indices & set(range(len(obj.material_slots)))):
                slots[obj.material_slots[index].material].append((obj, index))

    owned = []
    for material, own in slots.items():
        name = (material or own[0][0]).name
        if material:
            material = users.own(material, own, lods_follow=not texture_set.needs_new_map)
        else:
            users.assign(material := materials.new_material(name), set(own))
        owned.append((material, name, own[0]))
    return owned
