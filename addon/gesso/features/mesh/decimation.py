"""Reducing a dense mesh to a budget, with its levels of detail and its collider."""

from collections.abc import Callable

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh, Object

from gesso.scene.geometry import meshes
from gesso.scene.geometry.polygons import COLLIDER, MAIN, Polygons, lod_name
from gesso.scene.geometry.smart_uv import new_active_object, unwrap
from gesso_backend.core import data
from gesso_backend.core.data import Floats, TriMesh
from gesso_backend.features.mesh.spec import MeshOptions

_WORKING_SIZE = 100  # Blender's thresholds for an edge or a face that is too small are absolute
_REMESHED_FROM = 60_000  # triangles. More only slow QuadriFlow down
_TRIES = 4
_FEWEST_TRIANGLES = 24
_COLLIDER_CORNERS = 64  # well within every engine's limit


def decimated(dense: TriMesh, options: MeshOptions) -> tuple[dict[str, Polygons], data.Mesh, Floats]:
    """Its parts, then the main one in triangles, and that one's tangents. For a background Blender."""
    positions, triangles, budget, quads = dense.positions, dense.triangles, options.triangles, options.quads
    low, high = positions.min(0), positions.max(0)
    scale = _WORKING_SIZE / (high - low).max()
    bpy.data.batch_remove(bpy.data.objects)
    obj = new_active_object(meshes.new_triangle_mesh(MAIN, positions * scale, triangles))
    if not (quads and _is_closed(obj.data) and _remeshed(obj, budget)):
        _decimate(obj, budget)
        if quads:
            _edit(obj.data, _pair_triangles)
    _fit(obj.data, low * scale, high * scale)
    obj.data.shade_smooth()
    unwrap(obj.data)
    parts = {MAIN: Polygons.of(obj.data, 1 / scale)}
    mesh, tangents = _triangulated(obj.data, parts[MAIN])
    if options.collider:
        parts[COLLIDER] = Polygons.of(_hull(meshes.positions(obj.data)), 1 / scale)
    for level in range(1, options.lods + 1):  # collapsing keeps the UVs, so all levels share the textures
        _decimate(obj, max(_count(obj.data) // 2, _FEWEST_TRIANGLES))
        parts[lod_name(level)] = Polygons.of(obj.data, 1 / scale)
    return dict(sorted(parts.items(), key=lambda part: part[0] == COLLIDER)), mesh, tangents


def _count(mesh: Mesh) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)


def _decimate(obj: Object, budget: int) -> None:
    for _ in range(_TRIES):
        if _count(obj.data) <= budget:
            return
        modifier = obj.modifiers.new("Decimate", "DECIMATE")
        modifier.ratio, modifier.use_collapse_triangulate = (budget - 1) / _count(obj.data), True
        bpy.ops.object.modifier_apply(modifier=modifier.name)
        _edit(obj.data, _drop_slivers)


def _remeshed(obj: Object, budget: int) -> bool:
    """Leaves the object its triangles unless QuadriFlow gives a closed mesh within budget that has lost no part."""
    _decimate(obj, max(_REMESHED_FROM, 2 * budget))
    source, wanted = obj.data, 0.95 * budget / 2
    for seed in range(_TRIES):
        obj.data = source.copy()
        status = bpy.ops.object.quadriflow_remesh(use_mesh_symmetry=False, target_faces=int(wanted), seed=seed)
        if status != {"FINISHED"}:
            break
        _edit(obj.data, lambda editable: bmesh.ops.holes_fill(editable, edges=editable.edges, sides=4))
        if _count(obj.data) > budget:
            wanted *= 0.93 * budget / _count(obj.data)
        elif _is_closed(obj.data) and _area(obj.data) > 0.85 * _area(source):
            return True
    obj.data = source
    return False


def _area(mesh: Mesh) -> float:
    return float(meshes.values(mesh.polygons, "area", np.float32).sum())


def _is_closed(mesh: Mesh) -> bool:
    return bool((np.bincount(meshes.values(mesh.loops, "edge_index", np.int32), minlength=len(mesh.edges)) == 2).all())


def _edit(mesh: Mesh, change: Callable[[bmesh.types.BMesh], object]) -> None:
    editable = bmesh.new()
    editable.from_mesh(mesh)
    change(editable)
    editable.to_mesh(mesh)
    editable.free()


def _drop_slivers(editable: bmesh.types.BMesh) -> None:
    """A small piece can collapse into one triangle, or into two back to back. The corner of a sheet stays."""
    few = [vertex for vertex in editable.verts if len(vertex.link_edges) < 3]
    bmesh.ops.delete(editable, geom=[vertex for vertex in few if not _is_corner(vertex)])


def _is_corner(vertex: bmesh.types.BMVert) -> bool:
    """Of one with two edges: whether its triangle is on the border of more."""
    return vertex.is_boundary and not all(edge.is_boundary for edge in vertex.link_faces[0].edges)


def _pair_triangles(editable: bmesh.types.BMesh) -> None:
    bmesh.ops.join_triangles(editable, faces=editable.faces, angle_face_threshold=0.7, angle_shape_threshold=1.4)


def _fit(mesh: Mesh, low: Floats, high: Floats) -> None:
    """Reducing wears the tips down a little, and the size that was asked for must hold."""
    points = meshes.positions(mesh)
    fitted = low + (points - points.min(0)) * (high - low) / np.ptp(points, axis=0).clip(1e-9)  # a sheet may be flat
    mesh.attributes["position"].data.foreach_set("vector", fitted.astype(np.float32).ravel())
    mesh.update()


def _hull(points: Floats) -> Mesh:
    """Of the corners that matter most: each is the one furthest outside the hull so far."""
    diagonals = np.array([[1, 1, 1], [-1, 1, -1], [1, -1, -1]])
    chosen = {*points.argmin(0), *points.argmax(0), *(points @ diagonals).argmax(0)}
    while True:
        editable = bmesh.new()
        corners = [editable.verts.new(points[index]) for index in sorted(chosen)]
        bmesh.ops.convex_hull(editable, input=corners)
        bmesh.ops.delete(editable, geom=[corner for corner in corners if not corner.link_faces])
        editable.normal_update()
        planes = np.array([(*face.normal, face.normal @ face.verts[0].co) for face in editable.faces])
        beyond = (points @ planes[:, :3].T - planes[:, 3]).max(1)
        if len(chosen) >= _COLLIDER_CORNERS or beyond.max() < 1e-3 * _WORKING_SIZE or beyond.argmax() in chosen:
            editable.to_mesh(mesh := bpy.data.meshes.new(COLLIDER))
            return mesh
        chosen.add(beyond.argmax())


def _triangulated(mesh: Mesh, main: Polygons) -> tuple[data.Mesh, Floats]:
    """With tangents as `BakeRequest` takes them."""
    mesh.calc_tangents()
    corners = meshes.triangle_corners(mesh)
    normals = meshes.values(mesh.corner_normals, "vector", np.float32, 3)
    signs = meshes.values(mesh.loops, "bitangent_sign", np.float32)
    tangents = np.c_[meshes.values(mesh.loops, "tangent", np.float32, 3), signs]
    arrays = main.corners[corners], normals[corners], main.uvs[corners], np.zeros_like(corners[:, 0])
    return data.Mesh(main.positions, *arrays), tangents[corners]
