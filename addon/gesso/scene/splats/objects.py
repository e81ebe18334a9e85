"""Objects that hold splats: adding them, gathering them, and putting an edited copy in one's place."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from gesso.scene import targets
from gesso.scene.splats import data, sites
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import cloud, files, origins
from gesso_backend.core.splats.origins import Doubles

AUTO = "auto"
_SUPERSEDED = "gesso_superseded"
_AXES = "gesso_axes"  # of an import: the axis that was taken for up, and the one that its format usually has

Placed = Sequence[tuple[Object, Matrix]]


def among(objects: targets.Objects | None) -> Placed:
    """Without the originals that edits have hidden, unless there are no others."""
    if not (found := [(obj, place) for obj, place in targets.occurrences(objects) if data.holds(obj)]):
        remedy = "Select some that do. Before Blender 5.3, only Gesso's own importer makes them."
        raise GessoError(Code.INPUT, "None of the objects holds Gaussian splats.", remedy)
    return [(obj, place) for obj, place in found if not (obj.hide_render and _SUPERSEDED in obj)] or found


def ignored_modifiers(placed: Placed) -> list[str]:
    """Notes, since a mesh's splats are read as they are stored."""
    names = [obj.name for obj, _ in placed if obj.type == "MESH" and sum(m.show_viewport for m in obj.modifiers) > 1]
    return [f'The modifiers of "{name}" were left out.' for name in dict.fromkeys(names)]


def gathered(placed: Placed, into: origins.Doubles) -> cloud.Splats:
    """All as one. `into` is the (4, 4) matrix from the world to the space that is wanted."""
    return cloud.joined(_parts([(obj, into @ np.array(place, np.float64)) for obj, place in placed]))


def georeferenced(placed: Placed, into: origins.Doubles) -> tuple[cloud.Splats, origins.Doubles | None]:
    """As `gathered`, but back at their sites. If any lie far out, it also gives what to add to each mean, (splats, 3).

    An object that has no site of its own goes along with those that have.
    """
    shared, moves, offsets = sites.first(obj for obj, _ in placed), [], []
    for obj, place in placed:
        matrix = np.array(place, np.float64)
        matrix[:3, 3] += site if (site := sites.of(obj)).any() else shared
        matrix = into @ matrix
        offsets.append(origins.origin_for(matrix[None, :3, 3]))
        matrix[:3, 3] -= offsets[-1]
        moves.append((obj, matrix))
    parts = _parts(moves)
    return cloud.joined(parts), np.repeat(offsets, [*map(len, parts)], 0) if np.any(offsets) else None


def _parts(moves: Sequence[tuple[Object, origins.Doubles]]) -> list[cloud.Splats]:
    cloud.check_count(sum(data.count(obj) for obj, _ in moves), "The objects have")
    parts = []
    for obj, matrix in moves:
        if not np.isfinite(matrix).all():
            raise GessoError(Code.INPUT, f'The transform of "{obj.name}" is NaN or infinite.')
        # Blender keeps angles in 32 bits, so a quarter turn and its inverse do not quite cancel.
        matrix = np.eye(4) if np.allclose(matrix, np.eye(4), rtol=0, atol=3e-7) else matrix
        parts.append(data.read(obj).transformed(matrix))
    if not any(parts):
        raise GessoError(Code.INPUT, "The objects have no splats left.")
    return parts


def add_import(found: origins.Centred, path: Path, up: str, notes: list[str]) -> Object:
    """The object is turned upright, and its data keeps the file's axes. It adds to the notes."""
    matrix = files.upright(up)
    turn: Doubles = matrix[:3, :3]
    origin: Doubles = turn @ found.origin
    middle = origin + turn @ origins.middle_of(found.splats.means)
    site = sites.choose(origin, middle, (obj for obj in bpy.context.scene.objects if _AXES in obj))
    if site.any():
        notes.append(
            f"The file's coordinates are far from the origin, so its point {origins.as_text(site @ turn)} is "
            "at the scene's origin. Export to .ply puts the splats back."
        )
    matrix[:3, 3] = origin - site
    name = path.name[: -len(files.COMPRESSED_PLY)] if path.name.lower().endswith(files.COMPRESSED_PLY) else path.stem
    name = path.parent.name if path.name == "meta.json" else name
    obj = _new(name.encode(errors="replace").decode(), found.splats)
    obj.matrix_world, obj[_AXES] = Matrix(matrix), {"up": up, "usual": files.usual_up(path)}
    sites.put(obj, site)
    targets.link(obj)
    bpy.context.view_layer.update()
    return obj


def up_for_export(placed: Placed, path: Path) -> str:
    """The axis that they were all imported with, from a format like this one. Else this one's usual axis."""
    usual = files.usual_up(path)
    axes = {obj[_AXES]["up"] if _AXES in obj and obj[_AXES]["usual"] == usual else usual for obj, _ in placed}
    return axes.pop() if len(axes) == 1 else usual


def supersede(original: Object, splats: cloud.Splats) -> Object:
    """A new object takes its place and its selection. The original stays, hidden."""
    obj, layer = _new(original.name, splats), bpy.context.view_layer
    for name in ("parent", "parent_type", "parent_bone", "matrix_parent_inverse", "rotation_mode", "matrix_basis"):
        setattr(obj, name, getattr(original, name))
    for constraint in original.constraints:
        obj.constraints.copy(constraint)
    if (animation := original.animation_data) and animation.action:
        obj.animation_data_create().action = animation.action
        if hasattr(animation, "action_slot"):  # from 4.4 on
            obj.animation_data.action_slot = animation.action_slot
    if _AXES in original:
        obj[_AXES] = original[_AXES].to_dict()
    sites.put(obj, sites.of(original))
    for collection in original.users_collection:
        if not (collection.library or collection.override_library):
            collection.objects.link(obj)
    if not obj.users_collection:
        targets.link(obj)
    layer.update()
    if obj.name in layer.objects and original.name in layer.objects:
        obj.select_set(original.select_get())
        layer.objects.active = obj if layer.objects.active == original else layer.objects.active
        original.hide_set(True)
    original.hide_render = original[_SUPERSEDED] = True
    return obj


def _new(name: str, splats: cloud.Splats) -> Object:
    obj = bpy.data.objects.new(name, data.new(name, splats))
    data.show(obj)
    return obj
