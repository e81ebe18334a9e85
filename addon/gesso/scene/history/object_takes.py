"""Generated objects, and their takes. Each is splats or a set of meshes, which the object keeps."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import bpy
from bpy.types import ID, Image, Material, Object
from mathutils import Matrix

from gesso.scene import images, targets
from gesso.scene.geometry.polygons import COLLIDER, MAIN, Polygons
from gesso.scene.history.material_takes import Take
from gesso.scene.shading import materials
from gesso.scene.splats import data as splat_data
from gesso_backend.core.data import COLOUR
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.splats.spec import SplatResult
from gesso_backend.features.texture.spec import TextureResult

FORMAT = 1
_RECORD, _PART, _PICTURE = "gesso_shapes", "gesso_part", "gesso_picture"
_LINKED = "linked"  # in a take: for each part, the materials of the slots that are linked to the object, by their index
_NAME_BYTES = 40  # leaves room for UCX_ and the suffixes

Made = tuple[Mapping[str, Polygons], TextureResult]


def add(made: Sequence[Made], place: Matrix, picture: Image | None) -> list[Object]:
    """The main object, showing the first take, and then its children. It keeps the `picture` in the file."""
    options = made[0][1].recipe["options"]
    name, entries = _free_name(options, "_mesh" if options["source"] else ""), {}
    for number, (parts, result) in enumerate(made):
        material, own = _material(name, result), {}
        for part, polygons in parts.items():
            own[part] = polygons.as_mesh(_part_name(name, part))
            if part != COLLIDER:
                own[part].materials.append(material)
        take = Take.new(result.recipe, result.thumbnail, number)
        entries[take.key] = take.stored() | {"meshes": own}
    return _add_objects(name, entries, place, picture)


def add_splats(results: Sequence[SplatResult], place: Matrix, picture: Image | None) -> Object:
    name, entries = _free_name(results[0].recipe["options"], "_splats"), {}
    for number, result in enumerate(results):
        take = Take.new(result.recipe, result.thumbnail, number)
        entries[take.key] = take.stored() | {"meshes": {MAIN: splat_data.new(name, result.splats)}}
    (obj,) = _add_objects(name, entries, place, picture)
    splat_data.show(obj)
    return obj


def _add_objects(name: str, entries: dict[str, Any], place: Matrix, picture: Image | None) -> list[Object]:
    first = min(entries)
    objects = [bpy.data.objects.new(_part_name(name, part), mesh) for part, mesh in entries[first]["meshes"].items()]
    main = objects[0]
    main.matrix_world, main[_RECORD] = place, {"format": FORMAT, "shown": first, "takes": entries}
    if picture:
        main[_PICTURE] = picture
    for part, obj in zip(entries[first]["meshes"], objects, strict=True):
        targets.link(obj)
        if part != MAIN:
            obj.parent, obj[_PART], obj.hide_render = main, part, True
            obj.display_type = "WIRE" if part == COLLIDER else obj.display_type
    for layer in bpy.context.scene.view_layers:
        layer.update()  # until then, it does not list the new objects
        for obj in (obj for obj in objects[1:] if obj.name in layer.objects):
            obj.hide_set(True, view_layer=layer)
    return objects


def is_generated(obj: Object) -> bool:
    return _RECORD in obj


def latest(objects: Iterable[Object], kind: str) -> Object | None:
    """The generated object of that kind that is selected, or else the newest, since a new one is not selected."""
    made = [obj for obj in objects if _latest_key(obj) and splat_data.holds(obj) == (kind == "splats")]
    return max(made, key=lambda obj: (obj.select_get(), _latest_key(obj)), default=None)


def _latest_key(obj: Object) -> str:
    return max(_record(obj)["takes"].keys(), default="") if is_generated(obj) else ""


def is_lod_of(obj: Object, owners: Container[Object]) -> bool:
    return obj.get(_PART, COLLIDER) != COLLIDER and obj.parent in owners


def unshown_data(obj: Object) -> Iterator[ID]:
    """The meshes and the materials that its other takes would show."""
    record = _record(obj) if is_generated(obj) else {"takes": {}}
    for entry in (entry for key, entry in record["takes"].items() if key != record["shown"]):
        for data in filter(None, entry["meshes"].values()):
            yield from (data, *filter(None, data.materials))
        for linked in entry.get(_LINKED, {}).values():
            yield from filter(None, linked.values())


def takes_of(objects: Iterable[Object]) -> list[Take]:
    found = {
        key: Take.restored(key, entry, key == _record(obj)["shown"])
        for obj in filter(is_generated, objects)
        for key, entry in _record(obj)["takes"].items()
    }
    return [found[key] for key in sorted(found)]


def show(objects: Iterable[Object], take: Take) -> None:
    _switch(dict.fromkeys(_holders(objects, take), take.key))


def delete(objects: Iterable[Object], take: Take) -> None:
    """The last one that is left stays the object's mesh."""
    holders, doomed = _holders(objects, take), set[ID]()
    others = {obj: set(_record(obj)["takes"].keys()) - {take.key} for obj in holders}
    _switch({obj: max(keys) for obj, keys in others.items() if keys and _record(obj)["shown"] == take.key})
    for entries in (_record(obj)["takes"] for obj in holders):
        doomed.update(filter(None, entries[take.key]["meshes"].values()))
        del entries[take.key]
    bpy.data.batch_remove([mesh for mesh in doomed if not mesh.users])


def _holders(objects: Iterable[Object], take: Take) -> list[Object]:
    return [obj for obj in objects if is_generated(obj) and take.key in _record(obj)["takes"] and not obj.library]


def _switch(keys: Mapping[Object, str]) -> None:
    """Each object to the take with its key."""
    parts = {main: {MAIN: main} for main, key in keys.items() if _record(main)["shown"] != key}
    for obj in bpy.data.objects:
        if obj.parent in parts and _PART in obj and obj.type == "MESH":
            parts[obj.parent][obj[_PART]] = obj
    moves = defaultdict(list)  # by the data that they show and will show, so that linked duplicates stay linked
    for main, own in parts.items():
        record = _record(main)
        for part, obj in own.items():
            if record["shown"] in record["takes"]:
                _put_away(obj, part, record["takes"][record["shown"]])
            if isinstance(data := (entry := record["takes"][keys[main]])["meshes"].get(part), type(obj.data)):
                moves[obj.data, data].append((obj, part, entry))
        record["shown"] = keys[main]
    for (_, data), movers in moves.items():
        # A duplicate holds the same takes, and must not get the edits that are made to this one.
        own_data = data.copy() if data.users > len(movers) + data.use_fake_user else data
        for obj, part, entry in movers:
            obj.data = entry["meshes"][part] = own_data
            for index, material in entry.get(_LINKED, {}).get(part, {}).items():
                for slot in obj.material_slots[int(index) : int(index) + 1]:
                    slot.link, slot.material = "OBJECT", material


def _put_away(obj: Object, part: str, entry: Any) -> None:
    """A duplicate has a mesh of its own, with the artist's edits. A linked one may have materials of its own."""
    slots = {str(index): slot for index, slot in enumerate(obj.material_slots) if slot.link == "OBJECT"}
    entry["meshes"][part] = obj.data
    if _LINKED not in entry:
        entry[_LINKED] = {}
    entry[_LINKED][part] = {index: slot.material for index, slot in slots.items() if slot.material}
    for slot in slots.values():
        slot.material, slot.link = None, "DATA"


def _record(obj: Object) -> Any:
    if (record := obj[_RECORD])["format"] > FORMAT:
        raise GessoError(Code.INPUT, f'The takes of "{obj.name}" were made by a later Gesso.', "Update it.")
    return record


def _free_name(options: Mapping[str, Any], suffix: str = "") -> str:
    """With no .001, since engines find the levels and the collider by their names."""
    text = options["prompt"].strip() or PureWindowsPath([*options["image"], *options["source"]][0]).stem
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)^(an?|the) ", "", text))[:4]
    stem = ("_".join(words).encode()[:_NAME_BYTES].decode(errors="ignore") or "object") + suffix
    names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(bpy.data.objects) + 2))
    return next(name for name in names if name not in bpy.data.objects)


def _part_name(name: str, part: str) -> str:
    return name if part == MAIN else f"UCX_{name}_00" if part == COLLIDER else f"{name}_{part}"


def _material(name: str, result: TextureResult) -> Material:
    """Of plain nodes, so that painting over it later treats it as the artist's own, and keeps the normal map."""
    material = materials.new_material(name)
    (colour,), tree = materials.colour_inputs(material), material.node_tree
    shader, decoder = colour.node, tree.nodes.new("ShaderNodeNormalMap")
    shader.inputs["Roughness"].default_value = 0.8
    decoder.location = shader.location.x - 220, shader.location.y - 320
    tree.links.new(decoder.outputs["Normal"], shader.inputs["Normal"])
    for row, (kind, socket) in reversed([*enumerate([(COLOUR, colour), ("normal", decoder.inputs["Color"])])]):
        texture = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")  # the colour last, for Solid view
        files, encoding = {images.PLAIN: result.tiles[0][kind]}, images.Encoding(is_data=kind != COLOUR)
        texture.image = images.new_result(f"{name[:24]}_{kind}", files, result.recipe, encoding)
        texture.location, texture.extension = (shader.location.x - 540, shader.location.y - 320 * row), "EXTEND"
        tree.links.new(texture.outputs["Color"], socket)
    return material
