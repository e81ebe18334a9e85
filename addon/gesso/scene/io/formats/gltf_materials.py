"""Putting the paint into a glTF material."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Image, Material, Node

from gesso.scene import images
from gesso.scene.images import PLAIN, pixels
from gesso.scene.io.exporting import paint
from gesso.scene.io.formats.gltf_reading import TRANSFORM
from gesso.scene.shading import materials
from gesso_backend.core.data import COLOUR
from gesso_backend.core.gltf import Document, Json

_SPECULAR_GLOSSINESS = "KHR_materials_pbrSpecularGlossiness"
_WRAPS = {"REPEAT": 10497, "MIRROR": 33648}
_CLAMP, _LINEAR, _TRILINEAR = 33071, 9729, 9987


class Textures:
    """Adds each picture to the document once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._known: dict[object, int] = {}

    def paint(self, entry: Json, material: Material, placing: Json, tile: int = PLAIN) -> None:
        """`placing` is what a texture info says besides its index. For a UDIM image, the entry shows one `tile`."""
        maps = paint.new_maps(material)
        wrap = _WRAPS["REPEAT"] if tile else _WRAPS.get(maps[COLOUR].extension, _CLAMP)
        sampler = {"magFilter": _LINEAR, "minFilter": _TRILINEAR, "wrapS": wrap, "wrapT": wrap}

        def info(*nodes: Node) -> Json:
            return {"index": self._texture(tuple(node.image for node in nodes), tile, sampler), **placing}

        for holder, texture, factor in _colours_of(entry, material):
            if paint.is_repaint(maps[COLOUR]) and texture in holder:
                placing = {key: holder[texture][key] for key in ("texCoord", "extensions") if key in holder[texture]}
                earlier = self._document.json["textures"][holder[texture]["index"]]
                sampler = self._document.json["samplers"][earlier["sampler"]] if "sampler" in earlier else {}
            elif factor in holder:
                holder[factor][:3] = 1, 1, 1
            holder[texture] = info(maps[COLOUR])
        if maps.keys() >= {"roughness", "metallic"}:
            if entry.get("extensions", {}).pop(_SPECULAR_GLOSSINESS, None):  # which would override them
                entry.setdefault("pbrMetallicRoughness", {})["baseColorTexture"] = info(maps[COLOUR])
            pbr = entry.setdefault("pbrMetallicRoughness", {})
            pbr.update(metallicRoughnessTexture=info(maps["roughness"], maps["metallic"]))
            pbr.update(metallicFactor=1, roughnessFactor=1)
        for kind in maps.keys() & {"normal", "occlusion"}:
            entry[f"{kind}Texture"] = info(maps[kind])
        if TRANSFORM in placing.get("extensions", {}):
            self._document.declare(TRANSFORM)

    def _texture(self, found: tuple[Image, ...], tile: int, sampler: Json) -> int:
        """`found` is one image, or a roughness and a metallic."""
        document, known = self._document, self._known
        if (found, tile) not in known:
            file = paint.stored_file(found[0], tile) if len(found) == 1 else _metallic_roughness(found, tile)
            name = found[0].name + ("_metallic" if len(found) > 1 else "") + (f"_{tile}" if tile else "")
            image = {"name": name, "mimeType": "image/png", "bufferView": document.add_view(file)}
            known[found, tile] = document.append("images", image)
        if sampler not in (samplers := document.json.setdefault("samplers", [])):
            samplers.append(sampler)
        texture = {"source": known[found, tile], "sampler": samplers.index(sampler)}
        if (key := tuple(texture.values())) not in known:
            known[key] = document.append("textures", texture)
        return known[key]


def _colours_of(entry: Json, material: Material) -> Iterator[tuple[Json, str, str]]:
    """Where the material has the colours that were painted, with the keys of their textures and their factors."""
    inputs = {socket.name for socket in materials.colour_inputs(material)}
    if "Emission Color" in inputs:
        yield entry, "emissiveTexture", "emissiveFactor"
    if inputs == {"Emission Color"}:
        return
    if _SPECULAR_GLOSSINESS in entry.get("extensions", {}):
        yield entry["extensions"][_SPECULAR_GLOSSINESS], "diffuseTexture", "diffuseFactor"
    else:
        yield entry.setdefault("pbrMetallicRoughness", {}), "baseColorTexture", "baseColorFactor"


def _metallic_roughness(maps: tuple[Image, ...], tile: int) -> bytes:
    green, blue = (pixels.read_tiles(image)[tile].pixels[..., 0] / np.float32(255) for image in maps)
    return images.as_png(np.dstack([np.ones_like(green), green, blue, np.ones_like(green)]))
