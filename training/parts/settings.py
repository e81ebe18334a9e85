"""Which of the data's shapes teach what. Numbers count through shapes.json."""

# Model-labelled, from pictures of every training shape with forms in its boxes: those that still look well made.
EXEMPLARS = {
    "armchair": (101, 118, 174, 193),
    "bed": (1, 2, 146, 169, 180, 181),
    "bench": (49, 97, 98, 103, 178, 219, 220),
    "cabinet": (42, 43, 44, 46, 53, 69, 70, 71, 72, 73, 76, 93, 130, 164, 208, 209, 210),
    "chair": (36, 63, 64, 66, 88, 89, 117, 123, 124, 141, 183, 184, 185, 186, 221),
    "lamp": (82, 100, 134, 135, 136, 138, 202, 203, 204, 205, 206, 207),
    "shelf": (11, 17, 182, 211, 212, 213, 214, 215, 216, 224, 225),
    "sofa": (33, 94, 108, 144, 152, 175, 187, 188, 189, 191, 192),
    "stool": (51, 67),
    "table": (14, 15, 38, 45, 57, 59, 61, 74, 96, 106, 139, 154, 156, 157, 163, 167, 222, 223),
}

# Lines of those that no form does justice to, such as a blanket that hangs over a bed.
LEFT_OUT = {43: ("door2",), 49: ("detail", "detail2", "detail3"), 180: ("cushion",), 181: ("detail",)}

# Scarce kinds borrow shapes of another, at a size of their own and perhaps without a role.
BORROWED = (
    ("armchair", (94, 188, 189, 191, 192), (0.95, 0.85, 0.85), ""),
    ("bench", (74, 222, 38), (1.4, 0.4, 0.45), ""),
    ("cabinet", (42, 69), (1.05, 0.5, 0.9), ""),
    ("stool", (49, 74, 154), (0.42, 0.38, 0.48), ""),
    ("stool", (59,), (0.38, 0.38, 0.68), ""),
    ("stool", (89,), (0.4, 0.4, 0.5), "back"),
)

# Metres: the data has a few shapes of no true scale, and these bring an exemplar's height into the usual range.
HEIGHTS = {
    "armchair": (0.7, 1.1),
    "bed": (0.55, 1.8),
    "bench": (0.42, 0.95),
    "cabinet": (0.45, 2.1),
    "chair": (0.8, 1.15),
    "lamp": (0.35, 1.75),
    "shelf": (0.45, 2.1),
    "sofa": (0.65, 1.0),
    "stool": (0.42, 0.8),
    "table": (0.4, 0.85),
}

VALIDATION_STEP = 4  # of the training shapes that are no exemplars, every fourth is kept for choosing settings

CREDIT = (
    "Trained on furniture by Scopia, Kator Legaz and Blend Swap's authors, from Sweet Home 3D's libraries "
    "(CC BY 3.0 and CC0), and by Quaternius and Kenney (CC0)"
)
