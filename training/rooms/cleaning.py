"""Makes the stored rooms fit to learn from. What these rules infer is model-labelled.

The artists' rooms get walls. Counters, which are stored as one box round an L or a U, become straight units.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely

from gesso_backend.core.rooms import furniture
from gesso_backend.core.rooms.boxes import (
    BOTTOM,
    DEPTH,
    FOOTPRINT,
    PLACE,
    TURN,
    WIDTH,
    Boxes,
    Flags,
    corners_of,
    distances_to,
    gaps_behind,
    moved_back,
    seen_from,
    tops_of,
    turned,
)
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from training.rooms.dataset import ON_THE_FLOOR, FurnishedRoom

_UNIT_DEPTH, _UNIT_HEIGHT, _NARROWEST_UNIT, _WIDEST_UNIT = 0.62, 0.92, 0.3, 2.4
_AT_A_WALL = 0.35
_LARGEST = {"desk": (2.2, 0.8), "toilet": (0.55, 0.8)}  # Some boxes are round an L, or round a mat too.
_WIDEST = {"bathtub": 1.9, "sink": 1.1, "stove": 0.9}
_STORAGE = ("dresser", "shelving unit", "side table", "tv stand")
_MARK_WALLS = ("light switch", "poster", "blinds", "cabinet", "shower head", "hand towel holder")


def cleaned(room: FurnishedRoom, source: str) -> FurnishedRoom:
    """With only the classes that Gesso places."""
    if source == "designed":
        room = _with_fixtures(_with_fronts_out(replace(room, plan=_tightened(room))))
    pieces = _with_straight_counters(room)
    pieces = _trimmed(pieces.where(pieces.among(furniture.CLASSES)))
    return replace(room, pieces=_supported(pieces.where(~_is_stray_seat(pieces)), room.plan.walls()))


def _tightened(room: FurnishedRoom) -> FloorPlan:
    """The stored floor reaches past the walls, so this takes the rectangle round what is in the room."""
    corners = corners_of(room.pieces.boxes[room.pieces.among((*furniture.CLASSES, *_MARK_WALLS))]).reshape(-1, 2)
    (west, south), (east, north) = corners.min(0), corners.max(0)
    outline = np.array([(west, south), (east, south), (east, north), (west, north)])
    plan, windows = FloorPlan(room.plan.room_type, outline, NamedBoxes()), room.plan.openings
    return plan.with_openings(windows)


def _with_fronts_out(room: FurnishedRoom) -> FurnishedRoom:
    """Most beds are stored with their feet where their pillows are, and some storage with its front to the wall."""
    boxes, pillows = room.pieces.boxes.copy(), room.pieces.boxes[room.pieces.among(("pillow",)), PLACE]
    for index in np.flatnonzero(room.pieces.among(("bed",))):
        own = pillows[distances_to(boxes[index, None], pillows)[:, 0] == 0]
        boxes[index, TURN] += np.pi * (seen_from(boxes[index], own)[:, 1].sum() < -boxes[index, DEPTH] / 8)
    reverse = boxes.copy()
    reverse[:, TURN] += np.pi
    behind, before = (gaps_behind(each, room.plan.walls()).min(1) for each in (boxes, reverse))
    boxes[:, TURN] += np.pi * (room.pieces.among(_STORAGE) & (before < _AT_A_WALL) & (behind > before))
    return replace(room, pieces=replace(room.pieces, boxes=boxes))


def _with_fixtures(room: FurnishedRoom) -> FurnishedRoom:
    """Burners become a stove, and a basin a unit down to the floor. They and baths face away from their walls."""
    pieces, walls = room.pieces, room.plan.walls()
    footprints = shapely.polygons(corners_of(pieces.boxes))
    made = pieces.where(~pieces.among(("bathtub", "sink")))
    for name, stored in (("bathtub", "bathtub"), ("stove", "stove burner"), ("sink", "sink")):
        merged = shapely.union_all(shapely.buffer(footprints[pieces.among((stored,))], 0.15, join_style="mitre"))
        for part in shapely.get_parts(merged):
            corners = shapely.get_coordinates(part.buffer(-0.14 if name == "bathtub" else -0.08, join_style="mitre"))
            seen = seen_from(walls[:, None], corners)
            gaps, (widths, depths) = -seen[..., 1].max(1), np.ptp(seen, axis=1).T
            wall = np.argmin(gaps + 0.3 * (depths > widths))
            span = seen[wall, :, 0].min(), seen[wall, :, 0].max()
            size = (min(depths[wall], 0.9), 0.6) if name == "bathtub" else (_UNIT_DEPTH, _UNIT_HEIGHT)
            is_inside = distances_to(made.boxes[made.among(("bathtub",))], corners.mean(0)) == 0  # a bath's drain
            span = span[0], min(span[1], span[0] + _WIDEST[name])
            if name == "bathtub" or (gaps[wall] < 2 * _AT_A_WALL and not is_inside.any()):
                made += NamedBoxes([name], against(walls[wall], *span, *size)[None])
    return replace(room, pieces=made)


def _with_straight_counters(room: FurnishedRoom) -> NamedBoxes:
    is_counter = room.pieces.among(("counter",))
    made, walls = room.pieces.where(~is_counter), room.plan.walls()
    for counter in room.pieces.boxes[is_counter]:
        seen = seen_from(walls[:, None], corners_of(counter))
        for index in np.argsort(-np.ptp(seen[..., 0], axis=1)):
            wall, (xs, ys) = walls[index], seen[index].T
            if abs(ys.max()) > _AT_A_WALL or np.ptp(xs) < 0.8:
                continue
            in_the_way = made.boxes[(made.boxes[:, BOTTOM] < ON_THE_FLOOR) & made.among(furniture.CLASSES)]
            doors = room.plan.openings.boxes[room.plan.openings.boxes[:, BOTTOM] < ON_THE_FLOOR]
            for start, end in free_stretches(wall, np.concatenate([in_the_way, doors]), _UNIT_DEPTH - 0.05):
                start, end = max(start, xs.min()), min(end, xs.max())
                if end - start >= _NARROWEST_UNIT:
                    cuts = np.linspace(start, end, int(np.ceil((end - start) / _WIDEST_UNIT)) + 1)
                    units = [against(wall, *span, _UNIT_DEPTH, _UNIT_HEIGHT) for span in pairwise(cuts)]
                    made += NamedBoxes(["counter"] * len(units), np.array(units))
    return made


def free_stretches(wall: Boxes, boxes: Boxes, depth: float) -> list[tuple[float, float]]:
    """Along the wall from its middle, where no box is within that depth of it."""
    seen, start, stretches = seen_from(wall, corners_of(boxes)), -wall[WIDTH] / 2, []
    near = seen[(seen[..., 1].max(1) > -depth) & (seen[..., 1].min(1) < 0.01), :, 0].clip(start, -start)
    for left, right in [*sorted(zip(near.min(1), near.max(1), strict=True)), (-start, -start)]:
        if left > start:
            stretches.append((start, left))
        start = max(start, right)
    return stretches


def against(wall: Boxes, start: float, end: float, depth: float, height: float) -> Boxes:
    place = wall[PLACE] + turned(((start + end) / 2, -depth / 2), wall[TURN])
    return np.array([*place, 0, end - start, depth, height, wall[TURN]])


def _trimmed(pieces: NamedBoxes) -> NamedBoxes:
    """Each back stays where it is."""
    largest = np.array([_LARGEST.get(name, (np.inf, np.inf)) for name in pieces.classes]).reshape(-1, 2)
    boxes = moved_back(pieces.boxes, (pieces.boxes[:, DEPTH] - largest[:, 1]).clip(0) / 2)
    boxes[:, FOOTPRINT] = np.minimum(boxes[:, FOOTPRINT], largest)
    return replace(pieces, boxes=boxes)


def _is_stray_seat(pieces: NamedBoxes) -> Flags:
    """Most of those stood at a kitchen's island, which is lost."""
    tables = pieces.boxes[pieces.among(furniture.TABLES)]
    return pieces.among(furniture.SEATS) & (distances_to(tables, pieces.boxes[:, PLACE]).min(1, initial=np.inf) > 0.7)


def _supported(pieces: NamedBoxes, walls: Boxes) -> NamedBoxes:
    """Each piece stands exactly on the floor or on a surface, or hangs. Those that do none of these are left out."""
    boxes, is_surface = pieces.boxes.copy(), pieces.among(furniture.SURFACES) & (pieces.boxes[:, BOTTOM] < ON_THE_FLOOR)
    is_standing = (boxes[:, BOTTOM] < ON_THE_FLOOR) & ~pieces.among(furniture.SMALL | furniture.HUNG)
    boxes[is_standing, BOTTOM] = 0
    hangs = pieces.among(furniture.HUNG) & (gaps_behind(boxes, walls).min(1) < _AT_A_WALL) & (boxes[:, BOTTOM] > 0.5)
    is_kept, tops = is_standing | hangs, tops_of(boxes)
    for index in np.flatnonzero(~is_standing):
        is_under = distances_to(boxes, boxes[index, PLACE]) < 0.03
        if (under := np.flatnonzero(is_under & is_surface & (abs(tops - boxes[index, BOTTOM]) < 0.15))).size:
            boxes[index, BOTTOM], is_kept[index] = tops[under[0]], True
    return NamedBoxes(pieces.classes, boxes).where(is_kept)
