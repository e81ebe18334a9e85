"""From a generated solid to a game-ready mesh, by way of a background Blender."""

import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gesso.scene import offstage
from gesso.scene.geometry.polygons import COLLIDER, MAIN, Polygons, lod_name
from gesso_backend.core.data import Floats, Mesh, TriMesh
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.mesh.spec import MeshOptions


@dataclass(frozen=True)
class Reduced:
    parts: dict[str, Polygons]
    mesh: Mesh  # the main part, in triangles
    tangents: Floats  # see `BakeRequest`
    notes: list[str]


def reduce(solid: TriMesh, options: MeshOptions) -> Generator[None, None, Reduced]:
    names = [MAIN, *map(lod_name, range(1, options.lods + 1)), *[COLLIDER] * options.collider]
    with tempfile.TemporaryDirectory(prefix="gesso-") as name:
        folder, settings = Path(name), [options.triangles, options.quads, options.lods, options.collider]
        np.savez(folder / "solid.npz", positions=solid.positions, triangles=solid.triangles, settings=settings)
        if not (yield from offstage.run("gesso.features.mesh.decimation", folder)):
            raise GessoError(Code.INTERNAL, "Blender could not reduce the mesh.", "Try another seed, or no quads.")
        parts = {part: Polygons.load(folder, part) for part in names}
        with np.load(folder / "shading.npz") as shading:
            corners, normals = shading["corners"], shading["normals"]
            tangents = np.c_[shading["tangents"], shading["signs"]]

    main = parts[MAIN]
    if len(corners) > options.triangles:
        cause = f"This shape has so many holes and pieces that it needs {len(corners):,} triangles."
        raise GessoError(Code.OPTION, cause, f"Allow more than {options.triangles:,}, or try another seed.")
    notes = []
    if options.quads and (share := float((main.sizes == 4).mean())) < 0.99:
        notes.append(
            f"The shape is too fine for even quads at this budget, so triangles were paired: {share:.0%} quads."
        )
    mesh = Mesh(
        main.positions, main.corners[corners], normals[corners], main.uvs[corners], np.zeros_like(corners[:, 0])
    )
    return Reduced(parts, mesh, tangents[corners], notes)
