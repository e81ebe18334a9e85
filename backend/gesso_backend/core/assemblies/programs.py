"""A shape program is a list of lines. Each is a named box, perhaps mirrored or repeated, and attached to earlier ones.

Lengths are in metres, with Z up and the front at -Y. The shape stands on Z = 0, around the origin.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gesso_backend.core.assemblies.forms import PartForm, Reals

KINDS = ("armchair", "bed", "bench", "cabinet", "chair", "lamp", "shelf", "sofa", "stool", "table")
ROLES = (
    *("arm", "back", "base", "bedding", "body", "cushion", "detail", "door", "drawer", "handle"),
    *("leg", "panel", "rail", "seat", "shade", "shelf", "shell", "stem", "top"),
)
MAX_PARTS = 500
MAX_COUNT = 64  # in one row

_SIDES = ("R", "L"), ("front", "rear"), ("lower", "upper")  # as Blender's rigs have it, the shape's own left is +X


@dataclass(frozen=True)
class PartLine:
    """Like parts, evenly spaced along each axis, so that together they reach from `low` to `high`."""

    role: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    size: tuple[float, ...]  # of one part
    copies: tuple[int, ...] = (1, 1, 1)
    mirrored: tuple[bool, ...] = (False, False, False)  # the second of two copies is the first one's mirror image
    form: PartForm | None = None  # without one, the artist's own mesh fills the box
    name: str = ""
    attached: tuple[str, ...] = ()  # the earlier lines that it touches

    @cached_property
    def places(self) -> list[tuple[int, ...]]:
        """Of each part, its number along each axis."""
        return list(itertools.product(*map(range, self.copies)))

    @cached_property
    def centres(self) -> Reals:
        """(parts, 3)"""
        return np.add(self.low, np.divide(self.size, 2)) + np.array(self.places) * self.pitch

    @cached_property
    def signs(self) -> Reals:
        """(parts, 3): -1 along the axes on which a part is mirrored."""
        return 1 - 2.0 * np.array(self.places) * self.mirrored

    @cached_property
    def pitch(self) -> Reals:
        return (np.subtract(self.high, self.low) - self.size) / np.maximum(np.subtract(self.copies, 1), 1)

    @property
    def volume(self) -> float:
        return self.size[0] * self.size[1] * self.size[2]

    def is_row(self, axis: int) -> bool:
        return self.copies[axis] > 1 and not self.mirrored[axis]

    def is_packed(self, axis: int) -> bool:
        """A row whose parts share its length between them, as drawers and cushions do."""
        return self.is_row(axis) and self.pitch[axis] < 1.3 * self.size[axis]

    def part_names(self) -> list[str]:
        """Such as leg.front.L and shelf.3. The side comes last, where Blender looks for it."""
        return [
            ".".join(
                [self.name]
                + [
                    _SIDES[a][place[a]] if self.mirrored[a] else str(place[a] + 1)
                    for a in (2, 1, 0)
                    if self.copies[a] > 1
                ]
            )
            for place in self.places
        ]

    def spanning(self, low: Iterable[float], high: Iterable[float], size: Iterable[float]) -> "PartLine":
        """Along an axis with one copy, the size is the span."""
        low, high = floats(low), floats(high)
        sizes = zip(size, low, high, self.copies, strict=True)
        return replace(self, low=low, high=high, size=floats(own if n > 1 else b - a for own, a, b, n in sizes))


@dataclass(frozen=True)
class ShapeProgram:
    kind: str  # one of KINDS, or "" for an artist's mesh of no stated kind
    lines: tuple[PartLine, ...]

    @cached_property
    def bounds(self) -> Reals:
        return bounds_of(self.lines)

    @property
    def size(self) -> Reals:
        return self.bounds[1] - self.bounds[0]

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(self.size))

    @property
    def part_count(self) -> int:
        return sum(len(line.places) for line in self.lines)

    def line(self, name: str) -> PartLine:
        return next(line for line in self.lines if line.name == name)

    def with_lines(self, lines: Iterable[PartLine]) -> "ShapeProgram":
        return ShapeProgram(self.kind, tuple(lines))

    def boxes(self) -> tuple[Reals, Reals]:
        """The centre and the size of every part, (parts, 3)."""
        sizes = [line.size for line in self.lines for _ in line.places]
        return np.concatenate([line.centres for line in self.lines]), np.array(sizes)


def bounds_of(lines: Sequence[PartLine]) -> Reals:
    """(low and high, 3)"""
    return np.array([np.min([line.low for line in lines], 0), np.max([line.high for line in lines], 0)])


def moved(line: PartLine, source: Reals, target: Reals) -> PartLine:
    """Scaled and shifted as it takes to turn one pair of bounds into the other."""
    scale = (target[1] - target[0]) / (source[1] - source[0])
    low, high = (np.array([line.low, line.high]) - source[0]) * scale + target[0]
    return line.spanning(low, high, line.size * scale)


def standing_bounds(size: Reals) -> Reals:
    return np.array([[-0.5, -0.5, 0], [0.5, 0.5, 1]]) * size


def named(lines: Iterable[PartLine]) -> list[PartLine]:
    """Those without a name get their role's: leg, then leg2."""
    lines = list(lines)
    taken = {line.name for line in lines}
    for index, line in enumerate(lines):
        if not line.name:
            names = (f"{line.role}{number if number > 1 else ''}" for number in itertools.count(1))
            taken.add(name := next(name for name in names if name not in taken))
            lines[index] = replace(line, name=name)
    return lines


def floats(numbers: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, numbers))
