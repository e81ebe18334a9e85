"""UVs on which a repeat has its size in the world. Unlike a node's box projection, they export, and have tangents."""

import itertools

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.scene.geometry import evaluation, meshes, uv_check
from gesso_backend.core.data import Floats
from gesso_backend.features.material.spec import MaterialOptions

# Right and up, for one who looks at the side that faces +X, +Y or +Z. On the opposite side, right is reversed.
_BOX_SIDES = np.array([[[0, 1, 0], [0, 0, 1]], [[-1, 0, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 0]]])
_PREFERENCE = np.array([1, 1.001, 1.002])  # so that rounding cannot send faces at 45 degrees to different sides


def repeating_uvs(obj: Object, place: Matrix, options: MaterialOptions) -> Floats:
    """(face corners, 2), for the mesh without its modifiers, where `place` puts it in the world."""
    matrix = np.array(place, np.float64)
    points = meshes.positions(obj.data) @ matrix[:3, :3].T + matrix[:3, 3]
    repeats = points * bpy.context.scene.unit_settings.scale_length / options.scale
    uvs = _resized_own(obj, repeats) if options.mapping == "auto" else None
    if uvs is None:
        uvs = _box(obj, repeats @ _upright_axes(matrix[:3, :3]), mirrored=place.is_negative)
    return (uvs - np.floor(uvs.min(0))).astype(np.float32)  # near 0, where 32 bits are precise


def _resized_own(obj: Object, points: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The artist's UVs if they tile, with u and v each scaled so that a unit is on average one unit of the points.

    UVs that stay in the unit square or in UDIM tiles were laid out for one picture, with islands turned any way.
    """
    name = meshes.render_uv_map(obj.data)
    if not name or name.startswith(meshes.NEW_MAP):
        return None
    surface = evaluation.read_base(obj)
    uvs = surface.uv_maps[name].astype(np.float64)
    if not np.isfinite(uvs).all() or uv_check.tile_numbers(surface.uv_maps[name][surface.corners]).all():
        return None
    in_uv, in_space = (each[:, 1:] - each[:, :1] for each in (uvs[surface.corners], points[surface.vertices]))
    mapped = np.abs(np.linalg.det(in_uv)) > 1e-12
    if not (areas := surface.areas[mapped]).sum() > surface.areas.sum() / 2:
        return None
    lengths = np.linalg.norm(np.linalg.solve(in_uv[mapped], in_space[mapped]), axis=2)  # (triangles, u and v)
    return uvs / np.average(1 / lengths.clip(1e-12), 0, areas)


def _upright_axes(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The object's axes as columns, each in the place of the world's that it is nearest.

    So the box turns with the object, bricks stay level, and pieces that are square to each other continue each other.
    """
    left, _, right = np.linalg.svd(matrix)
    orders = (list(order) for order in itertools.permutations(range(3)))
    axes = max(((left @ right)[:, order] for order in orders), key=lambda each: np.abs(each.diagonal()).sum().round(4))
    return axes * np.where(axes.diagonal() < 0, -1, 1)


def _box(obj: Object, points: NDArray[np.float64], mirrored: bool) -> NDArray[np.float64]:
    """Each face is projected along the axis that it faces most, and is not mirrored when seen from outside."""
    sizes, corners = meshes.face_sizes(obj.data), points[meshes.corner_vertices(obj.data)]
    starts = sizes.cumsum() - sizes
    spokes = corners - np.repeat(corners[starts], sizes, 0)
    # A face's first spoke is zero, so the product that runs on into the next face adds nothing.
    normals = np.add.reduceat(np.cross(spokes, np.roll(spokes, -1, 0)), starts) * (-1 if mirrored else 1)
    axes = (np.abs(normals) * _PREFERENCE).argmax(1)
    sides = _BOX_SIDES[axes]
    sides[normals[np.arange(len(axes)), axes] < 0, 0] *= -1
    return np.einsum("cij,cj->ci", np.repeat(sides, sizes, 0), corners)
