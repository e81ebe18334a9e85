"""Finding the mirror pairs and the rows among loose parts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import MAX_COUNT, PartLine, bounds_of, floats

_SAME_SKEW = 0.06
_ODD = np.array([[1, 0, 0, 0, 1, 1], [0, 1, 0, 1, 0, 1], [0, 0, 1, 1, 1, 0]], bool)  # what each mirror negates


@dataclass(frozen=True)
class LikeParts:
    line: PartLine
    parts: list[int]  # in the order of the line's places
    family: Hashable  # parts of different families are never alike
    skew: Reals  # of the first part


def loose_part(number: int, triangles: Reals, role: str, family: Hashable, thinnest: float) -> LikeParts:
    """From (triangles, 3, 3). A flat part's box gets the `thinnest` side."""
    low, high = triangles.min((0, 1)), triangles.max((0, 1))
    centre, size = (low + high) / 2, np.maximum(high - low, thinnest)
    line = PartLine(role, floats(centre - size / 2), floats(centre + size / 2), floats(size))
    return LikeParts(line, [number], family, _skew((triangles - centre) / size))


def grouped(parts: Sequence[LikeParts], tolerance: float) -> list[LikeParts]:
    """Along each axis in turn, no face of a box moves by more than about the `tolerance`."""
    groups, middle = list(parts), bounds_of([part.line for part in parts]).mean(0)
    for axis in range(3):
        waiting, groups = sorted(groups, key=lambda group: group.line.low[axis]), []
        while waiting:
            first = waiting[0]
            in_line = [each for each in waiting if _is_in_line(first, each, axis, tolerance)]
            members, is_mirror = _members(in_line, axis, middle[axis], tolerance)
            waiting = [each for each in waiting if all(each is not member for member in members)]
            groups.append(_joined(members, axis, is_mirror))
    return groups


def _skew(triangles: Reals) -> Reals:
    """The surface's moments x, y, z, yz, xz and xy, which tell a part from its mirror image."""
    areas = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1) + 1e-12
    x, y, z = (triangles + np.roll(triangles, 1, 1)).T / 2  # the midpoints of the edges integrate these exactly
    return np.average(np.mean([x, y, z, 4 * y * z, 4 * x * z, 4 * x * y], 1), 1, areas)


def _is_in_line(first: LikeParts, other: LikeParts, axis: int, tolerance: float) -> bool:
    a, b = first.line, other.line
    if (first.family, a.copies, a.mirrored) != (other.family, b.copies, b.mirrored):
        return False
    across = [(a.low[each] - b.low[each], a.high[each] - b.high[each]) for each in range(3) if each != axis]
    is_alike = max(map(abs, (*across[0], *across[1], *np.subtract(a.size, b.size)))) <= tolerance
    return first is other or (is_alike and b.low[axis] - a.low[axis] > 0.5 * a.size[axis])


def _members(in_line: list[LikeParts], axis: int, middle: float, tolerance: float) -> tuple[list[LikeParts], bool]:
    """The first one's row, or it and its twin, or it alone. And whether that is a mirror pair."""
    first, *others = in_line
    row = [first, *(each for each in others if np.abs(each.skew - first.skew).max() < _SAME_SKEW)][:MAX_COUNT]
    while len(row) > 2:
        places = np.array([each.line.low[axis] for each in row])
        if np.abs(places - np.linspace(places[0], places[-1], len(row))).max() <= tolerance:
            return row, False
        row.pop()
    flipped = np.where(_ODD[axis], -first.skew, first.skew)
    twins = [each for each in others if axis < 2 and np.abs(each.skew - flipped).max() < _SAME_SKEW]
    twin = min(twins, key=lambda each: abs(first.line.low[axis] + each.line.high[axis] - 2 * middle), default=None)
    is_packed = len(row) == 2 and twin is row[1] and _joined(row, axis, False).line.is_packed(axis)
    return ([first, twin], True) if twin and not is_packed else (row, False)


def _joined(members: list[LikeParts], axis: int, is_mirror: bool) -> LikeParts:
    first, lines = members[0], [member.line for member in members]
    low, high, size = (np.mean([getattr(line, name) for line in lines], 0) for name in ("low", "high", "size"))
    low[axis], high[axis] = lines[0].low[axis], lines[-1].high[axis]
    copies, mirrored = list(first.line.copies), list(first.line.mirrored)
    copies[axis], mirrored[axis] = len(members), is_mirror
    line = replace(first.line, copies=tuple(copies), mirrored=tuple(mirrored)).spanning(low, high, size)
    parts = np.concatenate([np.reshape(member.parts, first.line.copies) for member in members], axis)
    return replace(first, line=line, parts=parts.ravel().tolist())
