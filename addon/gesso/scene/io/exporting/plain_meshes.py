"""The glTF geometry of many plain meshes, for which the time of Blender's exporter grows as their number squared.

The exporter still writes their nodes and materials. It sees one stand-in for all the meshes whose materials and UV maps
are alike, and the stand-in's primitives are then the pattern for theirs.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Mesh, NodeTree, Object
from numpy.typing import NDArray

from gesso.scene.geometry import meshes
from gesso.scene.io.formats import gltf_references
from gesso_backend.core.data import Floats
from gesso_backend.core.gltf import INDICES, VERTICES, Document, Json

FEWEST = 100  # below which the exporter is quick enough

_UNDERSTOOD = {"position", "material_index", "sharp_face", "sharp_edge", "custom_normal"}  # attributes
_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
_COMPONENT_TYPES = {"f": 5126, "H": 5123, "I": 5125}  # by numpy's letter


def exported_by(exporter: Callable[[], Document]) -> Document:
    """What that would return for the scene, but sooner."""
    own = {obj: obj.data for obj in _plain_objects()}
    if len(patterns := {mesh: _pattern_of(mesh) for mesh in dict.fromkeys(own.values())}) < FEWEST:
        return exporter()
    examples = {pattern: mesh for mesh, pattern in patterns.items()}
    stand_ins = {pattern: _stand_in(mesh) for pattern, mesh in examples.items()}
    names = {each.name for each in stand_ins.values()}
    try:
        for obj, mesh in own.items():
            obj.data = stand_ins[patterns[mesh]]
        document = exporter()
    finally:
        for obj, mesh in own.items():
            obj.data = mesh
        bpy.data.batch_remove([*stand_ins.values()])
    _replace_stand_ins(document, names, {obj.name: mesh for obj, mesh in own.items()})
    return document


def _plain_objects() -> list[Object]:
    """Those whose mesh is exported as it is, and that nothing else depends on, as a modifier does on its cutter."""
    objects = bpy.context.scene.objects
    if len(objects) < FEWEST or any(image.source == "TILED" for image in bpy.data.images):  # which split primitives
        return []
    users = bpy.data.user_map(key_types={"OBJECT", "COLLECTION"})
    needed = {used for used in users if any(isinstance(user, Object | NodeTree) for user in users[used])}
    needed |= {obj for used in needed if isinstance(used, Collection) for obj in used.all_objects}
    return [obj for obj in objects if obj.type == "MESH" and obj not in needed and _is_plain(obj)]


def _is_plain(obj: Object) -> bool:
    mesh = obj.data
    if obj.library or obj.modifiers or obj.vertex_groups or obj.is_instancer or mesh.shape_keys or mesh.keys():
        return False
    attributes = {name for name in mesh.attributes.keys() if name[0] != "."} - {*mesh.uv_layers.keys()}  # noqa: SIM118
    return bool(mesh.polygons) and attributes <= _UNDERSTOOD and all(each.link == "DATA" for each in obj.material_slots)


def _used_slots(mesh: Mesh) -> list[int]:
    return sorted(set(meshes.face_slots(mesh, len(mesh.materials)).tolist()))


def _pattern_of(mesh: Mesh) -> Hashable:
    uv_maps = *mesh.uv_layers.keys(), meshes.render_uv_map(mesh), mesh.uv_layers.active_index
    return uv_maps, *(mesh.materials[slot] for slot in _used_slots(mesh) if mesh.materials), len(mesh.materials)


def _stand_in(mesh: Mesh) -> Mesh:
    """With a triangle for each of its primitives."""
    slots = _used_slots(mesh)
    points = np.concatenate([np.eye(3) + slot for slot in slots])
    stand_in = meshes.new_triangle_mesh("Gesso stand-in", points, np.arange(len(points)).reshape(-1, 3))
    for material in mesh.materials:
        stand_in.materials.append(material)
    stand_in.polygons.foreach_set("material_index", slots)
    for layer in mesh.uv_layers:
        meshes.add_uv_map(stand_in, layer.name, points[:, :2].astype(np.float32))
    if mesh.uv_layers:
        stand_in.uv_layers.active_index = mesh.uv_layers.active_index
        stand_in.uv_layers[meshes.render_uv_map(mesh) or 0].active_render = True
    return stand_in


def _replace_stand_ins(document: Document, stand_ins: set[str], by_node: dict[str, Mesh]) -> None:
    written, used = document.json["meshes"], gltf_references.in_use(document)
    kept = [index for index, entry in enumerate(written) if entry["name"] not in stand_ins]
    document.json["meshes"] = [written[index] for index in kept]
    gltf_references.drop_unused(document, used)

    numbers: dict[int | Mesh, int] = {old: new for new, old in enumerate(kept)}
    views = _SharedViews(document)
    for node in (node for node in document.json["nodes"] if "mesh" in node):
        key = node["mesh"] if node["mesh"] in numbers else by_node[node["name"]]
        if key not in numbers:
            primitives = [*_primitives(key, written[node["mesh"]]["primitives"], views)]
            numbers[key] = document.append("meshes", {"name": key.name, "primitives": primitives})
        node["mesh"] = numbers[key]
    views.store()


class _SharedViews:
    """One buffer view for each attribute, and one for each type of index."""

    def __init__(self, document: Document) -> None:
        self._document, self._views = document, dict[str, tuple[int, bytearray]]()

    def add_accessor(self, name: str, values: NDArray[Any]) -> int:
        """values: (count, width) of an attribute, or (count,) indices."""
        is_vector = values.ndim > 1
        if name not in self._views:
            entries = {"target": VERTICES, "byteStride": values[0].nbytes} if is_vector else {"target": INDICES}
            self._views[name] = self._document.add_view(b"", **entries), bytearray()
        view, data = self._views[name]
        accessor = {
            "bufferView": view,
            "byteOffset": len(data),
            "componentType": _COMPONENT_TYPES[values.dtype.char],
            "type": f"VEC{values.shape[1]}" if is_vector else "SCALAR",
            "count": len(values),
        }
        if name == "POSITION":
            accessor |= {"min": values.min(0).tolist(), "max": values.max(0).tolist()}
        data += values.tobytes()
        return self._document.append("accessors", accessor)

    def store(self) -> None:
        for view, data in self._views.values():
            self._document.stored[view] = memoryview(data)


def _primitives(mesh: Mesh, patterns: list[Json], views: _SharedViews) -> Iterator[Json]:
    mesh.validate()  # as the exporter does, since a file may hold no NaN
    attributes = _corner_attributes(mesh, "TANGENT" in patterns[0]["attributes"])
    rows = np.hstack([*attributes.values()])
    rows = rows.view(f"V{rows[0].nbytes}").ravel()  # so that corners which agree in everything are one vertex
    triangles, faces = meshes.triangle_corners(mesh), meshes.values(mesh.loop_triangle_polygons, "value", np.int32)
    slots = meshes.face_slots(mesh, len(mesh.materials))[faces]
    for pattern, slot in zip(patterns, sorted(set(slots.tolist())), strict=True):
        corners = triangles[slots == slot].ravel()
        _, firsts, indices = np.unique(rows[corners], return_index=True, return_inverse=True)
        index_type, vertices = "H" if len(firsts) < 2**16 else "I", corners[firsts]
        yield pattern | {
            "attributes": {name: views.add_accessor(name, values[vertices]) for name, values in attributes.items()},
            "indices": views.add_accessor(index_type, indices.astype(index_type)),
        }


def _corner_attributes(mesh: Mesh, with_tangents: bool) -> dict[str, Floats]:
    """By glTF's names and in its axes, each (face corners, width)."""
    normals = meshes.values(mesh.corner_normals, "vector", np.float32, 3)
    normals[~normals.any(1), 2] = 1  # of a face that has no area
    found = {"POSITION": meshes.positions(mesh)[meshes.corner_vertices(mesh)] @ _Y_UP, "NORMAL": normals @ _Y_UP}
    for number, layer in enumerate(mesh.uv_layers):
        found[f"TEXCOORD_{number}"] = uvs = meshes.values(layer.uv, "vector", np.float32, 2)
        uvs[:, 1] = 1 - uvs[:, 1]
    if with_tangents:
        with suppress(RuntimeError):  # a mesh with n-gons has none from the exporter either
            mesh.calc_tangents()
            tangents = meshes.values(mesh.loops, "tangent", np.float32, 3) @ _Y_UP
            found["TANGENT"] = np.column_stack([tangents, meshes.values(mesh.loops, "bitangent_sign", np.float32)])
    return found
