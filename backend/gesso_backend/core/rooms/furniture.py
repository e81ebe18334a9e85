"""The classes of furniture, and what is true of each wherever it stands."""

CLASSES = (
    "armchair", "bathtub", "bed", "book", "chair", "clothes dryer", "coffee machine", "coffee table", "counter", "desk",
    "desk lamp", "dining table", "dresser", "floor lamp", "fridge", "garbage can", "house plant", "laptop",
    "laundry hamper", "microwave", "mirror", "ottoman", "painting", "shelving unit", "side table", "sink", "sofa",
    "stool", "stove", "television", "toaster", "toilet", "towel holder", "tv stand", "vase", "washing machine",
)  # fmt: skip
UNKNOWN = "unknown"  # the class of an artist's object whose name says nothing

SEATS = frozenset({"chair", "stool"})  # which may be pushed under TABLES
TABLES = frozenset({"dining table", "desk"})
UNITS = frozenset({"counter", "fridge", "sink", "stove"})  # which stand in rows
SURFACES = TABLES | {"coffee table", "counter", "dresser", "side table", "tv stand"}  # on which things stand
HUNG = frozenset({"mirror", "painting", "television", "towel holder"})  # on a wall, unless they stand on something
SMALL = frozenset({"book", "coffee machine", "desk lamp", "laptop", "microwave", "toaster", "vase"})  # on SURFACES only
