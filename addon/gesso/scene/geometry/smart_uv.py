"""Unwrapping with Blender's Smart UV Project."""

import importlib.util
import math
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object
from numpy.typing import NDArray

from gesso.scene.geometry import meshes
from gesso.scene.geometry.uv_packing import repacked
from gesso_backend.core.data import Floats, Ints

_MARGINS = (1 / 400, 1 / 1000, 1 / 4000)  # of the square's side
_ENOUGH_COVER = 0.3


def unwrap_pieces(positions: Floats, pieces: Ints, corners: Ints, sizes: Ints) -> Floats:
    """For a background Blender. pieces: (vertices,), which are not welded to each other. Returns (corners, 2)."""
    positions, corners = _welded(positions, pieces, corners, sizes)
    bpy.data.batch_remove(bpy.data.objects)
    return unwrap(new_active_object(meshes.new_mesh("faces", positions, corners, sizes)).data)


def new_active_object(mesh: Mesh) -> Object:
    """It is the only one selected."""
    bpy.ops.object.select_all(action="DESELECT")
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(mesh.name, mesh))
    bpy.context.view_layer.objects.active = obj
    obj.select_set(True)
    return obj


def unwrap(mesh: Mesh) -> Floats:
    """Gives the active object's mesh a UV map, and returns that: (corners, 2)."""
    sizes = meshes.face_sizes(mesh)
    # On thousands of small islands, wide margins leave no room for paint.
    for margin in _MARGINS:
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.uv.smart_project(
            angle_limit=math.radians(60), margin_method="FRACTION", island_margin=margin, correct_aspect=False
        )
        bpy.ops.object.mode_set(mode="OBJECT")
        uvs = meshes.values(mesh.uv_layers[0].uv, "vector", np.float32, 2)
        if (cover := _cover(uvs, sizes)) > _ENOUGH_COVER:
            break
    if importlib.util.find_spec("xatlas"):  # the zip has it for the Pythons of Blender's own builds
        nested = repacked(uvs, sizes, meshes.triangle_corners(mesh), margin)
        if _cover(nested, sizes) > cover:  # Blender is better at a few rectangles
            mesh.uv_layers[0].uv.foreach_set("vector", (uvs := nested).ravel())
    return uvs


def _welded(
    positions: NDArray[Any], pieces: NDArray[Any], corners: NDArray[Any], sizes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Formats such as glTF split vertices at every crease, which would make each flat-shaded face an island."""
    _, firsts, groups = np.unique(np.c_[pieces, positions + 0.0], axis=0, return_index=True, return_inverse=True)
    welded = firsts[groups.ravel()][corners]
    # Parts that touch, such as a lid and its box, would share edges, and their islands would then lie on each other.
    ends = np.sort(np.c_[welded, welded[_following(sizes)]], 1).astype(np.int64)
    _, edges, uses = np.unique(ends @ (len(positions), 1), return_inverse=True, return_counts=True)
    welded = np.where(np.isin(welded, ends[uses[edges] > 2]), corners, welded)
    # Blender cannot edit a face that names a vertex twice, so such corners get vertices of their own.
    faces = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)  # numpy 1 on Windows would take 32 bits
    repeated = np.ones(len(welded), bool)
    repeated[np.unique(faces * len(positions) + welded, return_index=True)[1]] = False
    positions = np.concatenate([positions, positions[welded[repeated]]])
    welded[repeated] = np.arange(len(positions) - repeated.sum(), len(positions))
    # Blender's thresholds for a face too small to unwrap are absolute.
    return positions * (100 / (np.ptp(positions[welded], axis=0).max() or 1)), welded


def _cover(uvs: NDArray[Any], sizes: NDArray[Any]) -> float:
    """The faces' area in UV space, by the shoelace formula."""
    starts, following = sizes.cumsum() - sizes, _following(sizes)
    u, v = uvs.astype(np.float64).T
    return float(np.abs(np.add.reduceat(u * v[following] - v * u[following], starts)).sum() / 2)


def _following(sizes: NDArray[Any]) -> NDArray[Any]:
    """Each face corner's next one around its face."""
    following = np.arange(1, sizes.sum() + 1)
    following[sizes.cumsum() - 1] = sizes.cumsum() - sizes
    return following
