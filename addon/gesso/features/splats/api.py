"""Importing, editing and exporting splats. None of it needs the backend."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector
from numpy.typing import NDArray

from gesso.api.calls import File, local_path
from gesso.jobs.job import Result
from gesso.scene import modes, targets
from gesso.scene.images import picture_files
from gesso.scene.io.map_files import Exported
from gesso.scene.splats import data, fallback, sites
from gesso.scene.splats import objects as splat_objects
from gesso.scene.splats.objects import AUTO
from gesso.scene.targets import Objects
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option
from gesso_backend.core.splats import files, origins
from gesso_backend.core.splats.cloud import MAX_SPLATS, Splats
from gesso_backend.core.splats.floaters import floaters
from gesso_backend.core.splats.thinning import thinned

Box: TypeAlias = Object | Sequence[Sequence[float]]

BUDGET = Option("Splats", int, 100_000, "The most that each object may keep", limits=(1, MAX_SPLATS))


def import_splats(path: File, *, up: str = AUTO) -> Result:
    """Add the splats of a PLY, SPLAT, SPZ, SOG or glTF file, stood upright. `up` is the file's axis that points up."""
    modes.require_mode()
    path = local_path(path)
    up = files.usual_up(path) if up == AUTO else up
    files.upright(up)  # which checks it
    found, notes = files.read_centred(path, picture_files.stored_bytes)
    with modes.object_mode():
        return _finished("Import Splats", [splat_objects.add_import(found, path, up, notes)], notes)


def export_splats(objects: Objects, path: File, *, up: str = AUTO) -> Exported:
    """Write the objects' splats as one file, as they stand in the world. By default, an import's turn is undone."""
    files.format_of(path := local_path(path))  # which checks it
    with modes.object_mode():
        placed = splat_objects.among(objects)
        upright = files.upright(splat_objects.up_for_export(placed, path) if up == AUTO else up)
        if path.suffix.lower() == ".ply":
            splats, offsets = splat_objects.georeferenced(placed, upright.T)
            notes = files.write(splats, path, offsets)
        else:
            notes = files.write(splat_objects.gathered(placed, upright.T), path)
            if (site := sites.first(obj for obj, _ in placed)).any():
                shift = origins.as_text(site @ upright[:3, :3])
                notes.append(f"Only a .ply holds far coordinates, so the origin of {path.name} stands for {shift}.")
        return Exported([path], splat_objects.ignored_modifiers(placed) + notes)


def crop_splats(objects: Objects, box: Box, *, outside: bool = False) -> Result:
    """Keep the splats in a box, or those `outside` it. It is an object's bounds, or two corners in the world."""
    bpy.context.view_layer.update()
    place, corners = _bounds(box)

    def cropped(obj: Object, splats: Splats) -> Splats:
        matrix = np.array(place.inverted_safe() @ obj.matrix_world)
        means = splats.means @ matrix[:3, :3].T + matrix[:3, 3]
        return splats[((means >= corners.min(0)) & (means <= corners.max(0))).all(1) != outside]

    return _edit("Crop Splats", objects, cropped)


def remove_floaters(objects: Objects) -> Result:
    """Drop the small clumps that hang in the air."""
    return _edit("Remove Floaters", objects, lambda _, splats: splats[~floaters(splats)])


def thin_splats(objects: Objects, count: int) -> Result:
    """Merge neighbours until each object has at most `count` splats."""
    count = BUDGET.checked(count)
    return _edit("Thin Splats", objects, lambda _, splats: thinned(splats, count))


def _bounds(box: Box) -> tuple[Matrix, NDArray[np.float64]]:
    if isinstance(box, Object):
        corners = np.array([[-1] * 3, [1] * 3]) * box.empty_display_size if box.type == "EMPTY" else box.bound_box
        return box.matrix_world.copy(), np.array(corners)
    try:
        return Matrix(), np.array([Vector(corner) for corner in box]).reshape(2, 3)
    except (TypeError, ValueError):
        raise GessoError(Code.OPTION, f"The box must be an object or two corners, not {box!r:.60}.") from None


def _edit(name: str, objects: Objects, change: Callable[[Object, Splats], Splats]) -> Result:
    """An object that would not change stays as it is."""
    modes.require_mode()
    with modes.object_mode():
        given, placed = targets.listed(objects), splat_objects.among(objects)
        originals, edited = list(dict.fromkeys(obj for obj, _ in placed)), {}
        notes = splat_objects.ignored_modifiers(placed)
        for obj in originals:
            if obj not in given:
                raise GessoError(Code.INPUT, f'"{obj.name}" is only instanced here.', "Edit it in its own collection.")
            if obj.library:
                raise GessoError(Code.INPUT, f'"{obj.name}" is linked from a library.', "Make it local first.")
            if not len(before := data.read(obj)) or not len(after := change(obj, before)):
                raise GessoError(Code.INPUT, f'That would leave none of the splats of "{obj.name}".')
            notes.append(f'"{obj.name}" keeps {len(after):,} of its {len(before):,} splats.')
            if len(after) < len(before):
                edited[obj] = after
        return _finished(
            name, [splat_objects.supersede(obj, edited[obj]) if obj in edited else obj for obj in originals], notes
        )


def _finished(name: str, objects: list[Object], notes: list[str]) -> Result:
    notes += fallback.let_cycles_through()
    modes.push_undo_step(name)
    return Result(objects, [], 0, notes, {}, [])
