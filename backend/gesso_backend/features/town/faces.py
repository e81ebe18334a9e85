"""Faces that are given by their corners' places, and the meshes with UVs that they make."""

from array import array
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from gesso_backend.features.town.outlines import Shapes, triangulated
from gesso_backend.features.town.spec import BAY, FACADE, TownMeshes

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


class MeshPacker:
    """It keeps only the result's bytes, which grow in place."""

    def __init__(self) -> None:
        self._counts: list[NDArray[np.intp]] = []
        self._positions, self._uvs = array("f"), array("f")
        self._sizes, self._slots, self._corners = array("i"), array("i"), array("i")

    def add(self, mesh: SlottedFaces, joined: bool = False) -> None:
        """Its corners at one place become one vertex. If it is `joined`, it is a further part of the last mesh."""
        if not (joined and self._counts):
            self._counts.append(np.zeros(3, np.intp))
        places = np.concatenate([faces.reshape(-1, 3) for faces, _ in mesh])
        vertices, indices = np.unique(places, axis=0, return_inverse=True)
        self._positions.frombytes(vertices.astype(np.float32).tobytes())
        self._corners.frombytes((indices + self._counts[-1][0]).astype(np.int32).tobytes())
        for faces, slot in mesh:
            self._sizes.extend([faces.shape[1]] * len(faces))
            self._slots.extend([slot] * len(faces))
            uvs = _uvs(faces)
            self._uvs.frombytes((_with_whole_windows(uvs) if slot == FACADE else uvs).astype(np.float32).tobytes())
        self._counts[-1] += len(vertices), sum(len(faces) for faces, _ in mesh), len(places)

    def packed(self) -> TownMeshes:
        return TownMeshes(
            np.array(self._counts, np.int32).reshape(-1, 3),
            np.asarray(self._positions).reshape(-1, 3),
            np.asarray(self._sizes),
            np.asarray(self._slots),
            np.asarray(self._corners),
            np.asarray(self._uvs).reshape(-1, 2),
        )


def _with_whole_windows(uvs: NDArray[np.float64]) -> NDArray[np.float64]:
    """Slid along each wall, whose middle gets a window or the pier between two, so that its ends get piers."""
    middles, halves = uvs[..., 0].mean(1), np.ptp(uvs[..., 0], axis=1) / 2
    has_middle_window = np.abs(halves % BAY - BAY / 2) < BAY / 4
    uvs[..., 0] += (has_middle_window * BAY / 2 - middles)[:, None]
    return uvs


def _uvs(faces: Faces) -> NDArray[np.float64]:
    """(faces, corners, 2), in metres. V runs up a face, so that bricks and tiles lie right. A level one has X and Y."""
    spokes = faces - faces[:, :1]
    normals = np.cross(spokes, np.roll(spokes, -1, 1)).sum(1)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    rights = np.cross((0, 0, 1), normals)
    slopes = np.linalg.norm(rights, axis=1, keepdims=True)
    rights = np.where(slopes > 1e-6, rights / slopes.clip(1e-6), (1, 0, 0))
    return faces @ np.stack([rights, np.cross(normals, rights)], 2)
