"""An object's surface as triangles in the world, with or without its modifiers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object
from numpy.typing import NDArray

from gesso.scene.geometry import meshes
from gesso.scene.geometry.meshes import add_uv_map, corner_vertices, face_slots, positions, uv_maps, values
from gesso_backend.core.data import Floats, Ints, check_job_size
from gesso_backend.core.errors import Code, GessoError

_CARRIER = "gesso_carrier"
_BATCH = 2**13  # triangles


@dataclass(frozen=True)
class Triangles:
    """One object's surface, in world space."""

    positions: NDArray[np.float64]  # (vertices, 3); float32 would lose the shape of things far from the origin
    vertices: Ints  # (triangles, 3)
    corners: Ints  # (triangles, 3), into the mesh's face corners
    normals: Floats  # (face corners, 3)
    slots: Ints  # (triangles,), material slots; 0 where the object has none
    uv_maps: dict[str | None, Floats]  # (face corners, 2) by name; under None, the one that renders by default

    def uvs(self, uv_map: str | None, which: NDArray[np.bool_]) -> Floats | None:
        """(chosen triangles, 3, 2)."""
        return self.uv_maps[uv_map].take(self.corners.compress(which, 0), 0) if uv_map in self.uv_maps else None

    def mapped_uvs(self, uv_map: str | None, which: NDArray[np.bool_], mapping: Any) -> Floats:
        """As a texture reads them through a Mapping node's matrix. A map that is missing is all zeros."""
        uvs = self.uvs(uv_map, which)
        uvs = np.zeros((which.sum(), 3, 2), np.float32) if uvs is None else np.nan_to_num(uvs)
        matrix = np.array(mapping, np.float32)
        return uvs @ matrix[:2, :2].T + matrix[:2, 3]

    def only(self, which: NDArray[np.bool_]) -> "Triangles":
        """The vertices and the face corners keep their numbers."""
        if which.all():
            return self
        return replace(self, vertices=self.vertices[which], corners=self.corners[which], slots=self.slots[which])

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        # By coordinate, and in batches that stay in the cache, which is several times quicker than np.cross.
        coordinates, areas = np.ascontiguousarray(self.positions.T), []
        for batch in np.split(self.vertices, range(_BATCH, len(self.vertices), _BATCH)):
            corners = coordinates.take(batch.T, 1)
            (ux, vx), (uy, vy), (uz, vz) = corners[:, 1:] - corners[:, :1]
            areas.append(np.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2) / 2)
        return np.concatenate(areas)


def joined_vertices(surfaces: Sequence[Triangles]) -> Ints:
    """(triangles, 3), into all their positions, one surface after another."""
    starts = itertools.accumulate((len(surface.positions) for surface in surfaces), initial=0)
    return np.concatenate([surface.vertices + start for surface, start in zip(surfaces, starts, strict=False)])


def read_base(obj: Object) -> Triangles:
    """Without modifiers or shape keys."""
    return _read(obj.name, obj.data, obj.matrix_world, len(obj.material_slots))


def read_evaluated(obj: Object, place: Any = None) -> Triangles:
    """As the viewport shows it. `place` is a matrix instead of its own."""
    return read_all([(obj, place)])[0]


def read_all(placed: Sequence[tuple[Object, Any]]) -> list[Triangles]:
    """`read_evaluated` for many. Each change to the scene makes Blender go through all of it, so this makes one."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    hidden = list(dict.fromkeys(obj for obj, _ in placed if not obj.evaluated_get(depsgraph).is_evaluated))
    with visible_copies(hidden) as copies:
        return _read_all(placed, copies)


def read_with_map(placed: Sequence[tuple[Object, Any]], name: str, layouts: Sequence[Floats]) -> list[Triangles]:
    """As they would be with one more UV map, of which each has its layout."""
    with visible_copies([obj for obj, _ in placed]) as copies:
        for copy, uvs in zip(copies.values(), layouts, strict=True):
            add_uv_map(copy.data, name, uvs)
        return _read_all(placed, copies)


def through_modifiers(corners: Mapping[Object, Floats]) -> dict[Object, Floats]:
    """A value for each of the meshes' face corners, carried over to those of `read_evaluated`."""
    carried = dict(corners)
    with visible_copies([obj for obj in corners if obj.modifiers]) as copies:
        for obj, copy in copies.items():
            copy.data.attributes.new(_CARRIER, "FLOAT", "CORNER").data.foreach_set("value", corners[obj])
        depsgraph = bpy.context.evaluated_depsgraph_get()
        for obj, copy in copies.items():
            mesh = copy.evaluated_get(depsgraph).data
            carried[obj] = np.zeros(len(mesh.loops), np.float32)
            if _CARRIER in mesh.attributes:  # unless a modifier has made the mesh anew
                mesh.attributes[_CARRIER].data.foreach_get("value", carried[obj])
    return carried


def corner_rgba(obj: Object, name: str) -> Floats:
    """A colour attribute on the face corners of `read_evaluated`, (face corners, 4)."""
    if not obj.modifiers:
        return meshes.corner_rgba(obj.data, name)
    is_hidden = not obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).is_evaluated
    with visible_copies([obj] if is_hidden else []) as copies:
        mesh = copies.get(obj, obj).evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        if name not in mesh.color_attributes:  # a modifier has made the mesh anew
            return np.tile(np.array([0, 0, 0, 1], np.float32), (len(mesh.loops), 1))
        return meshes.corner_rgba(mesh, name)


@contextmanager
def visible_copies(objects: Sequence[Object]) -> Iterator[dict[Object, Object]]:
    """Blender evaluates only what is in the scene. The copies are gone before anything can draw, save or undo."""
    copies, made = {}, []
    try:
        for obj in objects:
            made += [copy := obj.copy(), mesh := obj.data.copy()]
            copy.data, copy.hide_viewport, copies[obj] = mesh, False, copy
            bpy.context.scene.collection.objects.link(copy)
        yield copies
    finally:
        if made:
            bpy.data.batch_remove(made)


def _read_all(placed: Sequence[tuple[Object, Any]], copies: Mapping[Object, Object]) -> list[Triangles]:
    depsgraph, surfaces, triangles = bpy.context.evaluated_depsgraph_get(), [], 0
    for obj, place in placed:
        surfaces.append(_read_evaluated(obj, copies.get(obj, obj).evaluated_get(depsgraph), place))
        check_job_size(triangles := triangles + len(surfaces[-1].slots))
    return surfaces


def _read_evaluated(obj: Object, evaluated: Object, place: Any) -> Triangles:
    try:
        triangles = _read(obj.name, evaluated.to_mesh(), place or evaluated.matrix_world, len(evaluated.material_slots))
    finally:
        evaluated.to_mesh_clear()
    # Geometry Nodes can reorder the materials and add their own.
    own = [slot.material for slot in obj.material_slots] or [None]
    shown = [slot.material and slot.material.original for slot in evaluated.material_slots] or [None]
    slots = np.zeros(len(shown), np.int32)
    for index in np.flatnonzero(np.bincount(triangles.slots)):
        if shown[index] not in own:
            cause = f'The modifiers of "{obj.name}" give faces a material that is in none of its slots.'
            raise GessoError(Code.INPUT, cause, "Apply them, or add that material to a slot.")
        slots[index] = index if own[index : index + 1] == [shown[index]] else own.index(shown[index])
    triangles.slots[:] = slots[triangles.slots]
    return triangles


def _read(name: str, mesh: Mesh, matrix: Any, slot_count: int) -> Triangles:
    check_job_size(len(mesh.loops) - 2 * len(mesh.polygons))
    transform = np.array(matrix, np.float64)
    local = positions(mesh)
    if not (np.isfinite(local).all() and np.isfinite(transform).all()):
        cause = f'"{name}" has coordinates that are NaN or infinite.'
        raise GessoError(Code.INPUT, cause, "Repair its vertices or its transform.")
    corners = meshes.triangle_corners(mesh)
    # Normals transform by the inverse transpose. The cofactors are that up to scale, and exist for flattened objects.
    linear = transform[:3, :3]
    cofactors = np.cross(linear[[1, 2, 0]], linear[[2, 0, 1]]) * (-1 if np.linalg.det(linear) < 0 else 1)
    cofactors = cofactors / (np.abs(cofactors).max() or 1)
    # A mesh that is smooth all over has one normal for each vertex, and so a sixth as many to work out.
    is_smooth, vertices = mesh.normals_domain == "POINT" and not mesh.has_custom_normals, corner_vertices(mesh)
    normals = values(mesh.vertex_normals if is_smooth else mesh.corner_normals, "vector", np.float32, 3)
    normals = normals @ cofactors.T.astype(np.float32)
    normals /= np.sqrt(np.einsum("ij,ij->i", normals, normals)).clip(1e-20)[:, None]
    return Triangles(
        positions=local @ linear.T + transform[:3, 3],
        vertices=vertices[corners],
        corners=corners,
        normals=normals.take(vertices, 0) if is_smooth else normals,
        slots=face_slots(mesh, slot_count)[values(mesh.loop_triangle_polygons, "value", np.int32)],
        uv_maps=uv_maps(mesh),
    )
