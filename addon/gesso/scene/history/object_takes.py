"""Generated objects, and their takes. Each is splats, meshes or children, which the object keeps."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import bpy
from bpy.types import ID, Image, Object
from mathutils import Matrix

from gesso.scene import targets
from gesso.scene.geometry.polygons import COLLIDER, MAIN
from gesso.scene.history import child_takes
from gesso.scene.history.takes import Take, TakeStore

STORE = TakeStore("gesso_shapes", of_objects=True)
_PART, _PICTURE = "gesso_part", "gesso_picture"
_LINKED = "linked"  # in a take: for each part, the materials of the slots that are linked to the object, by their index
_NAME_BYTES = 40  # leaves room for UCX_ and the suffixes


def of(objects: Iterable[Object]) -> list[Take]:
    return STORE.takes_of(_with_holders(objects))


def _with_holders(objects: Iterable[Object]) -> list[Object]:
    """An empty that belongs to a take, such as a piece of a room, stands for its holder unless it has takes too."""
    objects = list(objects)
    pieces = {obj for obj in objects if child_takes.MEMBER in obj and not obj.data and not STORE.is_on(obj)}
    holders = [obj.parent for obj in pieces]
    if unshown := {obj for obj in pieces if not obj.parent}:
        holders += [obj for obj in bpy.data.objects if unshown.intersection(objects_of_other_takes(obj))][:1]
    return targets.listed([*objects, *holders])


def objects_of_other_takes(holder: Object) -> list[Object]:
    return child_takes.waiting(filter(child_takes.is_in, STORE.entries(holder).values()))


def add(name: str, takes: Mapping[Take, dict[str, ID]], place: Matrix, picture: Image | None) -> list[Object]:
    """From each take's data by part. Returns the main object, which keeps the `picture`, and its children."""
    first, parts = next(iter(takes.items()))
    objects = [bpy.data.objects.new(part_name(name, part), data) for part, data in parts.items()]
    main = objects[0]
    main.matrix_world = place
    for take, own in takes.items():
        STORE.add(main, take, {"meshes": own}, shown=first.key)
    if picture:
        main[_PICTURE] = picture
    for part, obj in zip(parts, objects, strict=True):
        targets.link(obj)
        if part != MAIN:
            obj.parent, obj[_PART], obj.hide_render = main, part, True
            obj.display_type = "WIRE" if part == COLLIDER else obj.display_type
    for layer in bpy.context.scene.view_layers:
        layer.update()  # until then, it does not list the new objects
        for obj in (obj for obj in objects[1:] if obj.name in layer.objects):
            obj.hide_set(True, view_layer=layer)
    return objects


def add_shown(holder: Object, take: Take, entry: dict[str, Any]) -> None:
    """Makes a take of what the holder shows now."""
    STORE.add(holder, take, entry)
    STORE.record(holder)["shown"] = take.key


def latest(objects: Iterable[Object], kind: str) -> Object | None:
    """The generated object of that kind that is selected, or else the newest, since a new one is not selected."""
    made = sorted(filter(STORE.entries, objects), key=lambda obj: (obj.select_get(), max(STORE.entries(obj).keys())))
    return next((obj for obj in reversed(made) if of([obj])[0].kind == kind), None)


def is_part(obj: Object) -> bool:
    """A level of detail or the collider of its parent."""
    return _PART in obj


def is_lod_of(obj: Object, owners: Container[Object]) -> bool:
    return obj.get(_PART, COLLIDER) != COLLIDER and obj.parent in owners


def unshown_data(obj: Object) -> Iterator[ID]:
    """The meshes and the materials that its other takes would show."""
    for entry in (entry for key, entry in STORE.entries(obj).items() if key != STORE.shown_key(obj)):
        for data in filter(None, entry["meshes"].values()):
            yield from (data, *filter(None, data.materials))
        for linked in entry.get(_LINKED, {}).values():
            yield from filter(None, linked.values())


def show(objects: Sequence[Object], take: Take) -> None:
    _switch(dict.fromkeys(STORE.holding(_with_holders(objects), take), take.key))


def delete(objects: Sequence[Object], take: Take) -> None:
    """The last one that is left stays the object's mesh."""
    holders, doomed = STORE.holding(_with_holders(objects), take), set[ID]()
    others = {obj: set(STORE.entries(obj).keys()) - {take.key} for obj in holders}
    _switch({obj: max(keys) for obj, keys in others.items() if keys and STORE.shown_key(obj) == take.key})
    for obj in holders:
        entries = STORE.entries(obj)
        doomed.update(filter(None, entries[take.key]["meshes"].values()))
        if child_takes.is_in(entries[take.key]):
            doomed.update(child_takes.discard(obj, entries[take.key]))
        del entries[take.key]
    bpy.data.batch_remove([mesh for mesh in doomed if not mesh.users])


def _switch(keys: Mapping[Object, str]) -> None:
    """Each object to the take with its key."""
    parts = {main: {MAIN: main} for main, key in keys.items() if STORE.shown_key(main) != key}
    for obj in bpy.data.objects:
        if obj.parent in parts and _PART in obj and obj.type == "MESH":
            parts[obj.parent][obj[_PART]] = obj
    moves = defaultdict(list)  # by the data that they show and will show, so that linked duplicates stay linked
    for main, own in parts.items():
        record = STORE.record(main)
        for part, obj in ((part, obj) for part, obj in own.items() if obj.data):
            if record["shown"] in record["takes"]:
                _put_away(obj, part, record["takes"][record["shown"]])
            if isinstance(data := (entry := record["takes"][keys[main]])["meshes"].get(part), type(obj.data)):
                moves[obj.data, data].append((obj, part, entry))
        if child_takes.is_in(record["takes"][keys[main]]):
            child_takes.switch(main, record["takes"], record["shown"], keys[main])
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


def free_name(text: str, suffix: str) -> str:
    """With no .001, since engines find the levels and the collider by their names."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)^(an?|the) ", "", text))[:4]
    stem = ("_".join(words).encode()[:_NAME_BYTES].decode(errors="ignore") or "object") + suffix
    names = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(bpy.data.objects) + 2))
    return next(name for name in names if name not in bpy.data.objects)


def part_name(name: str, part: str) -> str:
    return name if part == MAIN else f"UCX_{name}_00" if part == COLLIDER else f"{name}_{part}"
