"""Importing glTF. Blender gets a copy that it can decode, whose meshes say which of the file's they are."""

import tempfile
from pathlib import Path
from urllib.parse import quote

import bpy
import numpy as np

from gesso.scene import images
from gesso.scene.io.formats.common import COPYRIGHT, ORIGIN, Imported
from gesso.scene.io.formats.gltf_references import primitives, texture_infos
from gesso_backend.core.gltf import MESHOPT, Document, Json, well_formed

TRANSFORM, DRACO = "KHR_texture_transform", "KHR_draco_mesh_compression"
_KTX2, _VISIBILITY = "KHR_texture_basisu", "KHR_node_visibility"
# What these say reaches the scene.
_IMPORTED = {
    *MESHOPT, TRANSFORM, DRACO, _KTX2, _VISIBILITY, "KHR_mesh_quantization", "KHR_lights_punctual", "EXT_texture_webp",
    "EXT_mesh_gpu_instancing", "KHR_materials_unlit", "KHR_materials_emissive_strength",
}  # fmt: skip


def read(path: Path) -> Imported:
    document = Document.read(path)
    with well_formed():
        tree, referred_to = document.json, document.referred_to()
        others = sorted(set(tree.get("extensionsUsed", [])) - _IMPORTED)
        document.decompress()
        _transcode_ktx2(document)
        _dequantise_uvs(document)
        _drop_invisible(document)
        if required := tree.get("extensionsRequired"):  # Blender may as well show a material without these
            tree["extensionsRequired"] = [name for name in required if not name.startswith("KHR_materials_")]
        for index, mesh in enumerate(tree.get("meshes", [])):
            mesh["extras"] = (mesh["extras"] if isinstance(mesh.get("extras"), dict) else {}) | {ORIGIN: str(index)}
        for image in tree.get("images", []):
            if "uri" in image and (file := document.file_of(image["uri"])):
                image["uri"] = quote(file.as_posix())
    with tempfile.TemporaryDirectory(prefix="gesso-") as folder:
        document.write(copy := Path(folder, "copy.glb"))
        bpy.ops.import_scene.gltf(filepath=str(copy), disable_bone_shape=True)
    if notice := tree["asset"].get("copyright"):
        bpy.context.scene[COPYRIGHT] = str(notice)
    return Imported(referred_to, [f"extension {name}" for name in others])


def dequantisations(document: Document) -> dict[int, Json]:
    """By material, the texture transform that only scales its integer UVs back to their range, as gltfpack's does."""
    found, tree = {}, document.json
    for primitive in primitives(document):
        if "material" in primitive and "TEXCOORD_0" in primitive["attributes"]:
            infos = texture_infos(tree["materials"][primitive["material"]])
            transforms = [info.get("extensions", {}).get(TRANSFORM) for info in infos if not info.get("texCoord")]
            accessor = tree["accessors"][primitive["attributes"]["TEXCOORD_0"]]
            is_shared = transforms and transforms[0] and transforms.count(transforms[0]) == len(transforms)
            if is_shared and accessor["componentType"] != 5126 and transforms[0].keys() <= {"offset", "scale"}:
                found[primitive["material"]] = transforms[0]
    return found


def _dequantise_uvs(document: Document) -> None:
    """Or they would cover a corner of the square, and the paint would get only that corner's texels."""
    transforms = dequantisations(document)
    for primitive in primitives(document):
        if (transform := transforms.get(primitive.get("material", -1))) and "TEXCOORD_0" in primitive["attributes"]:
            uvs = document.accessor(primitive["attributes"]["TEXCOORD_0"]) * np.array(transform.get("scale", 1.0))
            uvs += transform.get("offset", 0)
            primitive["attributes"]["TEXCOORD_0"] = document.add_accessor(uvs.astype(np.float32))
    for index in transforms:
        for info in texture_infos(document.json["materials"][index]):
            if not info.get("texCoord"):
                del info["extensions"][TRANSFORM]


def _transcode_ktx2(document: Document) -> None:
    decoded = set()
    for texture in document.json.get("textures", []):
        if (compressed := texture.get("extensions", {}).pop(_KTX2, None)) and "source" not in texture:
            texture["source"] = compressed["source"]
            decoded.add(compressed["source"])
    for index in decoded:
        import opengl_basisu  # only now, since it has no wheel for some distributions' Blenders

        try:
            texels = opengl_basisu.open(document.image(index)).transcode(opengl_basisu.Target.RGBA8).data
        except opengl_basisu.BasisuError as error:
            raise ValueError(f"has a KTX2 texture that cannot be decoded ({error})") from error
        view = document.add_view(images.as_png(texels[::-1].astype(np.float32) / 255))
        name = document.json["images"][index].get("name", f"Image_{index}")
        document.json["images"][index] = {"name": name, "bufferView": view, "mimeType": "image/png"}
    document.undeclare(_KTX2)


def _drop_invisible(document: Document) -> None:
    nodes = document.json.get("nodes", [])
    hidden = [
        index
        for index, node in enumerate(nodes)
        if node.get("extensions", {}).get(_VISIBILITY, {}).get("visible") is False
    ]
    seen = set(hidden)  # a damaged file's nodes can form a cycle
    while hidden:
        if (node := nodes[hidden.pop()]).pop("mesh", None) is not None:
            node.pop("skin", None)
        children = set(node.get("children", [])) - seen
        seen |= children
        hidden += children
    document.undeclare(_VISIBILITY)
