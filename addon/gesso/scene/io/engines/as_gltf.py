"""glTF's own conventions, and Godot's."""

from collections.abc import Mapping

import bpy
from bpy.types import Object

from gesso.scene.io.engines import hierarchy
from gesso.scene.io.engines.parts import MeshParts
from gesso.scene.io.formats import gltf_writing
from gesso.scene.io.formats.common import Target
from gesso_backend.core.errors import listing
from gesso_backend.core.gltf import Document, Json

_LOD = "MSFT_lod"
_MAPS = {"metallicRoughness": "occlusionRoughnessMetallic"}  # as the preset names its files


def for_gltf(target: Target, by_mesh: Mapping[Object, MeshParts]) -> list[str]:
    """The parts are nodes that are in no scene, so a viewer does not draw them. `MSFT_lod` refers to the levels."""
    for obj, parts in by_mesh.items():
        names = [f"{obj.name}_LOD{number + 1}" for number in range(len(parts.lods))]
        names += [f"{obj.name}_collider{f'_{number + 1}' if number else ''}" for number in range(len(parts.colliders))]
        for part, name in zip(parts.lods + parts.colliders, names, strict=True):
            hierarchy.rename(part, name)
            hierarchy.place_beside(part, obj)
    document, notes = _exported(target)
    nodes = document.json["nodes"]
    numbers = {node.get("name"): index for index, node in enumerate(nodes) if "mesh" in node}
    for obj, parts in by_mesh.items():
        _detach(document, {numbers[part.name] for part in parts.lods + parts.colliders})
        if parts.lods:
            nodes[numbers[obj.name]].setdefault("extensions", {})[_LOD] = {
                "ids": [numbers[each.name] for each in parts.lods]
            }
            document.declare(_LOD)
    return notes + gltf_writing.write(document, target)


def for_godot(target: Target, by_mesh: Mapping[Object, MeshParts]) -> list[str]:
    """It makes a static body of a node whose name says so. It reads no levels of detail, but makes its own."""
    simplified = [obj.name for obj, parts in by_mesh.items() if parts.lods]
    for obj, parts in by_mesh.items():
        for number, collider in enumerate(parts.colliders):
            hierarchy.rename(collider, f"{obj.name}_{number:02}-convcolonly")
    bpy.data.batch_remove([level for parts in by_mesh.values() for level in parts.lods])
    document, notes = _exported(target)
    if simplified:
        notes.append(f"Godot makes levels of detail as it imports, so those of {listing(simplified)} were left out.")
    return notes + gltf_writing.write(document, target)


def _exported(target: Target) -> tuple[Document, list[str]]:
    scene = bpy.context.scene
    if (metres := scene.unit_settings.scale_length) != 1:  # which the exporter ignores
        roots, parent = [obj for obj in scene.objects if not obj.parent], hierarchy.add_empty(f"{target.name}_metres")
        parent.scale = [metres] * 3
        for obj in roots:
            obj.parent = parent
            obj.matrix_parent_inverse.identity()
    scene.name = target.name
    bpy.context.view_layer.update()
    document, notes = gltf_writing.exported(target)
    for material in reversed(document.json.get("materials", [])):  # so that an atlas is named after its first
        _name_images(document.json, material)
    return document, notes


def _name_images(tree: Json, material: Json) -> None:
    holders = *material.get("extensions", {}).values(), material, material.get("pbrMetallicRoughness", {})
    for key, info in (entry for holder in holders for entry in holder.items() if entry[0].endswith("Texture")):
        if (image := tree["textures"][info["index"]].get("source")) is not None:
            kind = key.removesuffix("Texture")
            tree["images"][image]["name"] = f"{material['name']}_{_MAPS.get(kind, kind)}"


def _detach(document: Document, nodes: set[int]) -> None:
    for kind, key in (("nodes", "children"), ("scenes", "nodes")):
        for holder in document.json[kind]:
            if kept := [index for index in holder.pop(key, []) if index not in nodes]:
                holder[key] = kept
