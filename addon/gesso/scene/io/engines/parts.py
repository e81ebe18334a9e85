"""Which objects make up an asset, and which of them are levels of detail or colliders."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import bpy
from bpy.types import Object

from gesso.scene import targets
from gesso.scene.history import object_takes
from gesso.scene.io.exporting import export_scene, naming
from gesso.scene.splats import data as splat_data
from gesso_backend.core.errors import Code, GessoError, listing

SURFACES = ("MESH", "CURVE", "FONT", "SURFACE", "META")  # which Blender can make a mesh of
_EXPORTED = (*SURFACES, "EMPTY", "ARMATURE")


@dataclass
class MeshParts:
    """Those of one mesh."""

    lods: list[Object] = field(default_factory=list)  # from the finest down, without the mesh itself
    colliders: list[Object] = field(default_factory=list)


def in_scene() -> list[Object]:
    """All that it shows and that can be exported, for a file that has been opened as the scene."""
    bpy.context.view_layer.update()  # or it lists None for each object that has been removed
    return [obj for obj in bpy.context.view_layer.objects if obj.type in _EXPORTED and export_scene.is_shown(obj)]


def gather(given: targets.Objects) -> tuple[list[Object], list[str]]:
    """The objects with their visible descendants, their rigs, and their parts even if hidden. Then notes."""
    candidates, children = [*bpy.context.scene.objects], defaultdict(list)
    for obj in filter(export_scene.is_shown, candidates):
        children[obj.parent].append(obj)
    found = targets.listed(given)
    for obj in found:  # which grows
        found += children.pop(obj, [])
    rigs = [obj.find_armature() for obj in found if obj.type == "MESH"]
    by_mesh = of_each({*candidates, *found})
    parts = [part for obj in found if obj in by_mesh for part in (*by_mesh[obj].lods, *by_mesh[obj].colliders)]
    found = targets.listed([*found, *rigs, *parts])

    kept = {obj for obj in found if obj.type in _EXPORTED and not splat_data.holds(obj)}
    if not any(obj.type in SURFACES or obj.is_instancer for obj in kept):
        remedy = "Use Export Splats for splats." if any(map(splat_data.holds, found)) else "Select one first."
        raise GessoError(Code.INPUT, "There is no mesh to export.", remedy)
    others = [obj.name for obj in found if obj not in kept]
    notes = [f"Only meshes, rigs and empties are exported, and not {listing(others)}."] if others else []
    return targets.listed(kept), notes


def of_each(objects: Iterable[Object]) -> dict[Object, MeshParts]:
    """For those that have any. Generated parts know their mesh, and an artist's are found by the engines' names."""
    meshes = sorted((obj for obj in objects if obj.type == "MESH"), key=lambda obj: obj.name_full)
    named, present, found = {obj.name: obj for obj in meshes}, set(meshes), defaultdict[Object, MeshParts](MeshParts)
    for obj in meshes:
        role = naming.role(obj.name)
        if object_takes.is_part(obj) and obj.parent in present:
            is_lod, owner = object_takes.is_lod_of(obj, present), obj.parent
        else:
            stems = role["stem"], f"{role['stem']}_LOD0", *([role["stem"] + role["after"]] if role["before"] else [])
            is_lod, owner = not role["before"], next(filter(None, map(named.get, stems)), obj)
        if owner != obj:
            (found[owner].lods if is_lod else found[owner].colliders).append(obj)
    for parts in found.values():
        parts.lods.sort(key=lambda obj: (len(obj.name), obj.name))
    return dict(found)
