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


def texture_infos(material: Json) -> list[Json]:
    return [
        holder[key] for holder, key in _entries(material) if key.endswith("Texture") and isinstance(holder[key], dict)
    ]


def in_use(document: Document) -> dict[str, set[int]]:
    return {kind: {holder[key] for holder, key in _references(document.json, kind)} for kind in _KINDS}


def drop_unused(document: Document, used_before: dict[str, set[int]]) -> None:
    """What was there and unused to begin with stays."""
    tree = document.json
    if not all(name.startswith(_UNDERSTOOD) for name in tree.get("extensionsUsed", [])):
        return
    for kind in [kind for kind in _KINDS if kind in tree]:
        references = list(_references(tree, kind))
        dropped = used_before[kind] - {holder[key] for holder, key in references}
        kept = [index for index in range(len(tree[kind])) if index not in dropped]
        numbers = {old: new for new, old in enumerate(kept)}
        for holder, key in references:
            holder[key] = numbers[holder[key]]
        tree[kind] = [tree[kind][index] for index in kept]
        if kind == "bufferViews":
            document.stored = [document.stored[index] for index in kept]


def _references(tree: Json, kind: str) -> Iterator[tuple[Json, str]]:
    """Each as an object and its key."""
    if kind == "textures":
        yield from ((info, "index") for material in tree.get("materials", []) for info in texture_infos(material))
    elif kind == "images":
        yield from ((holder, key) for holder, key in _entries(tree.get("textures")) if key == "source")
    elif kind == "bufferViews":
        yield from ((holder, key) for holder, key in _entries(tree) if key == "bufferView")
    else:
        primitives = [primitive for mesh in tree.get("meshes", []) for primitive in mesh["primitives"]]
        holders = [
            each for primitive in primitives for each in (primitive["attributes"], *primitive.get("targets", []))
        ]
        holders += [holder[key] for holder, key in _entries(tree.get("nodes")) if key == "attributes"]
        yield from ((holder, key) for holder in holders for key in holder)
        yield from ((primitive, "indices") for primitive in primitives if "indices" in primitive)
        keys = ("inverseBindMatrices", "input", "output")
        yield from (
            (holder, key) for holder, key in _entries([tree.get("skins"), tree.get("animations")]) if key in keys
        )


def _entries(value: Any) -> Iterator[tuple[Json, str]]:
    """Every key of every object in there, but for the extras, which may hold anything."""
    if isinstance(value, list):
        for item in value:
            yield from _entries(item)
    elif isinstance(value, dict):
        for key in [key for key in value if key != "extras"]:
            yield value, key
            yield from _entries(value[key])
