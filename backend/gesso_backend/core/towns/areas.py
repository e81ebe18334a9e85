"""Rectangles of a town, and plans that know where they lie. Places are whole metres, with X east and Y north."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from gesso_backend.core.towns.ground_plans import UNDECIDED, GroundPlan

Cells: TypeAlias = tuple[slice, slice]  # rows and columns of a map

TILE = 256  # metres. Work on a plan goes by tiles, so that its memory does not grow with the plan


@dataclass(frozen=True)
class TownArea:
    west: int
    south: int
    east: int
    north: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        return self.west, self.south, self.east, self.north

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.north - self.south, self.east - self.west

    def grown(self, metres: int) -> "TownArea":
        return TownArea(self.west - metres, self.south - metres, self.east + metres, self.north + metres)

    def within(self, other: "TownArea") -> "TownArea":
        """Where they do not overlap, its shape is not positive."""
        return TownArea(*map(max, self.bounds[:2], other.bounds[:2]), *map(min, self.bounds[2:], other.bounds[2:]))

    def joined(self, other: "TownArea") -> "TownArea":
        return TownArea(*map(min, self.bounds[:2], other.bounds[:2]), *map(max, self.bounds[2:], other.bounds[2:]))

    def tiles(self) -> list["TownArea"]:
        """They cover it once, and are of nearly one size, so that none is a sliver."""

        def spans(start: int, end: int) -> list[tuple[int, int]]:
            return [*pairwise(np.linspace(start, end, math.ceil((end - start) / TILE) + 1).astype(int).tolist())]

        rows, columns = spans(self.south, self.north), spans(self.west, self.east)
        return [TownArea(west, south, east, north) for south, north in rows for west, east in columns]

    def cells_of(self, part: "TownArea") -> Cells:
        """Where a part lies in a map of this area."""
        rows = slice(self.north - part.north, self.north - part.south)
        return rows, slice(part.west - self.west, part.east - self.west)


@dataclass(frozen=True)
class TownPlan(GroundPlan):
    area: TownArea

    @classmethod
    def undecided(cls, area: TownArea) -> Self:
        return cls(np.full(area.shape, UNDECIDED, np.uint8), np.zeros(area.shape, np.uint8), area)

    def over(self, area: TownArea) -> Self:
        """A copy that covers another area, and is undecided where this plan does not reach."""
        copy = self.undecided(area)
        copy.paste(self)
        return copy

    def paste(self, other: "TownPlan") -> None:
        shared = self.area.within(other.area)
        here, there = self.area.cells_of(shared), other.area.cells_of(shared)
        self.classes[here], self.heights[here] = other.classes[there], other.heights[there]
