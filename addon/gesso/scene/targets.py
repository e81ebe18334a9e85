"""Which objects a job is about, and finding them again later."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import bpy
from bpy.types import Collection, Object
from mathutils import Matrix

from gesso_backend.core.errors import Code, GessoError, listing

Objects: TypeAlias = Object | Collection | Iterable[Object]

OTHER_GEOMETRY = ("CURVE", "FONT", "SURFACE", "META", "CURVES", "POINTCLOUD", "VOLUME", "GPENCIL", "GREASEPENCIL")
_MOST_NAMED = 12


def listed(objects: Objects | None) -> list[Object]:
    if isinstance(objects, Collection):
        objects = objects.all_objects
    entries: list[Any] = list(objects) if isinstance(objects, Iterable) and not isinstance(objects, str) else [objects]
    if strangers := [entry for entry in entries if entry is not None and not isinstance(entry, Object)]:
        cause = f"Gesso works on objects, not a {type(strangers[0]).__name__}."
        raise GessoError(Code.INPUT, cause, "Pass an object, a list of objects or a collection.")
    try:
        return sorted({obj for obj in entries if obj}, key=lambda obj: obj.name_full)
    except ReferenceError:
        raise GessoError(Code.INPUT, "One of the objects has been deleted.") from None


def occurrences(objects: Objects | None, place: Matrix | None = None) -> Iterator[tuple[Object, Matrix]]:
    """Each with its place in the world, and those of an instanced collection once for each time that they show."""
    for obj in listed(objects):
        matrix = obj.matrix_world.copy() if place is None else place @ obj.matrix_world
        yield obj, matrix
        if obj.instance_type == "COLLECTION" and (collection := obj.instance_collection):
            yield from occurrences(collection, matrix @ Matrix.Translation(-collection.instance_offset))


def with_instanced(objects: Objects | None) -> list[Object]:
    """By name, so that the order of selecting changes no result."""
    return listed(obj for obj, _ in occurrences(objects))


def meshes_among(objects: Objects | None) -> list[Object]:
    return [obj for obj in with_instanced(objects) if obj.type == "MESH"]


def by_name(names: Iterable[str]) -> list[Object]:
    if missing := [name for name in names if name not in bpy.data.objects]:
        raise GessoError(Code.INPUT, f'There is no object named "{missing[0]}".')
    return [bpy.data.objects[name] for name in names]


def link(obj: Object) -> None:
    """Into the active collection, unless that is a library's."""
    collection = bpy.context.collection
    if collection.library or collection.override_library:
        collection = bpy.context.scene.collection
    collection.objects.link(obj)


def mesh_objects(objects: Objects | None) -> list[Object]:
    """`meshes_among`, if there are any and they can be painted."""
    if not (meshes := meshes_among(objects := listed(objects))):
        remedy = " ".join(on_non_meshes(objects)) or "Select the meshes to paint."
        raise GessoError(Code.INPUT, "No mesh is selected.", remedy)
    for obj in meshes:
        if obj.library or obj.override_library:
            cause = f'"{obj.name}" is linked from a library, so its materials cannot be changed.'
            raise GessoError(Code.INPUT, cause, "Make it local, or paint it in its own file.")
    return meshes


def on_non_meshes(objects: Objects | None) -> list[str]:
    """A note that names the curves, the text and the like, which a job on meshes passes over."""
    names = [obj.name for obj in with_instanced(objects) if obj.type in OTHER_GEOMETRY]
    if not names:
        return []
    were, them = ("was skipped, being no mesh", "it") if len(names) == 1 else ("were skipped, being no meshes", "them")
    return [f"{listing(names, _MOST_NAMED)} {were}. Convert {them} first: Object > Convert > Mesh."]


def placed(objects: Objects) -> tuple[dict[Object, Matrix | None], list[str]]:
    """The meshes to paint, and notes. An instance's source is painted where the first instance stands, not at None."""
    given, depsgraph = listed(objects), bpy.context.evaluated_depsgraph_get()
    places: dict[Object, Matrix | None] = dict.fromkeys(mesh_objects(given))
    instancers = {obj for obj in given if obj.is_instancer or any(each.type == "NODES" for each in obj.modifiers)}
    # What is scattered over a surface is not meant when that surface is selected.
    surfaces = {obj for obj in instancers if obj.type == "MESH" and obj.evaluated_get(depsgraph).data.polygons}
    users = {obj.data: obj for obj in bpy.data.objects if obj.type == "MESH"} if instancers else {}
    skipped, named = set(), set(given)
    for instance in depsgraph.object_instances if instancers else ():
        owner = instance.parent.original if instance.is_instance else None
        if not owner or owner not in instancers or instance.object.type != "MESH":
            continue
        source = instance.object.original
        source = users.get(instance.object.data.original) if source == owner else source
        if owner in surfaces or source in (None, owner):
            skipped.add(owner.name)
        elif source not in named and places.get(source) is None:
            places[source] = instance.matrix_world.copy()
            places.pop(owner, None)
    notes = [
        f'The instances on "{name}" were left out. Paint their sources, or realize them.' for name in sorted(skipped)
    ]
    return {obj: places[obj] for obj in mesh_objects(places)}, on_non_meshes(given) + notes


def by_uid() -> dict[int, Object]:
    """A session_uid outlives renaming and undo, which names and Python references do not."""
    return {obj.session_uid: obj for obj in bpy.data.objects}
