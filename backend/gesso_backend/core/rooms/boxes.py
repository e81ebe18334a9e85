"""Upright boxes, as rows of seven numbers in metres and radians.

They are the middle of the underside, then the width, the depth and the height, then the turn anticlockwise. Unturned,
the front faces -Y.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Boxes = NDArray[np.float64]  # (..., 7)
Flags = NDArray[np.bool_]
Points = NDArray[np.float64]  # (..., 2)
X, Y, BOTTOM, WIDTH, DEPTH, HEIGHT, TURN = range(7)
PLACE, FOOTPRINT, SIZE = slice(X, BOTTOM), slice(WIDTH, HEIGHT), slice(WIDTH, TURN)
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])


def turned(points: ArrayLike, turns: ArrayLike) -> Points:
    x, y = np.moveaxis(np.asarray(points, float), -1, 0)
    return np.stack([x * np.cos(turns) - y * np.sin(turns), x * np.sin(turns) + y * np.cos(turns)], -1)


def seen_from(boxes: Boxes, points: Points) -> Points:
    """The points along the boxes' own axes."""
    return turned(points - boxes[..., PLACE], -boxes[..., TURN])


def corners_of(boxes: Boxes) -> Points:
    """(..., 4, 2), anticlockwise from the left of the front."""
    return boxes[..., None, PLACE] + turned(_CORNERS * boxes[..., None, FOOTPRINT], boxes[..., None, TURN])


def distances_to(boxes: Boxes, points: Points) -> NDArray[np.float64]:
    """(..., boxes): in plan, from each of the points."""
    beyond = np.abs(seen_from(boxes, points[..., None, :])) - boxes[:, FOOTPRINT] / 2
    return np.linalg.norm(beyond.clip(0), axis=-1)


def tops_of(boxes: Boxes) -> NDArray[np.float64]:
    return boxes[..., BOTTOM] + boxes[..., HEIGHT]


def moved_back(boxes: Boxes, metres: ArrayLike) -> Boxes:
    moved = boxes.copy()
    moved[..., PLACE] += turned((0, 1), boxes[..., TURN]) * np.asarray(metres)[..., None]
    return moved


def in_front_of(boxes: Boxes, depth: ArrayLike) -> Boxes:
    """Boxes of that depth, which touch the fronts of these."""
    zones = moved_back(boxes, -(boxes[..., DEPTH] + np.asarray(depth)) / 2)
    zones[..., DEPTH] = depth
    return zones


def along(starts: Points, ends: Points, bottoms: ArrayLike, tops: ArrayLike) -> Boxes:
    """Boxes without depth on those lines, facing left: into the room, if the lines go anticlockwise round it."""
    boxes, (x, y) = np.zeros((len(starts), 7)), (starts - ends).T
    boxes[:, PLACE], boxes[:, WIDTH], boxes[:, TURN] = (starts + ends) / 2, np.hypot(x, y), np.arctan2(y, x)
    boxes[:, BOTTOM], boxes[:, HEIGHT] = bottoms, np.subtract(tops, bottoms)
    return boxes


def gaps_behind(boxes: Boxes, lines: Boxes) -> NDArray[np.float64]:
    """(boxes, lines): how far each box can move back until it touches a line that faces it. Negative if it is through.

    Infinite where it never would.
    """
    ends = seen_from(boxes[:, None, None], corners_of(lines)[None, :, :2])
    (x0, y0), (x1, y1) = np.moveaxis(ends, (2, 3), (0, 1))
    reach = boxes[:, WIDTH, None] / 2 - 0.01  # so that a wall which only touches its side is not behind it
    left, right = np.maximum(x0, -reach), np.minimum(x1, reach)
    slope = (y1 - y0) / np.maximum(x1 - x0, 1e-9)
    nearest = np.minimum(y0 + slope * (left - x0), y0 + slope * (right - x0))
    half_depth = boxes[:, DEPTH, None] / 2
    return np.where((right > left + 1e-6) & (nearest > -half_depth - 0.1), nearest - half_depth, np.inf)
