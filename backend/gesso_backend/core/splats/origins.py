"""Splats that lie far from zero, as a survey's do, are kept about an origin of their own.

At the Earth's radius, 32 bits hold only steps of half a metre.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats.cloud import Splats

_FAR = 10_000  # from here on, the steps are a thousandth of a unit or more
_SAMPLES = 2**14

Doubles = NDArray[np.float64]


class Centred(NamedTuple):
    splats: Splats
    origin: Doubles  # (3,), to add to their means


def middle_of(points: NDArray[Any]) -> Doubles:
    """(3,), the median of a sample, which strays do not move."""
    return np.median(some, 0) if len(some := _sample(points)) else np.zeros(3)


def origin_for(points: NDArray[Any]) -> Doubles:
    """Zero, unless they are far from it for their own size. Whole numbers, so that moving by it rounds nothing."""
    middle = middle_of(points)
    radius = middle_of(np.abs(_sample(points) - middle)).max()
    return middle.round() if np.abs(middle).max() > max(_FAR, 10 * radius) else np.zeros(3)


def centred(splats: Splats, means: NDArray[Any]) -> Centred:
    """`means` are theirs, as precisely as they are known."""
    origin = origin_for(means)
    return Centred(replace(splats, means=means - origin) if origin.any() else splats, origin)


def as_text(origin: Doubles) -> str:
    return f"({', '.join(f'{value + 0.0:.0f}' for value in origin)})"


def _sample(points: NDArray[Any]) -> Doubles:
    some = points[:: len(points) // _SAMPLES + 1].astype(np.float64)
    return some[np.isfinite(some).all(1)]
