"""Making Gesso's UV map in a background Blender, since unwrapping would block this one."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from gesso import headless
from gesso.scene.geometry import meshes, smart_uv
from gesso_backend.core.data import Floats, Ints
from gesso_backend.core.errors import Code, GessoError


@dataclass(frozen=True)
class Faces:
    """Some of the faces of a mesh without its modifiers."""

    positions: Floats  # (vertices, 3), scaled as in the world, so that all meshes get one texel density
    corner_vertices: Ints  # (chosen corners,)
    sizes: Ints  # (chosen faces,)
    chosen: NDArray[np.bool_]  # (all corners,)
    uvs: Floats  # (all corners, 2); the other faces keep these, so the new map serves the whole mesh

    @classmethod
    def of(cls, obj: Object, faces: NDArray[np.bool_]) -> "Faces":
        mesh = obj.data
        sizes = meshes.face_sizes(mesh)
        chosen = np.repeat(faces, sizes)
        # Scale alone: a rotation would change the islands with the way the object happens to stand.
        positions = meshes.positions(mesh) * np.abs(np.array(obj.matrix_world.to_scale(), np.float32))
        uvs = meshes.uv_maps(mesh).get(None, np.zeros((len(chosen), 2), np.float32))
        return cls(positions, meshes.corner_vertices(mesh)[chosen], sizes[faces], chosen, uvs)


def unwrap(pieces: Sequence[Faces]) -> Generator[None, None, list[Floats]]:
    """Yields until the pieces are laid out in one square, then returns each one's UVs, (all corners, 2)."""
    starts = np.cumsum([0, *(len(piece.positions) for piece in pieces)])
    arrays = (
        np.concatenate([piece.positions for piece in pieces]),
        np.repeat(np.arange(len(pieces)), np.diff(starts)),
        np.concatenate([each.corner_vertices + start for each, start in zip(pieces, starts, strict=False)]),
        np.concatenate([piece.sizes for piece in pieces]),
    )
    if (uvs := (yield from headless.call_once(bpy.app.binary_path, smart_uv.unwrap_pieces, *arrays))) is None:
        raise GessoError(Code.INPUT, "Blender could not unwrap the meshes.", "Give them UVs of their own first.")
    results = [piece.uvs.copy() for piece in pieces]
    ends = np.cumsum([len(piece.corner_vertices) for piece in pieces])
    for piece, result, own in zip(pieces, results, np.split(uvs, ends[:-1]), strict=True):
        result[piece.chosen] = own
    return results
