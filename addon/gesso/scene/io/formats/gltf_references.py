"""Dropping the textures, images, accessors and buffer views that nothing in a glTF file refers to any more."""

from collections.abc import Iterator
from typing import Any

from gesso_backend.core.gltf import Document, Json

_KINDS = ("textures", "images", "accessors", "bufferViews")  # each refers only to later ones
# Any other extension may hold an index under a key that is not known here, so then nothing is renumbered.
_UNDERSTOOD = (
    "KHR_materials_", "KHR_texture_", "KHR_mesh", "KHR_draco_", "KHR_lights_punctual", "KHR_node_", "KHR_xmp",
    "KHR_animation_pointer", "EXT_mesh_gpu_instancing", "EXT_meshopt_", "EXT_texture_",
)  # fmt: skip


def primitives(document: Document) -> list[Json]:
    return [primitive for mesh in document.json.get("meshes", []) for primitive in mesh["primitives"]]


def texture_infos(material: Json) -> list[Json]:
    values = (holder[key] for holder, key in _entries(material) if key.endswith("Texture"))
    return [value for value in values if isinstance(value, dict)]


def in_use(document: Document) -> dict[str, set[int]]:
    return {kind: {holder[key] for holder, key in _references(document, kind)} for kind in _KINDS}


def drop_unused(document: Document, used_before: dict[str, set[int]]) -> None:
    """What was there and unused to begin with stays."""
    tree = document.json
    if not all(name.startswith(_UNDERSTOOD) for name in tree.get("extensionsUsed", [])):
        return
    for kind in [kind for kind in _KINDS if kind in tree]:
        references = _references(document, kind)
        dropped = used_before[kind] - {holder[key] for holder, key in references}
        kept = [index for index in range(len(tree[kind])) if index not in dropped]
        numbers = {old: new for new, old in enumerate(kept)}
        for holder, key in references:
            holder[key] = numbers[holder[key]]
        tree[kind] = [tree[kind][index] for index in kept]
        if kind == "bufferViews":
            document.stored = [document.stored[index] for index in kept]


def _references(document: Document, kind: str) -> list[tuple[Json, str]]:
    """Each as an object and its key."""
    tree = document.json
    if kind == "textures":
        return [(info, "index") for material in tree.get("materials", []) for info in texture_infos(material)]
    if kind == "images":
        return _named(tree.get("textures"), "source")
    if kind == "bufferViews":
        return _named(tree, "bufferView")
    holders = [each for entry in primitives(document) for each in (entry["attributes"], *entry.get("targets", []))]
    holders += [holder[key] for holder, key in _named(tree.get("nodes"), "attributes")]
    found = [(holder, key) for holder in holders for key in holder]
    found += [(primitive, "indices") for primitive in primitives(document) if "indices" in primitive]
    return found + _named([tree.get("skins"), tree.get("animations")], "inverseBindMatrices", "input", "output")


def _named(value: Any, *keys: str) -> list[tuple[Json, str]]:
    return [(holder, key) for holder, key in _entries(value) if key in keys]


def _entries(value: Any) -> Iterator[tuple[Json, str]]:
    """Every key of every object in there, but for the extras, which may hold anything."""
    if isinstance(value, list):
        for item in value:
            yield from _entries(item)
    elif isinstance(value, dict):
        for key in [key for key in value if key != "extras"]:
            yield value, key
            yield from _entries(value[key])
