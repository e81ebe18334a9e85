"""A room in metres, with its floor at a height of zero."""

from dataclasses import dataclass, field, replace

import numpy as np

from gesso_backend.core.rooms.boxes import (
    DEPTH,
    PLACE,
    TURN,
    WIDTH,
    Boxes,
    Flags,
    Points,
    along,
    corners_of,
    distances_to,
    moved_back,
    seen_from,
)

ROOM_TYPES = ("bathroom", "bedroom", "kitchen", "living room")
DOOR, WINDOW, NO_WALL = OPENINGS = ("door", "window", "no wall")
WALL_HEIGHT = 2.5


@dataclass(frozen=True)
class NamedBoxes:
    """Boxes with a class each: pieces of furniture, or openings."""

    classes: list[str] = field(default_factory=list)
    boxes: Boxes = field(default_factory=lambda: np.zeros((0, 7)))

    def __len__(self) -> int:
        return len(self.classes)

    def __add__(self, other: "NamedBoxes") -> "NamedBoxes":
        return NamedBoxes(self.classes + other.classes, np.concatenate([self.boxes, other.boxes]))

    def among(self, classes: frozenset[str] | tuple[str, ...]) -> Flags:
        return np.array([name in classes for name in self.classes], bool)

    def where(self, chosen: Flags | slice) -> "NamedBoxes":
        return NamedBoxes(np.array(self.classes, str)[chosen].tolist(), self.boxes[chosen])


@dataclass(frozen=True)
class FloorPlan:
    room_type: str
    outline: Points  # anticlockwise
    openings: NamedBoxes  # without depth, on the outline and facing into the room
    holes: list[Points] = field(default_factory=list)  # clockwise: pillars and stairwells

    def walls(self) -> Boxes:
        rings = [self.outline, *self.holes]
        return np.concatenate([along(ring, np.roll(ring, -1, 0), 0, WALL_HEIGHT) for ring in rings])

    def with_openings(self, openings: NamedBoxes) -> "FloorPlan":
        """Each box is flattened onto the wall that is nearest to it."""
        walls, boxes = self.walls(), openings.boxes.copy()
        # Measured at the corners too, so that a door beside a corner of the room keeps to the wall that it lies along.
        distances = distances_to(walls, corners_of(boxes)).mean(1) + distances_to(walls, boxes[:, PLACE])
        nearest = walls[distances.argmin(1)]
        boxes[:, WIDTH] = np.ptp(seen_from(nearest[:, None], corners_of(boxes))[..., 0], axis=1)
        boxes[:, DEPTH], boxes[:, TURN] = 0, nearest[:, TURN]
        flattened = moved_back(boxes, -seen_from(nearest, boxes[:, PLACE])[:, 1])
        return replace(self, openings=self.openings + NamedBoxes(openings.classes, flattened))
