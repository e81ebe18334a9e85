"""Generating splats, and importing, editing and exporting them, which needs no backend."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix, Vector
from numpy.typing import NDArray

from gesso.api.calls import job_function
from gesso.api.import_export import export_splats, import_splats, splats_result
from gesso.api.recipes import Recipe
from gesso.features.mesh.api import PictureInputs
from gesso.features.splats.feature import FEATURE
from gesso.jobs.job import Job, Result
from gesso.scene import modes, targets
from gesso.scene.splats import data
from gesso.scene.splats import objects as splat_objects
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option
from gesso_backend.core.splats.cloud import MAX_SPLATS, Splats
from gesso_backend.core.splats.floaters import floaters
from gesso_backend.core.splats.thinning import thinned

__all__ = ["crop_splats", "export_splats", "import_splats", "remove_floaters", "splats", "thin_splats"]

Box: TypeAlias = Object | Sequence[Sequence[float]]

BUDGET = Option("Splats", int, 100_000, "The most that each object may keep", limits=(1, MAX_SPLATS))


@job_function
def splats(
    prompt: str = "",
    image: PictureInputs = None,
    source: targets.Objects | None = None,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Add Gaussian splats: at the 3D cursor from a prompt or pictures, or where the `source` meshes stand.

    The further options are in docs/splats.md. Otherwise it is like `mesh`.
    """
    return FEATURE.call([], recipe, {"prompt": prompt or None, "image": image, "source": source} | options, wait)


def crop_splats(objects: targets.Objects, box: Box, *, outside: bool = False) -> Result:
    """Keep the splats in a box, or those `outside` it. It is an object's bounds, or two corners in the world."""
    bpy.context.view_layer.update()
    place, corners = _bounds(box)

    def cropped(obj: Object, splats: Splats) -> Splats:
        matrix = np.array(place.inverted_safe() @ obj.matrix_world)
        means = splats.means @ matrix[:3, :3].T + matrix[:3, 3]
        return splats[((means >= corners.min(0)) & (means <= corners.max(0))).all(1) != outside]

    return _edit("Crop Splats", objects, cropped)


def remove_floaters(objects: targets.Objects) -> Result:
    """Drop the small clumps that hang in the air."""
    return _edit("Remove Floaters", objects, lambda _, splats: splats[~floaters(splats)])


def thin_splats(objects: targets.Objects, count: int) -> Result:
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


def _edit(name: str, objects: targets.Objects, change: Callable[[Object, Splats], Splats]) -> Result:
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
        results = [splat_objects.supersede(obj, edited[obj]) if obj in edited else obj for obj in originals]
        return splats_result(name, results, notes)
