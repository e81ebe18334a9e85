"""A whole mesh as arrays, which can pass from one Blender to another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from bpy.types import Mesh

from gesso.scene.geometry import meshes
from gesso_backend.core.data import Floats, Ints

# The parts of a generated asset.
MAIN, COLLIDER = "main", "collider"


def lod_name(level: int) -> str:
    return f"LOD{level}"


@dataclass(frozen=True)
class Polygons:
    positions: Floats  # (vertices, 3)
    corners: Ints  # (corners,), into those
    sizes: Ints  # (faces,)
    uvs: Floats  # (corners, 2), or empty

    @classmethod
    def of(cls, mesh: Mesh, scale: float) -> Self:
        uvs = meshes.uv_maps(mesh).get(None, np.empty((0, 2), np.float32))
        sizes = meshes.face_sizes(mesh)
        return cls(meshes.positions(mesh) * np.float32(scale), meshes.corner_vertices(mesh), sizes, uvs)

    def as_mesh(self, name: str) -> Mesh:
        mesh = meshes.new_mesh(name, self.positions, self.corners, self.sizes)
        if len(self.uvs):
            meshes.add_uv_map(mesh, "UVMap", self.uvs)
            mesh.shade_smooth()
        else:
            mesh.shade_flat()
        return mesh
