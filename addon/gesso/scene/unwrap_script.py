"""Run by a background Blender, with a folder as its last argument: reads faces.npz there and writes uvs.npy."""

import math
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

_MARGINS = (1 / 400, 1 / 1000, 1 / 4000)  # of the square's side
_ENOUGH_COVER = 0.3


def main(folder: Path) -> None:
    with np.load(folder / "faces.npz") as faces:
        sizes = faces["sizes"]
        positions, corners = _welded(faces["positions"], faces["pieces"], faces["corners"], sizes)
    mesh = _new_active_mesh(positions, corners, sizes)
    # On thousands of small islands, wide margins leave no room for paint.
    for margin in _MARGINS:
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.uv.smart_project(
            angle_limit=math.radians(60), margin_method="FRACTION", island_margin=margin, correct_aspect=False
        )
        bpy.ops.object.mode_set(mode="OBJECT")
        uvs = np.empty((len(corners), 2), np.float32)
        mesh.uv_layers[0].uv.foreach_get("vector", uvs.ravel())
        if _cover(uvs, sizes) > _ENOUGH_COVER:
            break
    np.save(folder / "uvs.npy", uvs)


def _welded(
    positions: NDArray[Any], pieces: NDArray[Any], corners: NDArray[Any], sizes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Formats such as glTF split vertices at every crease, which would make each flat-shaded face an island."""
    _, firsts, groups = np.unique(np.c_[pieces, positions + 0.0], axis=0, return_index=True, return_inverse=True)
    welded = firsts[groups.ravel()][corners]
    # Blender cannot edit a face that names a vertex twice, so such corners get vertices of their own.
    faces = np.repeat(np.arange(len(sizes)), sizes)
    repeated = np.ones(len(welded), bool)
    repeated[np.unique(faces * len(positions) + welded, return_index=True)[1]] = False
    positions = np.concatenate([positions, positions[welded[repeated]]])
    welded[repeated] = np.arange(len(positions) - repeated.sum(), len(positions))
    # Blender's thresholds for a face too small to unwrap are absolute.
    return positions * (100 / (np.ptp(positions[welded], axis=0).max() or 1)), welded


def _new_active_mesh(positions: NDArray[Any], corners: NDArray[Any], sizes: NDArray[Any]) -> Any:
    bpy.data.batch_remove(bpy.data.objects)
    mesh = bpy.data.meshes.new("faces")
    mesh.vertices.add(len(positions))
    mesh.loops.add(len(corners))
    mesh.polygons.add(len(sizes))
    mesh.attributes["position"].data.foreach_set("vector", positions.astype(np.float32).ravel())
    mesh.attributes[".corner_vert"].data.foreach_set("value", corners.astype(np.int32))
    mesh.polygons.foreach_set("loop_start", (sizes.cumsum() - sizes).astype(np.int32))
    mesh.update(calc_edges=True)
    obj = bpy.data.objects.new("faces", mesh)
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.objects.active = obj
    return mesh


def _cover(uvs: NDArray[Any], sizes: NDArray[Any]) -> float:
    """The faces' area in UV space, by the shoelace formula."""
    starts = sizes.cumsum() - sizes
    following = np.arange(1, len(uvs) + 1)
    following[starts + sizes - 1] = starts
    u, v = uvs.astype(np.float64).T
    return float(np.abs(np.add.reduceat(u * v[following] - v * u[following], starts)).sum() / 2)


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
