"""Guessing what a shape and its parts are from their boxes."""

import re
from collections.abc import Sequence

import numpy as np

from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import KINDS, PartLine, bounds_of

SEATING = ("armchair", "bench", "chair", "sofa", "stool")


def kind_of(lines: Sequence[PartLine], name: str) -> str:
    """The kind that a mesh's name has, or "chair" for what has a seat below a back. Otherwise it is not known."""
    if words := [kind for word in re.findall(r"[a-z]+", name.lower()) for kind in KINDS if word in (kind, f"{kind}s")]:
        return words[-1]
    bounds = bounds_of(lines)
    depth, height = (bounds[1] - bounds[0])[1:]
    has_open_front = all(
        line.low[1] > bounds[0, 1] + 0.4 * depth for line in lines if line.high[2] > bounds[1, 2] - 0.08 * height
    )
    return "chair" if has_open_front and {"seat", "back"} <= {role_of(line, bounds, "chair") for line in lines} else ""


def role_of(line: PartLine, bounds: Reals, kind: str) -> str:
    extent, size = bounds[1] - bounds[0], np.array(line.size)
    (width, depth, height), low, high = size / extent, (line.low - bounds[0]) / extent, (line.high - bounds[0]) / extent
    thinnest, middle, longest = np.argsort(size).tolist()
    is_stick, is_on_floor = size[middle] < 0.35 * size[longest], low[2] < 0.03
    is_flat = thinnest == 2 and max(width, depth) > 0.45 and min(width, depth) > 0.1
    if kind == "lamp":
        return "base" if is_on_floor else "shade" if width > 0.5 and high[2] > 0.8 else "stem"
    if is_on_floor and width < 0.3 and depth < 0.4 and (longest == 2 or max(width, depth) < 0.2):
        return "leg"
    if kind in SEATING or kind == "bed":
        if low[1] > 0.55 and high[2] > 0.6:
            return "back"
        is_at_side = width < 0.3 and line.copies[0] < 3 and (low[0] < 0.1 or high[0] > 0.9)
        if kind != "bed" and is_at_side and depth > 0.4 and high[2] > (0.6 if is_stick else 0.45):
            return "arm"
        if is_flat and high[2] > 0.35 and not (is_stick and line.copies[1] < 3):
            return "bedding" if kind == "bed" else "seat"
    elif (
        high[1] < 0.2 and size[longest] < 0.2 * np.linalg.norm(extent) and size[middle] < 0.05 * np.linalg.norm(extent)
    ):
        return "handle"
    elif thinnest == 1 and high[1] < 0.2 and not is_stick:
        return "door" if size[2] > size[0] else "drawer"
    if min(width, depth) > 0.6 and height > 0.4:
        return "body"
    if thinnest == 2 and width > 0.2 and depth > 0.3:
        return (
            "top"
            if high[2] > 0.97 and line.copies[2] == 1
            else "base"
            if high[2] < 0.35 and (is_on_floor or kind in SEATING)
            else "shelf"
        )
    if np.sort(size / extent)[1] > 0.4:
        return "panel"
    return "rail" if is_stick else "detail"
