"""A mesh's own data as arrays, and back."""

import zlib
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh, Object
from numpy.typing import NDArray

from gesso_backend.core.data import Floats, Ints
from gesso_backend.core.errors import Code, GessoError

NEW_MAP = "Gesso"
MAX_UV_MAPS = 8  # Blender's limit


def values(collection: Any, key: str, dtype: type, width: int = 1) -> NDArray[Any]:
    array: NDArray[Any] = np.empty(len(collection) * width, dtype)
    collection.foreach_get(key, array)
    return array.reshape(-1, width) if width > 1 else array


def triangle_corners(mesh: Mesh) -> Ints:
    """(triangles, 3), into the face corners. Blender copies these a hundred times quicker into an unsigned array."""
    return values(mesh.loop_triangles, "loops", np.uint32, 3).view(np.int32)


def positions(mesh: Mesh) -> Floats:
    return values(mesh.attributes["position"].data, "vector", np.float32, 3) if mesh.vertices else np.empty((0, 3), "f")


def base_of(points: NDArray[Any]) -> NDArray[Any]:
    """The middle of the bottom of their box."""
    return np.append((points.min(0) + points.max(0))[:2] / 2, points[:, 2].min())


def corner_vertices(mesh: Mesh) -> Ints:
    return values(mesh.attributes[".corner_vert"].data, "value", np.int32) if mesh.loops else np.empty(0, np.int32)


def face_sizes(mesh: Mesh) -> Ints:
    """From where the faces start, which Blender stores. It would work out their sizes one by one."""
    return np.diff(_face_starts(mesh), append=np.int32(len(mesh.loops)))


def _face_starts(mesh: Mesh) -> Ints:
    return values(mesh.polygons, "loop_start", np.uint32).view(np.int32)


def face_slots(mesh: Mesh, slot_count: int) -> Ints:
    """Blender draws an index past the last slot with the last slot's material."""
    if "material_index" not in mesh.attributes:
        return np.zeros(len(mesh.polygons), np.int32)
    return values(mesh.attributes["material_index"].data, "value", np.int32).clip(0, max(slot_count - 1, 0))


def uv_maps(mesh: Mesh) -> dict[str | None, Floats]:
    maps: dict[str | None, Floats] = {}
    for layer in mesh.uv_layers:
        maps[layer.name] = values(layer.uv, "vector", np.float32, 2)
        if layer.active_render:
            maps[None] = maps[layer.name]
    return maps


def render_uv_map(mesh: Mesh) -> str | None:
    """The name of the one that a texture reads unless it names another."""
    return next((layer.name for layer in mesh.uv_layers if layer.active_render), None)


def new_mesh(name: str, points: NDArray[Any], corners: NDArray[Any], sizes: NDArray[Any]) -> Mesh:
    """points: (vertices, 3). corners: each one's vertex, face after face. sizes: each face's number of corners."""
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    mesh.loops.add(len(corners))
    mesh.polygons.add(len(sizes))
    mesh.attributes["position"].data.foreach_set("vector", points.astype(np.float32).ravel())
    mesh.attributes[".corner_vert"].data.foreach_set("value", corners.astype(np.int32))
    mesh.polygons.foreach_set("loop_start", (sizes.cumsum() - sizes).astype(np.int32))
    mesh.update(calc_edges=True)
    return mesh


def new_triangle_mesh(name: str, points: NDArray[Any], triangles: NDArray[Any]) -> Mesh:
    return new_mesh(name, points, triangles.ravel(), np.full(len(triangles), 3))


def add_uv_map(mesh: Mesh, name: str, uvs: Floats) -> None:
    """Whichever map was active, for editing or for rendering, stays so."""
    mesh.uv_layers.new(name=name, do_init=False).uv.foreach_set("vector", uvs.ravel())
    mesh.update()


def unused_map_name(meshes: Iterable[Mesh]) -> str:
    """One name for all, since a material names the UV map that it reads."""
    taken = {attribute.name for mesh in meshes for attribute in mesh.attributes}
    names = [NEW_MAP, *(f"{NEW_MAP}.{number:03}" for number in range(1, len(taken) + 1))]
    return next(name for name in names if name not in taken)


def fingerprint(obj: Object) -> dict[str, int]:
    """Checksums of all that a texture's fit depends on, by what the user would call it."""
    mesh = obj.data
    shape = positions(mesh), corner_vertices(mesh), _face_starts(mesh)
    parts = {"shape": shape, "material assignment": (face_slots(mesh, len(mesh.materials)),)}
    parts |= {f'UV map "{name}"': (uvs,) for name, uvs in uv_maps(mesh).items() if name}
    sums = {name: hash(tuple(zlib.crc32(array.data) for array in arrays)) for name, arrays in parts.items()}
    # Not their settings, which may be animated.
    return sums | {"modifier stack": hash(tuple(each.type for each in obj.modifiers if each.show_viewport))}


def corner_colours(mesh: Mesh, name: str) -> Floats:
    """A colour attribute, (face corners, 3), linear."""
    return corner_rgba(mesh, name)[:, :3]


def corner_rgba(mesh: Mesh, name: str) -> Floats:
    attribute = mesh.color_attributes[name]
    colours = values(attribute.data, "color", np.float32, 4)
    return colours[corner_vertices(mesh)] if attribute.domain == "POINT" else colours


def require_room_for_map(obj: Object) -> None:
    if obj.data.library or obj.data.override_library:
        raise linked_error(obj, "a new UV map")
    if len(obj.data.uv_layers) >= MAX_UV_MAPS:
        cause = f'"{obj.name}" needs a new UV map, and has the {MAX_UV_MAPS} that Blender allows.'
        raise GessoError(Code.INPUT, cause, "Remove one that it does not use.")


def linked_error(obj: Object, lack: str) -> GessoError:
    cause = f'The mesh of "{obj.name}" is linked from a library, and needs {lack}.'
    return GessoError(Code.INPUT, cause, "Make it local, or paint it in its own file.")
