"""What fills a generated box: a cross-section, swept along one axis. Boards, legs, cushions and shades are all this."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]

STATIONS = np.linspace(0, 1, 13)  # along the sweep, where its sections are given
_THINNEST = 0.05  # of the box, for a section


@dataclass(frozen=True)
class PartForm:
    """Pairs are for the two other axes, in order. Lengths are shares of the box, which the form always fills."""

    axis: int = 2
    round: float = 0.0  # the section's corners, from square to an ellipse at 1
    soft: float = 0.0  # the radius of every edge, from a bevel to half of the thinnest side at 1
    lean: tuple[float, ...] = (0.0, 0.0)  # how far the last section is from the first
    bend: tuple[float, ...] = (0.0, 0.0)  # how far the middle is from the straight line
    taper: tuple[float, ...] = (0.0, 0.0)  # how much narrower the last section is, or if negative the first
    turning: tuple[float, ...] = ()  # the radius at each station, as from a lathe

    @property
    def across(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.axis]

    def is_symmetric(self, axis: int) -> bool:
        """Whether mirroring along that axis leaves it as it is."""
        if axis == self.axis:
            return not (any(self.lean) or any(self.taper) or self.turning)
        side = self.across.index(axis)
        return not (self.lean[side] or self.bend[side])


@lru_cache(maxsize=1024)
def sections(form: PartForm) -> tuple[Reals, Reals]:
    """The centre and the half width of each, (stations, 2), in a box from -0.5 to 0.5."""
    along, taper = STATIONS[:, None], np.array(form.taper)
    path = np.multiply(form.lean, along) + np.multiply(form.bend, 4 * along * (1 - along))
    widths = (1 - np.abs(taper) * np.where(taper > 0, along, 1 - along)) * np.reshape(form.turning or 1, (-1, 1))
    halves = widths * np.maximum(1 - np.ptp(path, axis=0), _THINNEST) / 2
    low, high = (path - halves).min(0), (path + halves).max(0)
    return (path - (low + high) / 2) / (high - low), halves / (high - low)


def sections_at(form: PartForm, size: Reals, along: Reals) -> tuple[Reals, Reals]:
    """As `sections`, in a box of that size, at places from 0 to 1."""
    place = np.clip(along, 0, 1) * (len(STATIONS) - 1)
    before = np.minimum(place.astype(int), len(STATIONS) - 2)
    table = np.stack(sections(form)) * size[form.across]
    centres, halves = table[:, before] + np.diff(table, axis=1)[:, before] * (place - before)[..., None]
    return centres, halves


def thinnest_side(form: PartForm, size: Reals) -> float:
    return float(min(size[form.axis], *(2 * sections(form)[1].mean(0) * size[form.across])))


def distance(form: PartForm, size: Reals, points: Reals) -> Reals:
    """Roughly how far outside the surface each point is: (..., 3), from the box's centre. Inside is negative."""
    length, edge = size[form.axis], form.soft * thinnest_side(form, size) / 2
    centres, halves = sections_at(form, size, points[..., form.axis] / length + 0.5)
    offsets = np.abs(points[..., form.across] - centres) + 1e-9
    if form.round == 1:
        sideways = np.linalg.norm(offsets, axis=-1) * (1 - 1 / np.linalg.norm(offsets / halves, axis=-1))
    else:
        corner = np.maximum(form.round * np.minimum(halves[..., 0], halves[..., 1]), edge)
        sideways = _to_corner(offsets[..., 0] - halves[..., 0], offsets[..., 1] - halves[..., 1], corner)
    return _to_corner(sideways, np.abs(points[..., form.axis]) - length / 2, edge)


def _to_corner(first: Reals, second: Reals, radius: Reals | float) -> Reals:
    """From the distances to two faces, which meet in a rounded edge."""
    first, second = first + radius, second + radius
    return np.hypot(np.maximum(first, 0), np.maximum(second, 0)) + np.minimum(np.maximum(first, second), 0) - radius
