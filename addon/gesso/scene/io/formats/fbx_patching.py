"""A painted FBX file as its input with other textures."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np
from bpy.types import Image, Material, Node, Object

from gesso.scene.geometry import meshes
from gesso.scene.images import PLAIN, pixels
from gesso.scene.io.exporting import corners, naming, paint, rebaking
from gesso.scene.io.formats import fbx
from gesso.scene.io.formats.common import ORIGIN, Target, by_origin
from gesso.scene.io.formats.fbx_tree import Element, Tree
from gesso.scene.shading import materials, node_search
from gesso_backend.core.errors import listing

# For each input of the shader, the properties whose textures Blender's importer gives it. Its exporter uses the first.
_PROPERTIES = {
    "Base Color": (b"DiffuseColor", b"3dsMax|maps|texmap_diffuse"),
    "Specular IOR Level": (b"SpecularFactor", b"SpecularColor"),
    "Metallic": (b"ReflectionFactor", b"ReflectionColor", b"3dsMax|maps|texmap_reflection"),
    "Alpha": (b"TransparencyFactor", b"TransparentColor"),
    "Roughness": (b"ShininessExponent",),
    "Normal": (b"NormalMap", b"Bump", b"3dsMax|maps|texmap_bump"),
    "Emission Color": (b"EmissiveColor",),
    "Emission Strength": (b"EmissiveFactor",),
}
_TANGENTS = (b"LayerElementTangent", b"LayerElementBinormal")
_NOTES = {
    "tangents": "The tangents of {} were for its old UVs, so readers will compute their own.",
    "unknown": "Blender does not read some textures of {}, so they stay on the old UV map, which is now the last.",
    "occlusion": "FBX has no place for the occlusion of {}. Use --textures to get it as a file.",
    "udim": "FBX cannot name the UDIM tiles of {}. Use --textures to get them as files.",
    "missing": "The input refers to {}, which is missing.",
}


def patch(source: Path, objects: Sequence[Object], target: Target) -> list[str]:
    """Returns notes."""
    notes = rebaking.move_all_onto_paint()
    rebaking.merge_alpha_into_paint(separate_maps_too=False)
    patched = _FbxPatch(tree := Tree(source), target)
    patched.paint(by_origin(objects))
    patched.embed_pictures(source.parent)
    if target.name:
        models = tree.of_class(b"Model", b"Mesh")
        for model, name in zip(models, naming.renamed(target.name, [each.name for each in models]), strict=True):
            model.name = name
    tree.write(target.file)
    return notes + [_NOTES[key].format(listing(names)) for key, names in patched.remarks.items()]


class _FbxPatch:
    def __init__(self, tree: Tree, target: Target) -> None:
        self._tree, self._target = tree, target
        self._models = defaultdict(list)  # of each geometry
        for _, geometry, model in tree.links(b"Geometry", b"Model"):
            self._models[geometry].append(model)
        self._textures = defaultdict(list)  # each material's connections from them
        for tag in (b"Texture", b"LayeredTexture"):
            for connection, _, material in tree.links(tag, b"Material"):
                self._textures[material].append(connection)
        self._videos: dict[Image, Element] = {}
        self._displaced: set[Element] = set()  # connections
        self.remarks: dict[str, list[str]] = defaultdict(list)

    def paint(self, objects: dict[str, Object]) -> None:
        tree, shown = self._tree, dict[tuple[Element, Element | None], Material]()
        originals = tree.of_class(b"Material")
        for index, geometry in enumerate(tree.of_class(b"Geometry", b"Mesh")):
            if (obj := objects.get(str(index))) and paint.painted_in(obj):
                self._put_painted_uvs_first(geometry, obj)
                for material in paint.painted_in(obj):
                    origin = originals[int(material[ORIGIN])] if ORIGIN in material else None
                    shown |= {(model, origin): material for model in self._models[geometry]}

        links = list(tree.links(b"Material", b"Model"))
        in_place = paint.changed_in_place((origin, shown.get((model, origin))) for _, origin, model in links)
        origins = {material: origin for (_, origin), material in shown.items()}
        entries = {each: in_place.get(each) or self._new_material(each, origin) for each, origin in origins.items()}
        for material, entry in entries.items():
            self._paint(entry, material)
        for connection, origin, model in links:
            if material := shown.get((model, origin)):
                connection.values[1] = entries[material].uid
        for model, material in [(model, material) for (model, origin), material in shown.items() if not origin]:
            tree.connect(entries[material], model)
        self._drop_displaced()

    def embed_pictures(self, folder: Path) -> None:
        """So that the file is whole wherever it lies."""
        tree = self._tree
        videos = {texture: video for _, video, texture in tree.links(b"Video", b"Texture")}
        embedded = {_path(video) for video in tree.of_class(b"Video") if video.value(b"Content")}
        found = {Path(image.filepath_raw).name: image for image in bpy.data.images if image.filepath_raw}
        paths: dict[PureWindowsPath, str] = {}
        for texture in tree.of_class(b"Texture"):
            path = _path(video := videos.get(texture, texture))
            if not path.name or path in embedded or path in paths:
                continue
            beside, image = folder / path.as_posix(), found.get(path.name)  # the importer also searches subfolders
            if not (file := beside.read_bytes() if beside.is_file() else image and pixels.tile_file(image, PLAIN)):
                self.remarks["missing"].append(path.name)
                continue
            if video is texture:
                tree.connect(video := self._new_video(path.name), texture)
            video.put(b"Content", "R", file)
            is_taken = any(other.name == path.name for other in paths)
            paths[path] = f"{self._target.file.stem}.fbm/{f'{len(paths)}_' if is_taken else ''}{path.name}"
            fbx.set_path(video, paths[path])
        for each in (*tree.of_class(b"Texture"), *tree.of_class(b"Video")):
            if new := paths.get(_path(each)):
                fbx.set_path(each, new)

    def _new_material(self, material: Material, origin: Element | None) -> Element:
        entry = self._tree.add_object(b"Material", material.name)
        if origin:
            entry.children = copy.deepcopy(origin.children)
            for connection in self._textures[origin]:
                self._tree.connections.append(own := copy.deepcopy(connection))
                own.values[2] = entry.uid
                self._textures[entry].append(own)
        else:
            entry.add(b"Version", "I", 102)
            entry.add(b"ShadingModel", "S", b"Phong")
            entry.add(b"MultiLayer", "I", 0)
        return entry

    def _paint(self, entry: Element, material: Material) -> None:
        shader, colour = materials.colour_inputs(material)[0].node, materials.colour_node(material)
        own = {each: each.values[3] for each in self._textures[entry] if len(each.values) > 3}
        for name, properties in _PROPERTIES.items():
            node = node_search.trace(shader.inputs[name]).texture
            earlier = [each for each in own if own[each] in properties]
            if paint.is_new(node) and (earlier or name != "Alpha"):  # the colour's own alpha needs no texture
                self._displaced.update(earlier)
                self._tree.connect(self._new_texture(node), entry, own[earlier[0]] if earlier else properties[0])
            elif not node:  # it could not be baked. A layered texture never had a node, and stays
                self._displaced.update(each for each in earlier if self._tree.objects[each.values[1]].tag == b"Texture")
        assert colour
        if not paint.is_repaint(colour):  # some readers multiply the texture by these
            entry.put_property(b"DiffuseColor", b"Color", "DDD", 1.0, 1.0, 1.0, flags=b"A")
            entry.put_property(b"DiffuseFactor", b"Number", "D", 1.0, flags=b"A")
        if self._target.name:
            entry.name = material.name
        known = {each for properties in _PROPERTIES.values() for each in properties}
        if node_search.named_uv_map(colour) and not known.issuperset(own.values()):
            self.remarks["unknown"].append(material.name)
        if "occlusion" in paint.new_maps(material):
            self.remarks["occlusion"].append(material.name)
        if colour.image.source == "TILED":
            self.remarks["udim"].append(material.name)

    def _new_texture(self, node: Node) -> Element:
        if (image := node.image) not in self._videos:
            self._videos[image] = self._new_video(Path(image.filepath_raw).name.replace(".<UDIM>", ""))
            self._videos[image].add(b"Content", "R", paint.stored_file(image))
        video, texture = self._videos[image], self._tree.add_object(b"Texture", image.name)
        texture.add(b"Type", "S", b"TextureVideoClip")
        texture.add(b"Version", "I", 202)
        texture.add(b"TextureName", "S", texture.values[1])
        texture.put_property(b"UseMaterial", b"bool", "I", 1)
        for name in (b"WrapModeU", b"WrapModeV"):
            texture.put_property(name, b"enum", "I", int(node.extension != "REPEAT" and image.source != "TILED"))
        for mapping in [each for each in materials.upstream(node.inputs["Vector"]) if each.type == "MAPPING"]:
            # As the importer made it of the texture that this one replaces.
            location, rotation, scale = (mapping.inputs[key].default_value for key in ("Location", "Rotation", "Scale"))
            texture.put_property(b"Translation", b"Vector", "DDD", *location, flags=b"A")
            texture.put_property(b"Rotation", b"Vector", "DDD", *(-each for each in rotation), flags=b"A")
            texture.put_property(b"Scaling", b"Vector", "DDD", *(1 / each for each in scale), flags=b"A")
        texture.add(b"Media", "S", video.values[1])
        fbx.set_path(texture, _path(video).as_posix())
        self._tree.connect(video, texture)
        return texture

    def _new_video(self, name: str) -> Element:
        video = self._tree.add_object(b"Video", name, b"Clip")
        video.add(b"Type", "S", b"Clip")
        video.add(b"UseMipMap", "I", 0)
        fbx.set_path(video, f"{self._target.file.stem}.fbm/{name}")
        return video

    def _drop_displaced(self) -> None:
        """With their videos, unless one holds the picture for another that has the same path."""
        tree = self._tree
        tree.connections[:] = [each for each in tree.connections if each not in self._displaced]
        unused = {each.values[1] for each in self._displaced} - {each.values[1] for each in tree.connections}
        videos = {video for _, video, texture in tree.links(b"Video", b"Texture") if texture.uid in unused}
        tree.remove({tree.objects[uid] for uid in unused})
        needed = {_path(video) for _, video, _ in tree.links(b"Video", b"Texture")}
        tree.remove({video for video in videos if _path(video) not in needed})

    def _put_painted_uvs_first(self, geometry: Element, obj: Object) -> None:
        """Readers take the first map. The one that was first goes last, so that a lightmap's stays second."""
        layer = geometry.child(b"Layer")
        layer.types, layer.values = "I", [0]
        if not geometry.all(b"LayerElementMaterial"):
            assignment = _add_layer_element(geometry, b"LayerElementMaterial", "", b"AllSame")
            assignment.add(b"Materials", "i", np.zeros(1, np.int32))
        uvs, sets = rebaking.painted_uvs(obj), geometry.all(b"LayerElementUV")
        if sets and np.array_equal(uvs, meshes.uv_maps(obj.data)[obj.data.uv_layers[0].name]):
            return
        vertices = np.array(geometry.value(b"PolygonVertexIndex"))
        sizes = np.diff(np.flatnonzero(vertices < 0), prepend=-1)  # a face's last is stored as its complement
        matches = corners.matched(obj.data, np.where(vertices < 0, ~vertices, vertices), sizes)
        distinct, indices = np.unique(uvs[matches], axis=0, return_inverse=True)
        added = _add_layer_element(geometry, b"LayerElementUV", obj.data.uv_layers[-1].name, b"ByPolygonVertex")
        added.add(b"UV", "d", distinct.astype(np.float64).ravel())
        added.add(b"UVIndex", "i", indices.astype(np.int32).ravel())
        if sets:
            added.children, sets[0].children = sets[0].children, added.children
        if any(geometry.all(tag) for tag in _TANGENTS):
            self.remarks["tangents"].append(obj.name)
            geometry.children = [each for each in geometry.children if each.tag not in _TANGENTS]
            for layer in geometry.all(b"Layer"):
                layer.children = [each for each in layer.children if each.value(b"Type") not in _TANGENTS]


def _add_layer_element(geometry: Element, tag: bytes, name: str, mapping: bytes) -> Element:
    """As the last of its kind, which goes into the layer of the same number."""
    number, layers = len(geometry.all(tag)), geometry.all(b"Layer")
    geometry.children.insert(geometry.children.index(layers[0]), added := Element(tag, "I", [number]))
    added.add(b"Version", "I", 101)
    added.add(b"Name", "S", name.encode())
    added.add(b"MappingInformationType", "S", mapping)
    added.add(b"ReferenceInformationType", "S", b"IndexToDirect")
    layer = layers[number] if number < len(layers) else geometry.add(b"Layer", "I", number)
    layer.put(b"Version", "I", 100)
    listed = layer.add(b"LayerElement")
    listed.add(b"Type", "S", tag)
    listed.add(b"TypedIndex", "I", number)
    return added


def _path(holder: Element) -> PureWindowsPath:
    path = holder.value(b"RelativeFilename") or holder.value(b"FileName") or holder.value(b"Filename", b"")
    return PureWindowsPath(path.decode(errors="replace"))
