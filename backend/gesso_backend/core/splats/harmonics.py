"""Real spherical harmonics, in the order and with the signs of 3D Gaussian Splatting (Kerbl et al., 2023)."""

from math import pi, sqrt
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

COUNTS = (1, 4, 9, 16)  # of coefficients, by degree
CONSTANT = sqrt(1 / pi) / 2  # the first harmonic. A colour is 0.5 plus the weighted sum of all, in sRGB
_SAMPLES = 512

Array = TypeVar("Array", bound=Any)  # numpy's or torch's


def base_colours(first: Array) -> Array:
    """The mean over all directions, from the first coefficients."""
    return first * CONSTANT + 0.5


def of_colours(srgb: Array) -> Array:
    return (srgb - 0.5) / CONSTANT


def of_linear(coefficients: NDArray[Any]) -> NDArray[Any]:
    """From (splats, count, 3) that sum to linear light. The base colour is exact, and the rest is to first order."""
    linear = base_colours(coefficients[:, :1]).clip(0)
    dark = linear <= 0.0031308
    curve = 1.055 * linear.clip(0.0031308) ** (1 / 2.4)
    srgb, slope = np.where(dark, 12.92 * linear, curve - 0.055), curve / (2.4 * linear.clip(0.0031308))
    return np.concatenate([of_colours(srgb), slope * coefficients[:, 1:]], 1)


def basis(directions: NDArray[Any]) -> NDArray[np.float64]:
    """(..., 16) for unit directions (..., 3), which point from the viewer to the splat."""
    x, y, z = np.moveaxis(directions.astype(np.float64), -1, 0)
    terms = [
        (1 / 4, np.ones_like(x)),
        *((3 / 4, each) for each in (y, z, x)),
        (15 / 4, x * y),
        (15 / 4, y * z),
        (5 / 16, 3 * z**2 - 1),
        (15 / 4, x * z),
        (15 / 16, x**2 - y**2),
        (35 / 32, y * (3 * x**2 - y**2)),
        (105 / 4, x * y * z),
        (21 / 32, y * (5 * z**2 - 1)),
        (7 / 16, z * (5 * z**2 - 3)),
        (21 / 32, x * (5 * z**2 - 1)),
        (105 / 16, z * (x**2 - y**2)),
        (35 / 32, x * (x**2 - 3 * y**2)),
    ]
    return np.stack([(-1) ** index * sqrt(weight / pi) * term for index, (weight, term) in enumerate(terms)], -1)


def transfer(linear: NDArray[Any], count: int) -> NDArray[np.float64]:
    """(count, count), from an object's coefficients to those that look the same once `linear` (3, 3) is applied.

    Blender looks a direction up in the object's own space. For turns and mirrors the result is exact, and for uneven
    scales it is the nearest of the same degree.
    """
    order = np.arange(_SAMPLES)
    z, angle = 1 - (2 * order + 1) / _SAMPLES, order * pi * (3 - sqrt(5))
    world = np.stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z], 1)
    own = world @ np.linalg.pinv(linear).T
    own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-30)
    return np.linalg.lstsq(basis(world)[:, :count], basis(own)[:, :count], rcond=None)[0].round(12)
