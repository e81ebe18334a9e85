"""Finding a file's face corners in the mesh that Blender made of them."""

from typing import Any

import numpy as np
from bpy.types import Mesh, Object
from numpy.typing import NDArray

from gesso.scene.geometry import meshes


def matched(mesh: Mesh, vertices: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.intp]:
    """For each of the file's corners, the mesh's, or -1.

    vertices: each corner's, face after face. sizes: each face's number of corners.

    Importers keep the vertices, but may turn faces round, and drop those that are degenerate or there twice. So a
    corner is known by its vertex and its face's set of vertices.
    """
    own_vertices, own_sizes = meshes.corner_vertices(mesh), meshes.face_sizes(mesh)
    if np.array_equal(own_vertices, vertices):
        return np.arange(len(vertices))
    if not len(own_vertices):
        return np.full(len(vertices), -1)
    count = max(len(mesh.vertices), int(vertices.max(initial=0)) + 1)
    in_face, as_corner = np.random.default_rng(0).integers(0, 2**64, (2, count), np.uint64)

    def keys(vertices: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.uint64]:
        sizes = sizes[sizes > 0]
        return np.repeat(np.add.reduceat(in_face[vertices], sizes.cumsum() - sizes), sizes) + as_corner[vertices]

    own, wanted = keys(own_vertices, own_sizes), keys(vertices, sizes)
    order = own.argsort(kind="stable")
    found = order[np.searchsorted(own, wanted, sorter=order).clip(max=len(own) - 1)]
    return np.where(own[found] == wanted, found, -1)


def slots(obj: Object) -> NDArray[np.int32]:
    """The material slot of each of its mesh's corners."""
    return np.repeat(meshes.face_slots(obj.data, len(obj.material_slots)), meshes.face_sizes(obj.data))
