"""What a town job reads of the scene: the artist's curves and trees, and the town that it changes."""

import re
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.town import record
from gesso.scene import targets
from gesso.scene.geometry import curves
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.towns.areas import TownArea
from gesso_backend.features.town.spec import MARKS, MAX_SIDE, MAX_TOWN_SIDE, MIN_SIDE, DrawnCurves, TownOptions

_WATER_WIDTH = 12  # metres, along an open curve that has no bevel. The same holds for a line to keep out of
_NAMES = {"water": r"water|river|canal|lake|pond", "keep out": r"keep.?out"}


def town_and_curves(objects: Sequence[Object]) -> tuple[Object | None, list[Object]]:
    towns = {root for obj in objects if (root := record.root_of(obj))}
    if len(towns) > 1:
        raise GessoError(
            Code.INPUT, f"There are several towns: {listing(sorted(each.name for each in towns))}.", "Give one."
        )
    if others := [obj.name for obj in objects if obj.type != "CURVE" and not record.root_of(obj)]:
        raise GessoError(Code.INPUT, f'"{others[0]}" is neither a curve nor part of a town that Gesso made.')
    if (town := next(iter(towns), None)) and (town.library or town.override_library):
        raise GessoError(Code.INPUT, f'"{town.name}" is linked from a library.', "Change it in its own file.")
    return town, [obj for obj in objects if obj.type == "CURVE" and not record.root_of(obj)]


def area_to_make(town: Object | None, options: TownOptions) -> TownArea:
    width, depth = options.size
    if not town:
        if options.area:
            raise GessoError(Code.OPTION, "There is an area to redo, but no town.", "Give the town too.")
        return TownArea(-(width // 2), -(depth // 2), width - width // 2, depth - depth // 2)
    old = record.area_of(town)
    if options.area:
        if min((wanted := TownArea(*options.area)).shape) < 0:
            raise GessoError(Code.OPTION, "The area's edges must come in the order west, south, east and north.")
        area = wanted.within(old)
        if min(area.shape) < MIN_SIDE:
            cause = f'The area covers less than {MIN_SIDE} m square of "{town.name}".'
            raise GessoError(Code.OPTION, cause, f"Its west, south, east and north edges are at {old.bounds}.")
        if max(area.shape) > MAX_SIDE:
            raise GessoError(Code.OPTION, f"The area is over {MAX_SIDE:,} m long.", "Redo it in parts.")
        return area
    area = {
        "north": TownArea(old.west, old.north, old.east, old.north + depth),
        "east": TownArea(old.east, old.south, old.east + width, old.north),
        "south": TownArea(old.west, old.south - depth, old.east, old.south),
        "west": TownArea(old.west - width, old.south, old.west, old.north),
    }[options.side]
    if max(old.joined(area).shape) > MAX_TOWN_SIDE or np.prod(area.shape) > MAX_SIDE**2:
        cause = f"A town may be {MAX_TOWN_SIDE:,} m long, and one job may add as much as {MAX_SIDE:,} m square."
        raise GessoError(Code.OPTION, cause, "Choose a smaller size.")
    return area


def area_under(objects: Sequence[Object], town: Object) -> tuple[int, ...]:
    """The rectangle of the town that their boxes cover, as the option has it."""
    to_town = record.world_to_town(town.matrix_world)
    return bounds_of(np.concatenate([placed(np.array(obj.bound_box), to_town @ obj.matrix_world) for obj in objects]))


def bounds_of(points: NDArray[np.float64]) -> tuple[int, ...]:
    """Of (points, x and y), in whole metres."""
    bounds = np.append(np.floor(points.round(3).min(0)), np.ceil(points.round(3).max(0)))
    return tuple(bounds.clip(-MAX_TOWN_SIDE, MAX_TOWN_SIDE).astype(int).tolist())


def placed(points: NDArray[Any], matrix: Matrix) -> NDArray[np.float64]:
    """(..., 3) as (..., x and y)."""
    rows = np.array(matrix, np.float64)[:2]
    return points @ rows[:, :3].T + rows[:, 3]


def new_place(drawn: Sequence[Object]) -> Matrix:
    """Of a new town: at the 3D cursor, or centred on its curves, so that a recipe holds wherever the cursor is."""
    points = [placed(curves.segments(obj), obj.matrix_world).reshape(-1, 2) for obj in drawn]
    if not sum(map(len, points)):
        return Matrix.Translation(bpy.context.scene.cursor.location)
    every = np.concatenate(points)
    return Matrix.Translation((*(every.min(0) + every.max(0)) / 2, bpy.context.scene.cursor.location.z))


def read_curves(drawn: Sequence[Object], place: Matrix, road_width: float) -> DrawnCurves:
    segments, widths, marks = [], list[float](), list[int]()
    for obj in drawn:
        matrix, mark = record.world_to_town(place) @ obj.matrix_world, _mark_of(obj)
        segments.append(own := placed(curves.segments(obj), matrix))
        if not len(own) or not np.isfinite(own).all():
            raise GessoError(Code.INPUT, f'The curve "{obj.name}" has no line to follow.')
        bevel = 2 * obj.data.bevel_depth * matrix.median_scale
        widths += [max(bevel, 2) if bevel else road_width if mark == "road" else _WATER_WIDTH] * len(own)
        marks += [MARKS.index(mark)] * len(own)
    return DrawnCurves(
        np.concatenate(segments).astype(np.float32), np.array(widths, np.float32), np.array(marks, np.int32)
    )


def _mark_of(obj: Object) -> str:
    if (mark := obj.get(record.CLASS)) is None:
        return next(
            (mark for mark, words in _NAMES.items() if re.match(rf"(?i)({words})s?(?![a-z])", obj.name)), "road"
        )
    if mark not in MARKS:
        raise GessoError(Code.INPUT, f'The {record.CLASS} of "{obj.name}" must be one of {", ".join(MARKS)}.')
    return mark


def own_trees(collection: str) -> list[Object]:
    """Each object of the collection that has no parent there is one kind of tree."""
    if collection not in bpy.data.collections:
        raise GessoError(Code.INPUT, f'There is no collection named "{collection}".')
    objects = targets.listed(bpy.data.collections[collection])
    if not targets.meshes_among(objects):
        raise GessoError(Code.INPUT, f'The collection "{collection}" has no meshes to use as trees.')
    tops = [obj for obj in objects if obj.parent not in objects]
    return [obj for obj in tops if targets.meshes_among([obj, *obj.children_recursive])]
