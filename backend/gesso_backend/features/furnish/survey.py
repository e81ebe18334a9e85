"""From a room's triangles to its plan: the free floor, and the doors and windows that holes in its walls are."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.rooms.boxes import PLACE, WIDTH, Boxes, along, distances_to, turned
from gesso_backend.core.rooms.floor_plans import DOOR, NO_WALL, WINDOW, FloorPlan, NamedBoxes
from gesso_backend.features.furnish.spec import RoomGeometry

_HEIGHTS = np.arange(0.053, 1.9, 0.1)  # of the slices in which something is in the way. Few vertices lie at these
_LINTEL_HEIGHTS = np.arange(1.953, 2.5, 0.1)
_WIDEST_DOOR = 2.2
_NARROWEST_OPENING, _LOWEST_DOOR = 0.4, 1.6
_THIN = 0.002  # metres, that a slice's lines are widened by
_STEP, _WALL_REACH = 0.05, 0.35  # of the rays that look for a wall: how far apart, and how far outwards
_LEAST_WALLED = 0.2  # of the outline. A floor with less is bare, and is taken to have walls all round
_MOST_CORNERS, _MOST_HOLES = 40, 12  # that the model sees
_LARGEST_HOME_ROOM = 100  # square metres
_FARTHEST_MARKER = 0.6  # metres from the outline, beyond which a door is another room's


@dataclass(frozen=True)
class Survey:
    floor: shapely.Polygon  # exact, whereas the plan's outline may be simplified
    plan: FloorPlan
    notes: list[str]


def survey(geometry: RoomGeometry, room_type: str) -> Survey:
    slices = [_slice(geometry.walls.astype(float), height) for height in (*_HEIGHTS, *_LINTEL_HEIGHTS)]
    parts = _free_parts(geometry.floor.astype(float), slices)
    if not parts:
        raise GessoError(Code.INPUT, "No part of the floor is free.", "Move away what stands on it.")
    floor, notes = shapely.orient_polygons(parts[0]), []
    if others := sum(part.area > max(2, floor.area / 10) for part in parts[1:]):
        notes.append(f"The floor has {others + 1} rooms, and the largest was furnished. Give each a floor of its own.")
    if floor.area > _LARGEST_HOME_ROOM:
        notes.append(f"The model knows rooms of up to {_LARGEST_HOME_ROOM} m², so this one is sparsely furnished.")

    plan, marked = _plan_of(floor, room_type), geometry.openings.received()
    is_near = shapely.dwithin(floor.boundary, shapely.points(marked.boxes[:, PLACE]), _FARTHEST_MARKER)
    plan = plan.with_openings(_holes_in_walls(np.array(floor.exterior.coords), slices))
    is_at_a_hole = distances_to(plan.openings.boxes, marked.boxes[:, PLACE]) < _NARROWEST_OPENING
    is_found = (is_at_a_hole & np.equal.outer(np.array(marked.classes, str), np.array(plan.openings.classes, str))).any(
        1
    )
    plan = plan.with_openings(marked.where(is_near & ~is_found))
    if not plan.openings.among((DOOR, NO_WALL)).any():
        notes.append('No door was found. To keep a way in clear, put an object named "Door" on the floor\'s edge.')
    return Survey(floor, plan, notes)


def _slice(triangles: NDArray[np.float64], height: float) -> NDArray[np.float64]:
    """(lines, 2, 2): where the triangles cross that height."""
    is_above = triangles[..., 2] > height
    crosses = is_above != np.roll(is_above, -1, 1)  # for each edge. A triangle has two such, or none
    starts, ends = triangles[crosses], np.roll(triangles, -1, 1)[crosses]
    shares = (height - starts[:, 2:]) / (ends[:, 2:] - starts[:, 2:])
    return (starts + shares * (ends - starts))[:, :2].reshape(-1, 2, 2)


def _widened(slices: list[NDArray[np.float64]]) -> shapely.Geometry:
    """Rounded first, since an upright wall gives the same lines at every height."""
    lines = shapely.union_all(shapely.linestrings(np.unique(np.concatenate(slices).round(3), axis=0)), grid_size=1e-3)
    return shapely.line_merge(lines).simplify(_THIN / 2).buffer(_THIN, cap_style="square", join_style="mitre")


def _free_parts(triangles: NDArray[np.float64], slices: list[NDArray[np.float64]]) -> list[shapely.Polygon]:
    """The largest first. A lintel parts two rooms as their wall does, but a beam or a hanging lamp does not."""
    floor = shapely.union_all(shapely.buffer(shapely.polygons(triangles), _THIN / 2, join_style="mitre"))
    low = _widened(slices[: len(_HEIGHTS)])
    high = shapely.get_parts(_widened(slices[len(_HEIGHTS) :]).difference(low.buffer(_THIN)))
    is_lintel = shapely.dwithin(high, low, 2 * _THIN) & (shapely.minimum_bounding_radius(high) < _WIDEST_DOOR / 2)
    free = floor.difference(shapely.union_all([low, *shapely.buffer(high[is_lintel], 2 * _THIN, join_style="mitre")]))
    # Without cracks and slivers, such as the strip of floor that runs on under a door.
    opened = free.simplify(2 * _THIN).buffer(-0.05, join_style="mitre").buffer(0.05, join_style="mitre")
    parts = shapely.get_parts(opened.intersection(free).simplify(2 * _THIN))
    return sorted((part for part in parts if part.area > 0), key=lambda part: -part.area)


def _plan_of(floor: shapely.Polygon, room_type: str) -> FloorPlan:
    tolerance = 0.03
    while len((simple := floor.simplify(tolerance)).exterior.coords) > _MOST_CORNERS:
        tolerance *= 1.5
    holes = sorted(map(shapely.Polygon, simple.interiors), key=lambda hole: -hole.area)[:_MOST_HOLES]
    rings = [shapely.orient_polygons(hole.oriented_envelope, exterior_cw=True).exterior for hole in holes]
    outline, *others = (np.array(ring.coords)[:-1] for ring in (simple.exterior, *rings))
    return FloorPlan(room_type, outline, NamedBoxes(), others)


def _holes_in_walls(ring: NDArray[np.float64], slices: list[NDArray[np.float64]]) -> NamedBoxes:
    """Casts rays outwards through the outline, on a grid over its length and the heights."""
    outline, heights = shapely.LinearRing(ring), np.append(_HEIGHTS, _LINTEL_HEIGHTS)
    edges = along(ring[:-1], ring[1:], 0, 0)
    counts = np.maximum(edges[:, WIDTH] // _STEP, 1).astype(int)
    lines = np.concatenate([*map(_divided, ring[:-1], ring[1:], counts)])
    cells = along(lines[:, 0], lines[:, 1], 0, 0)
    rays = shapely.linestrings(cells[:, None, PLACE] + turned([(0, -0.03), (0, _WALL_REACH)], cells[:, -1:]))
    is_open, tree = np.ones((len(heights), len(rays)), bool), shapely.STRtree(rays)
    for row, crossing in zip(is_open, slices, strict=True):
        row[tree.query(shapely.linestrings(crossing), "intersects")[1]] = False
    if cells[~is_open.all(0), WIDTH].sum() < _LEAST_WALLED * outline.length:
        return NamedBoxes()

    # Above a low wall everything is open, which would join all its doors into one.
    is_open &= ~np.logical_and.accumulate(is_open[::-1])[::-1] | is_open.all(0)
    openings, turns = NamedBoxes(), np.unwrap(cells[:, -1])
    sides = np.cumsum(np.abs(np.diff(turns, prepend=turns[0])) > 0.5)  # An opening may follow a curve, but no corner.
    for side in np.unique(sides):
        own = lines[sides == side]
        for rows, columns in ndimage.find_objects(ndimage.label(is_open[:, sides == side])[0]):
            bottom, top = heights[rows][0] - 0.05, heights[rows][-1] + 0.05
            openings += _opening(along(own[columns][:1, 0], own[columns][-1:, 1], bottom * (rows.start > 0), top))
    return openings


def _divided(start: NDArray[np.float64], end: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    points = np.linspace(start, end, count + 1)
    return np.stack([points[:-1], points[1:]], 1)


def _opening(boxes: Boxes) -> NamedBoxes:
    """None, if the one box is too small."""
    ((_, _, bottom, width, _, height, _),) = boxes
    if min(width, height + 0.15) < _NARROWEST_OPENING:
        return NamedBoxes()
    is_passage = bottom < 0.2 and height > _LOWEST_DOOR
    return NamedBoxes([WINDOW if not is_passage else DOOR if width <= _WIDEST_DOOR else NO_WALL], boxes)
