"""The classes of furniture, and what is true of each wherever it stands."""

# By class: the least and the greatest width, depth and height, in centimetres. The model numbers them in this order.
SIZE_LIMITS = {
    "armchair": ((65, 65, 70), (100, 95, 105)),
    "bathtub": ((140, 70, 55), (190, 90, 60)),
    "bed": ((90, 190, 55), (190, 220, 120)),
    "book": ((14, 20, 2), (25, 32, 6)),
    "chair": ((40, 40, 75), (55, 56, 100)),
    "clothes dryer": ((60, 60, 85), (70, 70, 96)),
    "coffee machine": ((20, 25, 28), (40, 42, 42)),
    "coffee table": ((70, 45, 35), (135, 80, 50)),
    "counter": ((30, 60, 90), (240, 60, 90)),
    "desk": ((90, 50, 72), (180, 80, 78)),
    "desk lamp": ((18, 18, 32), (34, 34, 60)),
    "dining table": ((75, 70, 72), (220, 115, 78)),
    "dresser": ((60, 38, 70), (180, 60, 200)),
    "floor lamp": ((30, 30, 140), (52, 52, 190)),
    "fridge": ((60, 62, 160), (95, 75, 200)),
    "garbage can": ((22, 22, 30), (42, 36, 62)),
    "house plant": ((18, 18, 25), (55, 55, 130)),
    "laptop": ((30, 22, 20), (40, 30, 28)),
    "laundry hamper": ((35, 30, 50), (56, 45, 75)),
    "microwave": ((45, 30, 26), (62, 42, 36)),
    "mirror": ((40, 2, 50), (120, 4, 100)),
    "ottoman": ((40, 40, 35), (90, 60, 46)),
    "painting": ((35, 2, 35), (130, 4, 100)),
    "shelving unit": ((60, 26, 90), (150, 45, 210)),
    "side table": ((35, 32, 45), (65, 50, 66)),
    "sink": ((45, 45, 90), (110, 60, 90)),
    "sofa": ((150, 80, 72), (260, 100, 100)),
    "stool": ((30, 30, 45), (46, 42, 76)),
    "stove": ((55, 60, 90), (90, 60, 90)),
    "television": ((70, 5, 45), (150, 10, 85)),
    "toaster": ((16, 24, 17), (24, 34, 22)),
    "toilet": ((38, 62, 70), (50, 76, 85)),
    "towel holder": ((40, 6, 3), (70, 10, 6)),
    "tv stand": ((100, 36, 42), (190, 55, 70)),
    "vase": ((10, 10, 15), (24, 24, 40)),
    "washing machine": ((60, 60, 85), (70, 70, 96)),
}
CLASSES = tuple(SIZE_LIMITS)
UNKNOWN = "unknown"  # the class of an artist's object whose name says nothing

SEATS = frozenset({"chair", "stool"})  # which may be pushed under TABLES
TABLES = frozenset({"dining table", "desk"})
UNITS = frozenset({"counter", "fridge", "sink", "stove"})  # which stand in rows
SURFACES = TABLES | {"coffee table", "counter", "dresser", "side table", "tv stand"}  # on which things stand
HUNG = frozenset({"mirror", "painting", "television", "towel holder"})  # on a wall, unless they stand on something
SMALL = frozenset({"book", "coffee machine", "desk lamp", "laptop", "microwave", "toaster", "vase"})  # on SURFACES only
