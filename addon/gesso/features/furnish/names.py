"""What an object is, by its name."""

import re

from bpy.types import Object

from gesso_backend.core.rooms.floor_plans import DOOR, WINDOW
from gesso_backend.core.rooms.furniture import CLASSES

CLASS = "gesso_class"  # on an object. It wins over the name
FLOOR = "floor"
_ALSO = {
    "armchair": "easy chair, lounge chair, recliner",
    "bathtub": "bath, tub",
    "bed": "cot",
    "clothes dryer": "dryer",
    "counter": "countertop, worktop, kitchen cabinet, base cabinet",
    "desk lamp": "lamp, table lamp, bedside lamp",
    "dining table": "table",
    "dresser": "cabinet, chest of drawers, closet, commode, cupboard, drawers, sideboard, wardrobe",
    "floor lamp": "standing lamp",
    "fridge": "refrigerator",
    "garbage can": "bin, dustbin, trash, trash can, wastebasket",
    "house plant": "plant",
    "laundry hamper": "hamper, laundry basket",
    "ottoman": "footstool, pouf",
    "painting": "picture, poster",
    "shelving unit": "bookcase, bookshelf, shelf, shelves",
    "side table": "bedside table, end table, night table, nightstand",
    "sink": "basin, vanity, washbasin",
    "sofa": "couch, settee",
    "stove": "cooker, oven",
    "television": "tv",
    "toilet": "wc",
    "towel holder": "towel rail, towel rack",
    "tv stand": "tv cabinet, tv unit, tv table",
    "washing machine": "washer",
    DOOR: "doorway, door frame",
    WINDOW: "window frame",
}
# Without spaces, since "night stand" and "nightstand" are the same.
_MEANINGS = {
    word.replace(" ", ""): name
    for name in (*CLASSES, DOOR, WINDOW, FLOOR)
    for word in filter(None, (name, *_ALSO.get(name, "").split(",")))
}


def class_of(obj: Object) -> str | None:
    """A class of furniture, a door, a window or a floor."""
    return meaning_of(str(obj.get(CLASS, obj.name)))


def meaning_of(name: str) -> str | None:
    """By its longest run of words that has one, and of those the last: "SM_TableLamp_02" is a lamp."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    for length in (3, 2, 1):
        for start in reversed(range(len(words) - length + 1)):
            run = "".join(words[start : start + length])
            if found := _MEANINGS.get(run) or _MEANINGS.get(run.removesuffix("s")):
                return None if found in (DOOR, WINDOW) and "wall" in words else found  # which has a hole for one
    return None
