"""Faces that are given by their corners' places, and the meshes with UVs that they make."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from gesso_backend.features.town.outlines import Shapes, triangulated
from gesso_backend.features.town.spec import TownMeshes

Faces: TypeAlias = NDArray[np.float64]  # (faces, corners, 3), anticlockwise from outside
SlottedFaces: TypeAlias = list[tuple[Faces, int]]  # one mesh's, each batch with its material slot


def raised(points: NDArray[np.float64], z: float | NDArray[np.float64]) -> Faces:
    """Points in the plan, (..., 2), at that height."""
    return np.concatenate([points, np.broadcast_to(z, points.shape[:-1])[..., None]], -1)


def level(polygons: Shapes | shapely.Polygon, z: float) -> Faces:
    """Facing up: one face for a polygon that has no holes, and otherwise triangles."""
    if isinstance(polygons, shapely.Polygon) and not polygons.interiors:
        return raised(shapely.get_coordinates(shapely.orient_polygons(polygons))[None, :-1], z)
    return raised(triangulated(polygons)[0], z)


def walls(polygons: Shapes | shapely.Polygon, bottom: float, top: float) -> Faces:
    points, rings = shapely.get_coordinates(shapely.get_rings(shapely.orient_polygons(polygons)), return_index=True)
    starts, ends = (each[rings[1:] == rings[:-1]] for each in (points[:-1], points[1:]))
    return np.stack([raised(starts, bottom), raised(ends, bottom), raised(ends, top), raised(starts, top)], 1)


def pack(meshes: Sequence[SlottedFaces]) -> TownMeshes:
    """Within a mesh, corners at one place become one vertex."""
    counts, positions, corners = [], [np.empty((0, 3))], [np.empty(0, int)]
    for mesh in meshes:
        places = np.concatenate([faces.reshape(-1, 3) for faces, _ in mesh])
        vertices, indices = np.unique(places, axis=0, return_inverse=True)
        counts.append((len(vertices), sum(len(faces) for faces, _ in mesh), len(places)))
        positions.append(vertices)
        corners.append(indices.ravel())
    batches = [batch for mesh in meshes for batch in mesh]
    lengths = [len(faces) for faces, _ in batches]
    return TownMeshes(
        np.array(counts, np.int32).reshape(-1, 3),
        np.concatenate(positions, dtype=np.float32),
        np.repeat(np.array([faces.shape[1] for faces, _ in batches], np.int32), lengths),
        np.repeat(np.array([slot for _, slot in batches], np.int32), lengths),
        np.concatenate(corners, dtype=np.int32),
        np.concatenate([np.empty((0, 2)), *(_uvs(faces) for faces, _ in batches)], dtype=np.float32),
    )


def _uvs(faces: Faces) -> NDArray[np.float64]:
    """(corners, 2), in metres. V runs up the face, so that bricks and tiles lie right. A level face has X and Y."""
    spokes = faces - faces[:, :1]
    normals = np.cross(spokes, np.roll(spokes, -1, 1)).sum(1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    rights = np.cross((0, 0, 1), normals)
    slopes = np.linalg.norm(rights, axis=1, keepdims=True)
    rights = np.where(slopes > 1e-6, rights / slopes.clip(1e-6), (1, 0, 0))
    return (faces @ np.stack([rights, np.cross(normals, rights)], 2)).reshape(-1, 2)
