"""A painted glTF file as its input with other materials."""

import copy
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bpy.types import Material, Object

from gesso.scene.geometry import meshes
from gesso.scene.geometry.uv_check import tile_numbers
from gesso.scene.images import PLAIN
from gesso.scene.io.exporting import naming, paint, rebaking
from gesso.scene.io.formats import gltf_references, gltf_writing
from gesso.scene.io.formats.common import Target, by_origin
from gesso.scene.io.formats.gltf_geometry import Geometry, Primitive
from gesso.scene.io.formats.gltf_materials import Textures
from gesso.scene.io.formats.gltf_reading import DRACO, TRANSFORM, dequantisations
from gesso.scene.io.formats.gltf_references import primitives
from gesso.scene.shading import materials
from gesso_backend.core.errors import listing
from gesso_backend.core.gltf import Document, Json

_PLAIN_MATERIAL = {"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.5}}
_NOTES = {
    "colours": "The vertex colours of {} are kept, and in glTF they tint the paint.",
    "tangents": "The tangents of {} were for other UVs than its new normal map, so viewers will compute their own.",
    "variants": "The material variants of {} are not painted.",
}


def patch(source: Path, objects: Sequence[Object], target: Target) -> list[str]:
    """Returns notes."""
    rebaking.merge_alpha_into_paint(separate_maps_too=True)
    document = Document.read(source)
    used = gltf_references.in_use(document)
    notes = _GltfPatch(document, source, by_origin(objects), bool(target.name)).apply()
    if target.name:
        _rename(document, target.name)
    gltf_references.drop_unused(document, used)
    if not any(DRACO in primitive.get("extensions", {}) for primitive in primitives(document)):
        document.undeclare(DRACO)
    return notes + gltf_writing.write(document, target)


class _GltfPatch:
    def __init__(self, document: Document, source: Path, objects: dict[str, Object], renaming: bool) -> None:
        self._document, self._renaming = document, renaming
        self._geometry, self._textures = Geometry(document, source), Textures(document)
        self._originals = copy.deepcopy(document.json.get("materials", []))
        self._dequantisations = dequantisations(document)
        self._objects = {int(mesh): obj for mesh, obj in objects.items()}
        self._parts = {mesh: self._geometry.matched(mesh, obj) for mesh, obj in self._objects.items()}
        shown = {id(part.json): part.material for parts in self._parts.values() for part in parts}
        uses = [(each.get("material"), shown.get(id(each))) for each in primitives(document)]
        uses += [(index, None) for each in primitives(document) for index in _variants(each) - {each.get("material")}]
        self._in_place = paint.changed_in_place(uses)
        self._free_sets = Counter[Material | None]()  # the first TEXCOORD that none of a material's parts has
        for part in itertools.chain(*self._parts.values()):
            self._free_sets[part.material] = max(self._free_sets[part.material], _uv_sets(part.json))
        self._entries: dict[object, int] = {}
        self._remarks: dict[str, list[str]] = {key: [] for key in _NOTES}

    def apply(self) -> list[str]:
        for mesh, parts in self._parts.items():
            entries = self._document.json["meshes"][mesh]["primitives"]
            for part in parts:
                if paint.is_painted(part.material):
                    entries += self._paint(part, self._objects[mesh])
        return [_NOTES[key].format(listing(names)) for key, names in self._remarks.items() if names]

    def _paint(self, part: Primitive, obj: Object) -> list[Json]:
        """Returns the further primitives that it needs: glTF has no UDIM, so each tile is one."""
        entry, origin, triangles = part.json, part.json.get("material"), part.triangles
        image, uv_map = materials.colour_source(part.material)
        assert image
        layers = obj.data.uv_layers
        layer = layers.find(uv_map) if uv_map else 0
        uvs = meshes.uv_maps(obj.data)[layers[layer].name][part.corners]
        uvs[part.corners < 0] = 0
        is_added = layers[layer].name.startswith(meshes.NEW_MAP) or layer >= _uv_sets(entry)
        if is_added or image.source == "TILED":
            layer = self._free_sets[part.material] if is_added else layer
            triangles = self._geometry.add_uvs(part, uvs, layer)
        placing: Json = {"texCoord": layer} if layer else {}
        if not layer and not is_added and origin in self._dequantisations:
            placing["extensions"] = {TRANSFORM: self._dequantisations[origin]}

        if layer and "normal" in paint.new_maps(part.material) and entry["attributes"].pop("TANGENT", None) is not None:
            self._remarks["tangents"].append(obj.name)
        colours = obj.data.color_attributes
        if "COLOR_0" in entry["attributes"] and meshes.corner_colours(obj.data, colours[0].name).min() < 0.98:
            self._remarks["colours"].append(obj.name)
        if _variants(entry) - {origin}:
            self._remarks["variants"].append(obj.name)

        if image.source != "TILED":
            entry["material"] = self._entry(part.material, origin, placing, PLAIN)
            return []
        numbers = tile_numbers(uvs)
        tiles = [tile.number for tile in image.tiles if (numbers == tile.number).any()]
        pieces = [entry, *(copy.deepcopy(entry) for _ in tiles[1:])]
        for tile, piece in zip(tiles, pieces, strict=False):
            self._geometry.set_triangles(piece, triangles[numbers == tile])
            piece["material"] = self._entry(part.material, origin, placing, tile)
        return pieces[1:]

    def _entry(self, material: Material, origin: int | None, placing: Json, tile: int) -> int:
        """The index of the painted material."""
        if (key := (material, repr(placing), tile)) not in self._entries:
            entry = copy.deepcopy(_PLAIN_MATERIAL if origin is None else self._originals[origin])
            self._textures.paint(entry, material, placing, tile)
            place = self._in_place.pop(material, None)
            if place is None or self._renaming:
                entry["name"] = f"{material.name}_{tile}" if tile else material.name
            if place is None:
                place = self._document.append("materials", entry)
            self._document.json["materials"][place], self._entries[key] = entry, place
        return self._entries[key]


def _uv_sets(primitive: Json) -> int:
    return sum(name.startswith("TEXCOORD_") for name in primitive["attributes"])


def _variants(primitive: Json) -> set[int]:
    mappings = primitive.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", [])
    return {mapping["material"] for mapping in mappings}


def _rename(document: Document, name: str) -> None:
    nodes = [node for node in document.json.get("nodes", []) if "mesh" in node]
    for entries in (nodes, document.json["meshes"]):
        for entry, new in zip(entries, naming.renamed(name, [entry.get("name", "") for entry in entries]), strict=True):
            entry["name"] = new
