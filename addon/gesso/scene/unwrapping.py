"""Making Gesso's UV map in a background Blender, since unwrapping would block this one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from gesso.scene import meshes
from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import Floats, Ints

_SCRIPT = Path(__file__).with_name("unwrap_script.py")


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
        sizes = meshes.values(mesh.polygons, "loop_total", np.int32)
        chosen = np.repeat(faces, sizes)
        # Scale alone: a rotation would change the islands with the way the object happens to stand.
        positions = meshes.positions(mesh) * np.abs(np.array(obj.matrix_world.to_scale(), np.float32))
        uvs = meshes.uv_maps(mesh).get(None, np.zeros((len(chosen), 2), np.float32))
        return cls(positions, meshes.corner_vertices(mesh)[chosen], sizes[faces], chosen, uvs)


def unwrap(pieces: Sequence[Faces]) -> Generator[None, None, list[Floats]]:
    """Yields until the pieces are laid out in one square, then returns each one's UVs, (all corners, 2)."""
    starts = np.cumsum([0, *(len(piece.positions) for piece in pieces)])
    with tempfile.TemporaryDirectory(prefix="gesso-") as name:
        folder = Path(name)
        np.savez(
            folder / "faces.npz",
            positions=np.concatenate([piece.positions for piece in pieces]),
            pieces=np.repeat(np.arange(len(pieces)), np.diff(starts)),
            corners=np.concatenate([each.corner_vertices + start for each, start in zip(pieces, starts, strict=False)]),
            sizes=np.concatenate([piece.sizes for piece in pieces]),
        )
        yield from _run_script(folder)
        uvs = np.load(folder / "uvs.npy")

    results = [piece.uvs.copy() for piece in pieces]
    ends = np.cumsum([len(piece.corner_vertices) for piece in pieces])
    for piece, result, own in zip(pieces, results, np.split(uvs, ends[:-1]), strict=True):
        result[piece.chosen] = own
    return results


def _run_script(folder: Path) -> Generator[None, None, None]:
    blender = [bpy.app.binary_path, "--background", "--factory-startup", "--python-exit-code", "1", "--python"]
    command = [*(blender if bpy.app.binary_path else [sys.executable, "-P"]), str(_SCRIPT), "--", str(folder)]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | paths.separate_blender_profile(folder),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    try:
        while process.poll() is None:
            yield
    finally:
        process.kill()
        process.wait()
    if not (folder / "uvs.npy").exists():
        print((folder / "log").read_text(errors="replace"), file=sys.stderr)
        raise GessoError(Code.INPUT, "Blender could not unwrap the meshes.", "Give them UVs of their own first.")
