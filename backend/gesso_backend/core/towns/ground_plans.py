"""A town as two maps in cells of 1 m: what covers each cell, and how tall it is. Row 0 is the north edge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

CLASSES = ("ground", "grass", "wood", "field", "water", "road", "pavement", "rail", "bridge", "building")
GROUND, GRASS, WOOD, FIELD, WATER, ROAD, PAVEMENT, RAIL, BRIDGE, BUILDING = range(len(CLASSES))
STREETS = (ROAD, PAVEMENT, BRIDGE)
UNDECIDED = 255  # in place of a class, where the model is to choose

STYLES = ("downtown", "terraces", "suburb", "old town", "village", "industrial", "dense high", "dense low")


@dataclass(frozen=True)
class GroundPlan:
    classes: NDArray[np.uint8]  # (rows, columns), indices into CLASSES
    heights: NDArray[np.uint8]  # (rows, columns), metres. 0 off buildings, and on one whose height is unknown
