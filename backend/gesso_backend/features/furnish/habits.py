"""How people usually furnish: what a room needs, what goes with what, and how many of each are enough.

These are rules. The model has seen only a hundred rooms by artists, too few to keep to them unaided.
"""

from collections import Counter

import numpy as np
import shapely

from gesso_backend.core.rooms.boxes import (
    BOTTOM,
    DEPTH,
    FOOTPRINT,
    HEIGHT,
    PLACE,
    TURN,
    WIDTH,
    Boxes,
    Flags,
    distances_to,
    in_front_of,
    seen_from,
    turned,
)
from gesso_backend.core.rooms.floor_plans import NamedBoxes
from gesso_backend.core.rooms.furniture import SEATS, TABLES, UNITS
from gesso_backend.features.furnish.refusals import footprints_of, shared_areas

# By room, in the order in which they are placed.
ESSENTIALS = {
    "bathroom": ("toilet", "sink"),
    "bedroom": ("bed",),
    "kitchen": ("sink", "counter", "stove", "fridge"),
    "living room": ("sofa",),
}
# By room: what is tried next, from that many square metres up.
USUAL = {
    "bathroom": {3: ["mirror", "bathtub", "towel holder"], 9: ["dresser"], 12: ["laundry hamper", "washing machine"]},
    "bedroom": {
        6: ["dresser", "painting"],
        10: ["desk"],
        15: ["shelving unit", "painting"],
        19: ["armchair", "floor lamp", "house plant"],
        28: ["dresser", "mirror"],
        34: ["sofa"],
    },
    "kitchen": {
        5: ["counter"],
        8: ["counter"],
        10: ["dining table"],
        14: ["counter"],
        18: ["shelving unit", "painting"],
    },
    "living room": {
        8: ["armchair", "floor lamp", "painting"],
        14: ["shelving unit", "house plant"],
        22: ["armchair", "painting"],
        28: ["dining table", "dresser"],
        40: ["shelving unit", "floor lamp", "painting"],
    },
}
# By class: what is tried as soon as it stands.
COMPANIONS = {
    "bed": ("side table", "side table"),
    "desk": ("chair", "desk lamp"),
    "dining table": ("chair",) * 4,
    "side table": ("desk lamp",),
    "sofa": ("tv stand", "coffee table", "side table"),
    "tv stand": ("television",),
}
# By class: a second one is the same as the first, and if it can be, that one's mirror image in one of these.
MATCHING = dict.fromkeys(SEATS, ("dining table",)) | dict.fromkeys(("desk lamp", "side table"), ("bed", "sofa"))
MATCHING["armchair"] = ("coffee table",)
_AREA_OF_A_ROOM = 40  # square metres, for each of which a room may have the following once more
_MOST = {"armchair": 2, "book": 2, "chair": 7, "counter": 6, "desk lamp": 3, "floor lamp": 2, "house plant": 2}
_MOST |= {"painting": 3, "shelving unit": 2, "side table": 2, "stool": 3, "towel holder": 2, "vase": 2}  # or one
_STANDS_ON = {
    "coffee machine": ("counter",),
    "desk lamp": ("desk", "dresser", "side table"),
    "laptop": ("desk", "coffee table", "dining table"),
    "microwave": ("counter",),
    "toaster": ("counter",),
}
_FARTHEST_SCREEN, _ROUND_A_TABLE = 4.0, 0.85  # metres
_SOFT_SEATS = ("armchair", "sofa")
_OUT_OF_THE_WAY = ("floor lamp", "garbage can", "house plant", "laundry hamper", "side table")


def plentiful(pieces: NamedBoxes, area: float) -> set[str]:
    """The classes of which there are enough."""
    rooms = 1 + area // _AREA_OF_A_ROOM
    return {name for name, count in Counter(pieces.classes).items() if count >= rooms * _MOST.get(name, 1)}


def mirror_images(name: str, pieces: NamedBoxes) -> Boxes:
    """Of the pieces of that class, across either axis of the nearby piece that they are MATCHING about."""
    images = []
    for middle in pieces.boxes[pieces.among(MATCHING.get(name, ()))]:
        own = pieces.boxes[pieces.among((name,)) & (distances_to(middle[None], pieces.boxes[:, PLACE])[:, 0] < 1.5)]
        for flip, turn in (((1, -1), np.pi), ((-1, 1), 0)):
            images.append(image := own.copy())
            image[:, PLACE] = middle[PLACE] + turned(seen_from(middle, own[:, PLACE]) * flip, middle[TURN])
            image[:, TURN] = 2 * middle[TURN] - own[:, TURN] + turn
    return np.concatenate([np.zeros((0, 7)), *images])


def faces(boxes: Boxes, others: Boxes, reach: float) -> Flags:
    """Whether a line of that length, straight out of each box's front, meets any of the others."""
    return shared_areas(_sights(boxes, reach), others).any(1)


def _sights(boxes: Boxes, reach: float) -> Boxes:
    sights = in_front_of(boxes, reach)
    sights[:, WIDTH] = 0.01
    return sights


def is_usual(name: str, boxes: Boxes, pieces: NamedBoxes, floor: shapely.Polygon) -> Flags:
    """Whether each box stands to the other pieces as such a piece usually does, and leaves the television in view."""
    screens = pieces.boxes[pieces.among(("television",))]
    reaches = distances_to(pieces.boxes[pieces.among(("sofa", "bed"))], screens[:, PLACE]).min(
        1, initial=_FARTHEST_SCREEN
    )
    is_in_view = shared_areas(boxes, in_front_of(screens, reaches)).any(1) & (boxes[:, HEIGHT] > 0.6)
    return _suits_its_class(name, boxes, pieces, floor) & ~is_in_view & ~_crowds_a_table(name, boxes, pieces)


def _crowds_a_table(name: str, boxes: Boxes, pieces: NamedBoxes) -> Flags:
    """Round a dining table, only its seats stand."""
    is_table, is_other = pieces.among(("dining table",)), (pieces.boxes[:, BOTTOM] == 0) & ~pieces.among(SEATS)
    others = pieces.boxes[is_other if name == "dining table" else is_table & (name not in SEATS)]
    is_near = shapely.dwithin(footprints_of(boxes)[:, None], footprints_of(others), _ROUND_A_TABLE)
    return is_near.any(1) & (boxes[:, BOTTOM] == 0)


def _suits_its_class(name: str, boxes: Boxes, pieces: NamedBoxes, floor: shapely.Polygon) -> Flags:
    def of(*classes: str) -> Boxes:
        return pieces.boxes[pieces.among(classes)]

    def is_near(others: Boxes, metres: float) -> Flags:
        return shapely.dwithin(footprints_of(boxes)[:, None], footprints_of(others), metres).any(1)

    if name in SEATS:
        tables = of(*TABLES)
        in_use = (pieces.where(pieces.among(TABLES)).among(("desk",))) & _are_faced(tables, of(*SEATS))
        return faces(boxes, tables[~in_use], 0.25) & _is_turned_as(boxes, tables, 4)
    if name in _STANDS_ON:
        surfaces = of(*_STANDS_ON[name])
        surfaces = surfaces[distances_to(surfaces, of(name)[:, PLACE]).all(0)]  # that have none yet
        return is_near(surfaces, 0) & (_is_turned_as(boxes, surfaces, 4) | (name == "laptop"))
    if name in ("television", "tv stand"):
        is_held = is_near(of("tv stand"), 0) if name == "television" and len(of("tv stand")) else True
        is_held &= ~is_near(of("coffee table", "side table", "dining table", "desk"), 0)
        return _is_before(boxes, of("sofa", "bed"), 1.2, _FARTHEST_SCREEN, opposite=True) & is_held
    if name == "coffee table":
        return _is_before(boxes, of("sofa"), 0.2, 0.9) & _is_turned_as(boxes, of("sofa"), 2) & _is_wide(boxes)
    if name == "armchair" and len(of("coffee table")):
        return faces(boxes, of("coffee table"), 1.5)
    if name == "side table" and len(of("bed", "sofa")):
        return _is_beside(boxes, of("bed", "sofa"), 0.25) & (boxes[:, WIDTH] < 0.8) & _is_wide(boxes)
    if name == "mirror" and len(of("sink")):
        return shared_areas(boxes, of("sink")).sum(1) > 0.7 * boxes[:, FOOTPRINT].prod(1)
    if name in UNITS and len(of("sink", "counter")):
        return is_near(of(*UNITS), 0.03)
    if name == "painting":  # Not in a corner.
        wider = in_front_of(boxes, 0.3)
        wider[:, WIDTH] += 0.7
        return shapely.covers(floor, footprints_of(wider)) & (boxes[:, BOTTOM] > 1)
    if name == "sofa":  # It looks at a wall, where a television can be.
        return shapely.intersects(footprints_of(_sights(boxes, _FARTHEST_SCREEN + 0.3)), floor.boundary)
    if name == "dining table":
        return ~shapely.dwithin(footprints_of(boxes), floor.boundary, 0.55) | (floor.area < 14)
    if name in _OUT_OF_THE_WAY:
        is_aside = shapely.dwithin(footprints_of(boxes), floor.boundary, 0.2) | (boxes[:, BOTTOM] > 0)
        return is_aside | _is_beside(boxes, of(*_SOFT_SEATS), 0.3)
    return np.ones(len(boxes), bool)


def _are_faced(tables: Boxes, seats: Boxes) -> Flags:
    return np.array([faces(seats, table[None], 0.5).any() for table in tables], bool)


def _is_wide(boxes: Boxes) -> Flags:
    return boxes[:, WIDTH] > 0.8 * boxes[:, DEPTH]


def _is_turned_as(boxes: Boxes, others: Boxes, ways: int) -> Flags:
    """As the nearest of the others, or by a multiple of a turn divided by `ways` from that."""
    if not len(others):
        return np.zeros(len(boxes), bool)
    nearest = others[distances_to(others, boxes[:, PLACE]).argmin(1)]
    return np.cos(ways * (boxes[:, TURN] - nearest[:, TURN])) > 0.9


def _is_before(boxes: Boxes, others: Boxes, nearest: float, farthest: float, opposite: bool = False) -> Flags:
    """In front of the middle of one of the others, at a gap within those limits."""
    x, y = np.moveaxis(seen_from(others, boxes[:, None, PLACE]), -1, 0)
    gaps = -y - (others[:, DEPTH] + boxes[:, DEPTH, None]) / 2
    is_facing = np.cos(boxes[:, TURN, None] - others[:, TURN]) < -0.9 if opposite else True
    return ((abs(x) < 0.15 * others[:, WIDTH] + 0.1 * gaps) & (gaps > nearest) & (gaps < farthest) & is_facing).any(1)


def _is_beside(boxes: Boxes, others: Boxes, widest: float) -> Flags:
    """At the side of one of the others, towards its back, and facing the same way."""
    x, y = np.moveaxis(seen_from(others, boxes[:, None, PLACE]), -1, 0)
    gaps = abs(x) - (others[:, WIDTH] + boxes[:, WIDTH, None]) / 2
    is_at_the_back = abs(y + (boxes[:, DEPTH, None] - others[:, DEPTH]) / 2) < 0.35
    return ((abs(gaps) < widest) & is_at_the_back & (np.cos(boxes[:, TURN, None] - others[:, TURN]) > 0.9)).any(1)
