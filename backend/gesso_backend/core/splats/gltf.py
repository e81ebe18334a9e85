"""The splats of a glTF file's scene, which are points with the extension KHR_gaussian_splatting."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.gltf import MALFORMED, Document, Json
from gesso_backend.core.splats import cloud, harmonics, origins, quaternions

_EXTENSION = "KHR_gaussian_splatting"
_COEFFICIENTS = [f"{_EXTENSION}:SH_DEGREE_{degree}_COEF_{n}" for degree in range(4) for n in range(2 * degree + 1)]


def holds_splats(path: Path) -> bool:
    """Not if it is damaged, which the reader of meshes then reports."""
    try:
        return any(_is_splats(primitive) for primitive, _ in _primitives(Document.read(path).json))
    except (OSError, ValueError, *MALFORMED):
        return False


def read(path: Path, notes: list[str]) -> origins.Centred:
    """All as one, where their nodes put them."""
    document = Document.read(path)
    try:
        shown = list(_primitives(document.json))
        if not (found := [(primitive, matrix) for primitive, matrix in shown if _is_splats(primitive)]):
            raise ValueError("is a mesh, not Gaussian splats" if shown else "holds no splats")
        counts = (document.json["accessors"][primitive["attributes"]["POSITION"]]["count"] for primitive, _ in found)
        cloud.check_count(sum(counts), "The file claims")
        parts = [(_splats(document, primitive), matrix) for primitive, matrix in found]
    except MALFORMED as error:
        raise ValueError(f"is damaged ({type(error).__name__}: {error!s:.100})") from error
    if len(found) < len(shown):
        notes.append(f"{path.name} also holds meshes, which were left out.")
    means = np.concatenate([splats.means @ matrix[:3, :3].T + matrix[:3, 3] for splats, matrix in parts])
    return origins.centred(cloud.joined([splats.transformed(matrix) for splats, matrix in parts]), means)


def _is_splats(primitive: Json) -> bool:
    return any("gaussian_splat" in name for name in primitive.get("extensions", {}))  # its drafts' names too


def _primitives(tree: Json) -> Iterator[tuple[Json, origins.Doubles]]:
    """Those of the file's own scene, each with the (4, 4) matrix to the world."""
    nodes, seen = tree.get("nodes", []), set[int]()
    if tree.get("scenes"):
        roots = tree["scenes"][tree.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))).difference(*(node.get("children", []) for node in nodes)))
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise ValueError("is damaged: its nodes do not form a tree")
        seen.add(index)
        node = nodes[index]
        if node.get("extensions", {}).get("KHR_node_visibility", {}).get("visible", True):
            matrix = parent @ _matrix(node)
            waiting += [(child, matrix) for child in reversed(node.get("children", []))]
            if "mesh" in node:
                yield from ((primitive, matrix) for primitive in tree["meshes"][node["mesh"]]["primitives"])


def _matrix(node: Json) -> origins.Doubles:
    if "matrix" in node:
        matrix = np.array(node["matrix"], np.float64).reshape(4, 4).T
    else:
        rotation = quaternions.normalised(np.roll([node.get("rotation", [0.0, 0, 0, 1])], 1))
        matrix = np.eye(4)
        matrix[:3, :3] = quaternions.as_matrices(rotation)[0] * node.get("scale", 1)
        matrix[:3, 3] = node.get("translation", 0)
    if not np.isfinite(matrix).all():
        raise ValueError("has a node whose transform is NaN or infinite")
    return matrix


def _splats(document: Document, primitive: Json) -> cloud.Splats:
    """In their node's own space."""
    extensions, attributes = primitive["extensions"], primitive["attributes"]
    settings = extensions.get(_EXTENSION, {})
    if packed := [name for name in (*extensions, *settings.get("extensions", {})) if "compression" in name]:
        raise ValueError(f"is compressed with {packed[0]:.80}, which Gesso cannot read: export it without that")
    if (kernel := settings.get("kernel", "ellipse")) != "ellipse":
        raise ValueError(f"has splats of the kernel {kernel!r:.40}, and Gesso draws only ellipses")

    def values(name: str, width: int) -> NDArray[Any]:
        # An accessor with no data reads as zeros, which is how a compression that we do not know would look.
        if name not in attributes or not document.json["accessors"][attributes[name]].keys() & {"bufferView", "sparse"}:
            raise ValueError(f"lacks the attribute {name}, which every splat needs")
        expected = document.json["accessors"][attributes["POSITION"]]["count"], width
        if (array := document.accessor(attributes[name])).shape != expected:
            raise ValueError(f"is damaged: its attribute {name} has the shape {array.shape}, not {expected}")
        return array

    count = next(count for count in harmonics.COUNTS if attributes.keys().isdisjoint(_COEFFICIENTS[count:]))
    splats = cloud.Splats(
        values("POSITION", 3),
        values(f"{_EXTENSION}:SCALE", 3),
        np.roll(values(f"{_EXTENSION}:ROTATION", 4), 1, 1),
        values(f"{_EXTENSION}:OPACITY", 1)[:, 0].clip(0, 1),
        np.stack([values(name, 3) for name in _COEFFICIENTS[:count]], 1),
    )
    splats = replace(splats, rotations=quaternions.normalised(splats.rotations))
    if "indices" in primitive:
        splats = splats[np.unique(document.accessor(primitive["indices"]))]
    if settings.get("colorSpace", "").startswith("lin_"):
        splats = replace(splats, sh_coeffs=harmonics.of_linear(splats.sh_coeffs))
    return splats
