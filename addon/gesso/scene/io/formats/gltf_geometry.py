"""A glTF mesh's triangles, matched with those that Blender made of them, and giving them one more UV map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Material, Object
from numpy.typing import NDArray

from gesso.scene.io.exporting import corners
from gesso.scene.io.formats.gltf_reading import DRACO
from gesso.scene.shading import materials
from gesso_backend.core.data import Floats
from gesso_backend.core.gltf import INDICES, Document, Json

_TRIANGLES, _STRIP, _FAN = 4, 5, 6


@dataclass(frozen=True)
class Primitive:
    json: Json
    triangles: NDArray[Any]  # (triangles, 3), into its vertices
    corners: NDArray[np.intp]  # (triangles, 3), into the face corners of Blender's mesh; -1 where it has none
    material: Material | None  # in the scene


class Geometry:
    def __init__(self, document: Document, path: Path) -> None:
        self._document, self._path = document, path
        self._importer: Any = None
        self._draco: dict[int, NDArray[Any]] = {}  # decoded accessors

    def matched(self, mesh: int, obj: Object) -> list[Primitive]:
        """Those that have faces. Blender joins a mesh's primitives in order, each with the vertices that it uses."""
        found, joined, start = [], [], 0
        for number, primitive in enumerate(self._document.json["meshes"][mesh]["primitives"]):
            if "POSITION" not in primitive["attributes"]:
                continue
            if DRACO in primitive.get("extensions", {}):
                self._decode_draco(mesh, number)
            count = self._document.json["accessors"][primitive["attributes"]["POSITION"]]["count"]
            indices = self._components(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(count)
            used, own = np.unique(indices, return_inverse=True)
            if len(triangles := _triangles(indices, mode := primitive.get("mode", _TRIANGLES))):
                found.append((primitive, triangles))
                joined.append(_triangles(own, mode) + start)
            start += len(used)
        if not found:
            return []
        vertices = np.concatenate(joined)
        matches = corners.matched(obj.data, vertices.ravel(), np.full(len(vertices), 3)).reshape(-1, 3)
        slots, shown = corners.slots(obj), materials.in_slots(obj)
        parts = np.split(matches, np.cumsum([len(each) for each in joined])[:-1])
        return [
            Primitive(primitive, triangles, own, shown[slots[own.max()]] if own.max() >= 0 else None)
            for (primitive, triangles), own in zip(found, parts, strict=True)
        ]

    def add_uvs(self, primitive: Primitive, uvs: Floats, number: int) -> NDArray[Any]:
        """As TEXCOORD_`number`. Vertices on its seams are repeated. Returns the new triangles.

        uvs: (triangles, 3, 2), with Blender's origin.
        """
        uvs = (uvs.reshape(-1, 2) * (1, -1) + (0, 1)).astype(np.float32)
        keys = np.column_stack([primitive.triangles.ravel().astype(np.uint32), uvs.view(np.uint32)])
        _, first, indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        entry, kept = primitive.json, primitive.triangles.ravel()[first]
        for attributes in (entry["attributes"], *entry.get("targets", [])):
            for name, accessor in attributes.items():
                normalized = self._document.json["accessors"][accessor].get("normalized", False)
                attributes[name] = self._document.add_accessor(self._components(accessor)[kept], normalized=normalized)
        added = self._document.add_accessor(uvs[first])
        for lacking in range(number + 1):  # the sets must be numbered without gaps
            entry["attributes"].setdefault(f"TEXCOORD_{lacking}", added)
        if entry.get("extensions", {}).pop(DRACO, None) and not entry["extensions"]:
            del entry["extensions"]
        self.set_triangles(entry, triangles := indices.reshape(-1, 3))
        return triangles

    def set_triangles(self, entry: Json, triangles: NDArray[Any]) -> None:
        indices = triangles.reshape(-1, 1).astype(np.uint16 if triangles.max() < 2**16 - 1 else np.uint32)
        entry["indices"] = self._document.add_accessor(indices, INDICES)
        entry.pop("mode", None)

    def _components(self, accessor: int) -> NDArray[Any]:
        return self._draco[accessor] if accessor in self._draco else self._document.components(accessor)

    def _decode_draco(self, mesh: int, number: int) -> None:
        """With the decoder that Blender's importer has."""
        from io_scene_gltf2.blender.imp.draco_compression_extension import decode_primitive
        from io_scene_gltf2.io.imp.gltf2_io_binary import BinaryData
        from io_scene_gltf2.io.imp.gltf2_io_gltf import glTFImporter

        if not self._importer:
            self._importer = glTFImporter(str(self._path), {"import_user_extensions": []})
            self._importer.read()
        decode_primitive(self._importer, primitive := self._importer.data.meshes[mesh].primitives[number])
        for index in (primitive.indices, *primitive.attributes.values()):
            self._importer.data.accessors[index].normalized = False
            self._draco[index] = BinaryData.decode_accessor(self._importer, index)


def _triangles(indices: NDArray[Any], mode: int) -> NDArray[Any]:
    """(triangles, 3); none for points and lines."""
    if mode == _TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    first = np.arange(max(len(indices) - 2, 0) if mode in (_STRIP, _FAN) else 0)
    if mode == _FAN:
        return indices[np.stack([np.zeros_like(first), first + 1, first + 2], 1)]
    return indices[np.stack([first, first + 1 + first % 2, first + 2 - first % 2], 1)]
