"""How sound a set of furnished rooms is. Every measure counts only the pieces that stand on the floor."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.spatial.distance import jensenshannon

from gesso_backend.core.rooms.boxes import FOOTPRINT, Flags, corners_of, in_front_of
from gesso_backend.core.rooms.floor_plans import DOOR, ROOM_TYPES
from gesso_backend.core.rooms.furniture import CLASSES, SEATS, TABLES
from gesso_backend.features.furnish.habits import faces
from gesso_backend.features.furnish.refusals import footprints_of, shared_areas
from training.rooms.dataset import FurnishedRoom

_BACKED = ("bed", "counter", "dresser", "fridge", "shelving unit", "sink", "toilet")


def outside(room: FurnishedRoom) -> Flags:
    """By more than 5 cm."""
    return ~shapely.covers(shapely.Polygon(room.plan.outline).buffer(0.05), footprints_of(room.standing().boxes))


def colliding(room: FurnishedRoom) -> Flags:
    """Sharing over a tenth of the smaller footprint, but for seats at tables."""
    pieces = room.standing()
    areas, is_seated = pieces.boxes[:, FOOTPRINT].prod(1), np.outer(pieces.among(SEATS), pieces.among(TABLES))
    overlaps = shared_areas(pieces.boxes, pieces.boxes) > np.minimum.outer(areas, areas) / 10
    return np.any(overlaps & ~is_seated & ~is_seated.T & ~np.eye(len(pieces), dtype=bool), 1)


def doors_blocked(room: FurnishedRoom) -> Flags:
    """By 0.05 square metres within 0.5 m."""
    doors = room.plan.openings.boxes[room.plan.openings.among((DOOR,))]
    return np.any(shared_areas(in_front_of(doors, 0.5), room.standing().boxes) > 0.05, 1)


def backs_at_a_wall(room: FurnishedRoom) -> Flags:
    """With the middle of the back within 0.2 m."""
    backs = corners_of((pieces := room.standing()).boxes[pieces.among(_BACKED)])[:, 2:].mean(1)
    return shapely.dwithin(shapely.LinearRing(room.plan.outline), shapely.points(backs), 0.2)


def chairs_facing_a_table(room: FurnishedRoom) -> Flags:
    """One that is within 0.5 m, straight ahead."""
    boxes = room.pieces.boxes
    return faces(boxes[room.pieces.among(("chair",))], boxes[room.pieces.among(TABLES)], 0.5)


def class_divergence(rooms: Sequence[FurnishedRoom], real: Sequence[FurnishedRoom]) -> float:
    """Jensen-Shannon, in bits, between the counts of classes. It is the mean over the types of room that both have."""

    def counts(some: Sequence[FurnishedRoom], room_type: str) -> list[int]:
        names = [name for room in some if room.plan.room_type == room_type for name in room.standing().classes]
        return [names.count(name) for name in CLASSES]

    pairs = [(counts(rooms, room_type), counts(real, room_type)) for room_type in ROOM_TYPES]
    return float(np.mean([jensenshannon(one, other, 2) ** 2 for one, other in pairs if any(one) and any(other)]))
