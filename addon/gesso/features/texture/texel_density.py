"""A job's tiles: one for each texture set, or for each of its UDIM tiles."""

import math
from dataclasses import dataclass

import bpy
import numpy as np
from numpy.typing import NDArray

from gesso.scene.geometry.uv_check import uv_areas_of
from gesso_backend.core.data import Floats
from gesso_backend.core.options import MAX_SIZE

_SMALLEST = 64
_LEEWAY = 0.9  # of the density will do, since the next size costs four times the memory


@dataclass(frozen=True)
class TileAddress:
    texture_set: int
    tile: int


def size_for_density(density: float, uvs: Floats, areas: NDArray[np.float64]) -> tuple[int, float]:
    """The least power of two that gives these triangles so many pixels per metre, and the density that it gives."""
    uv_area, area = float(uv_areas_of(uvs).sum()), float(areas.sum()) * bpy.context.scene.unit_settings.scale_length**2
    if not uv_area or not area:
        return _SMALLEST, density
    side = math.sqrt(area / uv_area)  # of the UV square, in metres
    size = min(max(2 ** math.ceil(math.log2(_LEEWAY * density * side)), _SMALLEST), MAX_SIZE)
    return size, size / side


def falls_short(reached: float, density: float) -> bool:
    return reached < _LEEWAY * density
