"""Finding the floor among a mesh's faces, and the space in which a room is measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.scene.geometry import evaluation
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.features.furnish.spec import MAX_SIDE, MAX_TRIANGLES

Corners = NDArray[np.float64]  # (triangles, 3, 3)
_LEVEL = 0.02  # metres, within which faces are at one height
_THICKEST_SLAB = 1.2
_LEAST_AREA = 1e-6  # square metres


@dataclass(frozen=True)
class Floor:
    place: Matrix  # in the world, without scale. Its origin is the middle of the floor, and Z is up from it
    triangles: NDArray[np.float64]  # (triangles, 3, 2), in metres

    @property
    def size(self) -> NDArray[np.float64]:
        return np.ptp(self.triangles.reshape(-1, 2), axis=0)


def metres_a_unit() -> float:
    return bpy.context.scene.unit_settings.scale_length


def measured(points: NDArray[np.float64], place: Matrix) -> NDArray[np.float64]:
    """Points (..., 3) of the world, in metres along the axes of a place that has no scale."""
    matrix = np.array(place, np.float64)
    return (points - matrix[:3, 3]) @ matrix[:3, :3] * metres_a_unit()


def triangles_of(placed: Sequence[tuple[Object, Matrix]]) -> Corners:
    """In the world, as the viewport shows them."""
    surfaces = evaluation.read_all([(obj, place) for obj, place in placed if obj.type == "MESH"])
    return np.concatenate([np.zeros((0, 3, 3)), *(surface.positions[surface.vertices] for surface in surfaces)])


def find_floor(placed: Sequence[tuple[Object, Matrix]]) -> Floor:
    """The meshes may be a bare floor, a slab or a whole room. Which way their faces point does not matter."""
    corners, name = triangles_of(placed), listing([obj.name for obj, _ in placed])
    if _areas(corners * metres_a_unit())[0].sum() < _LEAST_AREA:
        raise GessoError(Code.INPUT, f"{name} has no area to furnish.", "A floor needs faces, and a scale above zero.")
    for turn in _upright_turns(placed[0][1]):
        turn.translation = placed[0][1].translation
        if len(faces := _floor_faces(measured(corners, turn))):
            break
    else:
        raise GessoError(Code.INPUT, f"{name} has no flat floor.", "Flatten it, or lay a plane over it and use that.")
    points = faces.reshape(-1, 3)
    middle = np.append((points.min(0) + points.max(0))[:2] / 2, points[:, 2].max())
    floor = Floor(turn @ Matrix.Translation(middle / metres_a_unit()), (faces - middle)[..., :2])
    if floor.size.max() > MAX_SIDE + _LEVEL:
        cause = f"The floor is {floor.size[0]:,.4g} by {floor.size[1]:,.4g} m, and a room may be {MAX_SIDE} m long."
        raise GessoError(Code.INPUT, cause, "Check its scale and the scene's units, or furnish one room at a time.")
    if len(faces) > MAX_TRIANGLES:
        cause = f"The floor has {len(faces):,} triangles, and the limit is {MAX_TRIANGLES:,}."
        raise GessoError(Code.INPUT, cause, "Lay a plain one over it, and use that.")
    return floor


def _upright_turns(matrix: Matrix) -> list[Matrix]:
    """Up is the object's own Z or else the world's. The world's comes first if that lies flat, as in an import."""
    own_x, own_y, own_z = np.array(matrix.to_3x3(), np.float64).T
    normal = np.cross(own_x, own_y)
    normal = normal if normal.any() else own_z
    own = normal / np.linalg.norm(normal) * (-1 if normal[2] < 0 else 1)
    turns = []
    for up in (own, np.eye(3)[2])[:: 1 if own[2] > 0.1 else -1]:
        across = (np.cross(up, axis) for axis in (own_x, own_y, own_z, *np.eye(3)))
        y = next(axis for axis in across if np.linalg.norm(axis) > 1e-6)
        y /= np.linalg.norm(y)
        turns.append(Matrix(np.column_stack([np.cross(y, up), y, up]).tolist()).to_4x4())
    return turns


def _areas(corners: Corners) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of each triangle, and of its shadow on the floor."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    return np.linalg.norm(normals, axis=1), np.abs(normals[:, 2])


def _floor_faces(corners: Corners) -> Corners:
    """Of the lowest large level, or of the one just above if that is a slab's underside. None if it is not flat."""
    (areas, shadows), heights = _areas(corners), corners[..., 2].mean(1)
    is_lying = shadows > 0.7 * areas
    is_level = is_lying & (np.ptp(corners[..., 2], axis=1) < _LEVEL)
    if not is_level.any():
        return corners[:0]
    ordered = np.flatnonzero(is_level)[np.argsort(heights[is_level])]
    sums = np.append(0, shadows[ordered].cumsum())
    tops = np.searchsorted(heights[ordered], heights[ordered] + _LEVEL)
    levels, covered = heights[ordered], sums[tops] - sums[:-1]  # from each face's height up
    lowest = levels[covered >= covered.max() / 4][0]
    is_low = (levels >= lowest) & (levels < lowest + _THICKEST_SLAB)
    level = levels[is_low & (covered >= 0.6 * covered[is_low].max())][-1]
    is_floor = is_level & (np.abs(heights - level) < _LEVEL)
    is_uneven = is_lying & ~is_level & (np.abs(heights - level) < _THICKEST_SLAB)
    is_part = shadows[is_floor].sum() < shadows[is_lying].sum() / 8  # such as one facet of a hill
    return corners[:0] if is_part or shadows[is_uneven].sum() > shadows[is_floor].sum() / 4 else corners[is_floor]
