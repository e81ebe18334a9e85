"""The values of PlayCanvas's compressed PLY, as SuperSplat writes it.

A splat is four words of 32 bits. Its place, its size and its colour are fractions of the ranges that its chunk gives.
"""

from collections.abc import Sequence
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics, origins, quaternions
from gesso_backend.core.splats.cloud import Splats

WORDS = ["packed_position", "packed_scale", "packed_rotation", "packed_color"]
_CHUNK = 256  # splats
_FLATTEST = -100  # stands for a logarithm of minus infinity, from which no range can start


def range_names(has_colours: bool) -> list[str]:
    """The properties of a chunk. Early files have no range of colours."""
    groups = [["x", "y", "z"], ["scale_x", "scale_y", "scale_z"], ["r", "g", "b"]]
    return [f"{end}_{name}" for group in groups[: 3 if has_colours else 2] for end in ("min", "max") for name in group]


def unpacked(ranges: NDArray[np.float64], words: NDArray[np.uint32], further: NDArray[np.uint8]) -> origins.Centred:
    """ranges: (chunks, `range_names`). words: (splats, `WORDS`). further: (splats, coefficients after the first, 3)."""
    if len(ranges) * _CHUNK < len(words) or len(further) != len(words):
        raise ValueError("is damaged: its chunks or its harmonics are not as many as its splats need")
    chunks = np.arange(len(words)) // _CHUNK

    def within(ends: NDArray[Any], fractions: NDArray[Any]) -> NDArray[Any]:
        return ends[chunks, :3] + fractions * (ends[:, 3:] - ends[:, :3])[chunks]

    places, sizes, turns, rgba = words.T
    means = within(ranges[:, :6], _fractions(places, (11, 10, 11)))
    scales = np.exp(within(ranges[:, 6:12].clip(_FLATTEST), _fractions(sizes, (11, 10, 11))))
    rotations = quaternions.of_smallest_three((_fractions(turns, (10, 10, 10)) - 0.5) * sqrt(2), turns >> 30)
    colours, opacities = np.split(_fractions(rgba, (8, 8, 8, 8)), [3], 1)
    if ranges.shape[1] > 12:
        colours = within(ranges[:, 12:], colours)
    levels = (np.arange(256, dtype=np.float32) + 0.5) / 32 - 4  # the middles of equal steps from -4 to 4
    levels[[0, -1]] = -4, 4
    coefficients = np.concatenate([harmonics.of_colours(colours)[:, None], levels[further]], 1, dtype=np.float32)
    return origins.centred(Splats(means, scales, rotations, opacities[:, 0], coefficients), means)


def _fractions(words: NDArray[np.uint32], widths: Sequence[int]) -> NDArray[np.float32]:
    """(words, fields) in 0..1, from fields of these many bits. The last is the lowest."""
    shifts = np.array([sum(widths[index + 1 :]) for index in range(len(widths))], np.uint32)
    largest = np.array([2**width - 1 for width in widths], np.uint32)
    return np.divide(words[:, None] >> shifts & largest, largest, dtype=np.float32)
