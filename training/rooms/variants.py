"""Many rooms from each of the artists' few, so that a model learns how their pieces go together and not each room.

A variant keeps the groups of pieces. It has the room's own floor, stretched and with a door, or a generated floor on
which each group stands at a random wall. Whatever Gesso would refuse there is left out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from gesso_backend.core.rooms.boxes import (
    DEPTH,
    FOOTPRINT,
    PLACE,
    TURN,
    WIDTH,
    Boxes,
    corners_of,
    gaps_behind,
    seen_from,
    turned,
)
from gesso_backend.core.rooms.floor_plans import DOOR, FloorPlan, NamedBoxes
from gesso_backend.features.furnish.refusals import Refusals
from training.rooms.cleaning import against, free_stretches
from training.rooms.dataset import FurnishedRoom
from training.rooms.examples import anchors_of

_DOOR = (0.9, 0, 2.1)  # its size
_PLACES_TRIED = 16
_IN_A_CORNER = 0.3  # of those
_OWN_FLOOR = 1 / 3  # of the variants


def variants_of(
    room: FurnishedRoom, floors: Sequence[FloorPlan], count: int, rng: np.random.Generator
) -> list[FurnishedRoom]:
    area = shapely.Polygon(room.plan.outline).area
    alike = [plan for plan in floors if plan.room_type == room.plan.room_type]
    alike = [plan for plan in alike if 0.7 < shapely.Polygon(plan.outline).area / area < 2]
    anchors, made = anchors_of(room) - len(room.plan.outline) - len(room.plan.openings), []
    for _ in range(count):
        if not alike or rng.random() < _OWN_FLOOR:
            own = _with_a_door(_stretched(_stretched(room, 0, rng), 1, rng), rng)
            made.append(_moved_in(own, anchors, own.plan, rng))
        else:
            made.append(_moved_in(room, anchors, alike[rng.integers(len(alike))], rng))
    return made


def _moved_in(
    room: FurnishedRoom, anchors: NDArray[np.int64], plan: FloorPlan, rng: np.random.Generator
) -> FurnishedRoom:
    """`anchors` are indices of pieces, and negative for walls."""
    floor, old, pieces = shapely.Polygon(plan.outline), room.pieces.boxes, NamedBoxes()
    gaps = gaps_behind(old, room.plan.walls()).min(1).clip(0, 3)

    def place(index: int, boxes: Boxes) -> None:
        nonlocal pieces
        name, refusals = room.pieces.classes[index], Refusals(floor, plan.openings, pieces)
        if (box := refusals.first_allowed(name, refusals.settled(name, boxes))) is not None:
            pieces += NamedBoxes([name], box[None])
            for child in np.flatnonzero(anchors == index):
                moved = old[child].copy()
                moved[PLACE] = box[PLACE] + turned(seen_from(old[index], moved[PLACE]), box[TURN])
                moved[TURN] += box[TURN] - old[index, TURN]
                place(child, moved[None])

    for index in np.argsort(-old[:, FOOTPRINT].prod(1)):
        if anchors[index] < 0:
            boxes = _at_random_walls(old[index], gaps[index], plan, rng)
            place(index, np.concatenate([old[index, None], boxes]) if plan is room.plan else boxes)
    return FurnishedRoom(plan, pieces)


def _at_random_walls(box: Boxes, gap: float, plan: FloorPlan, rng: np.random.Generator) -> Boxes:
    """With that gap behind it, or flush."""
    walls, boxes = plan.walls(), np.tile(box, (_PLACES_TRIED, 1))
    walls = walls[rng.choice(len(walls), len(boxes), p=walls[:, WIDTH] / walls[:, WIDTH].sum())]
    shares = (rng.uniform(-1, 1, len(boxes)) / (1 - _IN_A_CORNER)).clip(-1, 1)
    offsets = (
        shares * (walls[:, WIDTH] - box[WIDTH]) / 2,
        -box[DEPTH] / 2 - gap * (np.arange(len(boxes)) < len(boxes) / 2),
    )
    boxes[:, PLACE], boxes[:, TURN] = walls[:, PLACE] + turned(np.column_stack(offsets), walls[:, TURN]), walls[:, TURN]
    return boxes


def _stretched(room: FurnishedRoom, axis: int, rng: np.random.Generator) -> FurnishedRoom:
    """It is cut where that parts no group of pieces, if there is such a place, and the halves are drawn apart."""
    plan, spans = room.plan, corners_of(room.pieces.boxes)[..., axis]
    cuts = rng.uniform(plan.outline[:, axis].min() + 0.3, plan.outline[:, axis].max() - 0.3, (16, 1))
    cuts = cuts[((cuts < spans.min(1) - 0.2) | (cuts > spans.max(1) + 0.2)).all(1)]
    if not len(cuts):
        return room
    metres = rng.exponential(0.5)

    def moved(rows: Boxes) -> Boxes:
        return rows + metres * (rows[:, axis, None] > cuts[0]) * (np.arange(rows.shape[1]) == axis)

    plan = replace(plan, outline=moved(plan.outline), openings=replace(plan.openings, boxes=moved(plan.openings.boxes)))
    return replace(room, plan=plan, pieces=replace(room.pieces, boxes=moved(room.pieces.boxes)))


def _with_a_door(room: FurnishedRoom, rng: np.random.Generator) -> FurnishedRoom:
    """At a free stretch of wall, if there is one. Otherwise a model would tell the sources apart by their doors."""
    free = [
        (wall, start, end)
        for wall in room.plan.walls()
        for start, end in free_stretches(wall, (room.pieces + room.plan.openings).boxes, 0.8)
        if end - start > _DOOR[0]
    ]
    if not free:
        return room
    wall, start, end = free[rng.integers(len(free))]
    left = rng.uniform(start, end - _DOOR[0])
    door = against(wall, left, left + _DOOR[0], *_DOOR[1:])
    return replace(room, plan=room.plan.with_openings(NamedBoxes([DOOR], door[None])))
