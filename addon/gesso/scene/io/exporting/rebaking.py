"""Moving the artist's other maps onto the UVs of the paint, for formats that cannot keep the two apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Image, Material, Mesh, Node, NodeSocket, NodeTree, Object
from mathutils import Matrix

from gesso.scene import images
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.images import pixels
from gesso.scene.io.exporting import corners, cycles_baking, paint
from gesso.scene.shading import materials, node_search, opacity
from gesso_backend.core.data import Floats
from gesso_backend.core.errors import listing


@dataclass(frozen=True)
class _Texture:
    material: Material
    node: Node
    users: Sequence[Object] = field(compare=False)  # one for each mesh that has the material

    @property
    def colour(self) -> Node:
        """The node that shows the paint."""
        return materials.colour_node(self.material)

    @property
    def shares_uv_map(self) -> bool:
        default = next(filter(None, (meshes.render_uv_map(obj.data) for obj in self.users)), None)
        return (node_search.named_uv_map(self.node) or default) == (node_search.named_uv_map(self.colour) or default)

    @property
    def lies_as_paint(self) -> bool:
        return self.shares_uv_map and node_search.mapping(self.node) == node_search.mapping(self.colour)

    @property
    def is_normal_map(self) -> bool:
        return any(link.to_node.type == "NORMAL_MAP" for link in self.node.outputs["Color"].links)


def move_all_onto_paint() -> list[str]:
    """For a format with one UV map. Returns notes."""
    textures = [
        _Texture(material, node, users)
        for material, users in _users().items()
        for node in dict.fromkeys(materials.feeding(materials.shader_inputs(material)))
        if node.type == "TEX_IMAGE"
    ]
    moved, notes = _move(texture for texture in textures if not texture.shares_uv_map), []
    if moved:
        names = listing([texture.material.name for texture in moved])
        notes.append(f"Readers use one UV map, so the other maps of {names} were baked to fit the paint's.")
    if stranded := [texture for texture in textures if texture.node.image and not texture.shares_uv_map]:
        names = listing([texture.node.image.name for texture in stranded])
        notes.append(f"These images are missing or cannot be baked to fit the paint's UVs, and were left out: {names}.")
        for texture in stranded:
            texture.material.node_tree.nodes.remove(texture.node)
    return notes


def merge_alpha_into_paint(separate_maps_too: bool) -> None:
    """For a format whose colour and alpha are one texture. FBX and OBJ can also have a separate map of opacity."""
    components = {}
    for material, users in _users().items():
        mask = opacity.of(material).mask
        is_other_image = mask and mask.texture and not mask.groups and mask.texture != materials.colour_node(material)
        if mask and is_other_image and (separate_maps_too or mask.component == 3):
            components[_Texture(material, mask.texture, users)] = mask.component or 0
    _move(texture for texture in components if not texture.lies_as_paint)

    merged: dict[tuple[Image, Image, int], Image] = {}
    for texture, component in components.items():
        colour = texture.colour
        if not (pixels.is_plain(texture.node.image) and pixels.is_plain(colour.image) and texture.lies_as_paint):
            continue
        if (key := (colour.image, texture.node.image, component)) not in merged:
            size = np.maximum(colour.image.size, texture.node.image.size).tolist()
            texels = paint.values(colour.image, size)
            texels[..., 3] = paint.values(texture.node.image, size)[..., component]
            merged[key] = paint.derived(f"{colour.image.name}_alpha", texels, is_data=False)
            merged[key][images.RECIPE] = colour.image.get(images.RECIPE, "")
        colour.image = merged[key]
        for link in texture.node.outputs["Alpha" if component == 3 else "Color"].links:
            texture.material.node_tree.links.new(colour.outputs["Alpha"], link.to_socket)


def painted_uvs(obj: Object) -> Floats:
    """(face corners, 2): each on the map that its material's colour reads."""
    maps, slots = meshes.uv_maps(obj.data), corners.slots(obj)
    uvs = maps[None].copy()
    for index, material in enumerate(materials.in_slots(obj)):
        if (name := materials.colour_source(material)[1]) in maps:
            uvs[slots == index] = maps[name][slots == index]
    return uvs


def put_painted_uvs_first() -> None:
    """Readers of OBJ and FBX take the first map."""
    put_uvs_first({obj.data: painted_uvs(obj) for obj in bpy.data.objects if obj.type == "MESH" and obj.data.uv_layers})


def put_uvs_first(layouts: Mapping[Mesh, Floats]) -> None:
    """The map that was first goes last, so a lightmap's stays second."""
    for mesh, wanted in layouts.items():
        maps = {name: uvs for name, uvs in meshes.uv_maps(mesh).items() if name}
        first = next((name for name in maps if np.array_equal(maps[name], wanted)), meshes.unused_map_name([mesh]))
        former, *others = maps
        while mesh.uv_layers:
            mesh.uv_layers.remove(mesh.uv_layers[0])
        for name in list(dict.fromkeys([first, *others, former]))[: meshes.MAX_UV_MAPS]:
            meshes.add_uv_map(mesh, name, wanted if name == first else maps[name])


def _users() -> dict[Material, list[Object]]:
    """Of each painted material whose paint is not inside a group."""
    found: dict[Material, dict[Mesh, Object]] = defaultdict(dict)
    for obj in (obj for obj in bpy.data.objects if obj.type == "MESH"):
        for material in paint.painted_in(obj):
            found[material][obj.data] = obj
    ungrouped = (material for material in found if not materials.colour_picture(material).groups)
    return {material: [*found[material].values()] for material in ungrouped}


def _move(textures: Iterable[_Texture]) -> list[_Texture]:
    """Returns those that could be moved. Materials that share their paint share each baked image too."""
    groups, counts = defaultdict(list), Counter[object]()
    for texture in textures:
        node, colour = texture.node, texture.colour
        if (
            node.image
            and pixels.is_readable(node.image)
            and node_search.mapping(node)
            and pixels.is_plain(colour.image)
        ):
            kind = colour.image, texture.is_normal_map, node.image.colorspace_settings.is_data
            groups[kind, counts[kind, texture.material]].append(texture)
            counts[kind, texture.material] += 1
    for ((like, is_normal_map, is_data), _), group in groups.items():
        texels = _baked(group, like.size, "Normal" if is_normal_map else "Color", is_data)
        if any(texture.node.outputs["Alpha"].links for texture in group):
            texels[..., 3] = _baked(group, like.size, "Alpha", is_data=True)[..., 0]
        name = f"{group[0].material.name}_{group[0].node.image.name.partition('.')[0]}"
        image = paint.derived(name, texels, is_data or is_normal_map)
        for texture in group:
            _show_as_paint(texture, image)
    return [texture for group in groups.values() for texture in group]


def _show_as_paint(texture: _Texture, image: Image) -> None:
    node, colour, links = texture.node, texture.colour, texture.material.node_tree.links
    node.image, node.extension = image, colour.extension
    for link in node.inputs["Vector"].links:
        links.remove(link)
    for link in colour.inputs["Vector"].links:
        links.new(link.from_socket, node.inputs["Vector"])
    for link in node.outputs["Color"].links:
        if link.to_node.type == "NORMAL_MAP":
            link.to_node.uv_map = node_search.named_uv_map(colour) or ""


def _baked(textures: Sequence[_Texture], size: Sequence[int], output: str, is_data: bool) -> Floats:
    """(height, width, 4), as bytes would store it: the textures on the paint's UVs, by Cycles.

    A normal map turns with its UVs, so that is baked as a normal and not as a colour.
    """
    obj, values = bpy.data.objects.new("Bake", _faces_of(textures)), []
    for texture in textures:
        obj.data.materials.append(material := materials.new_material("Bake"))
        values.append(_copied_output(texture.node, output, material.node_tree))
    return cycles_baking.baked([obj], values, size, is_data, output == "Normal")


def _faces_of(textures: Sequence[_Texture]) -> Mesh:
    """All the faces that show them, with a slot for each texture and three UV maps.

    Those are the paint's, the texture's own, and the texture's own after its Mapping node.
    """
    parts = []
    for slot, texture in enumerate(textures):
        uv_map, mapping = node_search.named_uv_map(texture.node), node_search.mapping(texture.node)
        for obj in texture.users:
            surface = evaluation.read_evaluated(obj, place=Matrix())
            own = [index for index, material in enumerate(materials.in_slots(obj)) if material == texture.material]
            which = np.isin(surface.slots, own)
            if (painted := surface.uvs(materials.colour_source(texture.material)[1], which)) is None:
                continue
            source, mapped = (surface.mapped_uvs(uv_map, which, matrix) for matrix in (Matrix(), mapping))
            points, normals = surface.positions[surface.vertices[which]], surface.normals[surface.corners[which]]
            parts.append((points, normals, np.full(len(points), slot, np.int32), painted, source, mapped))
    points, normals, slots, *maps = map(np.concatenate, zip(*parts, strict=True))
    mesh = meshes.new_triangle_mesh("Bake", points.reshape(-1, 3), np.arange(3 * len(points)).reshape(-1, 3))
    mesh.polygons.foreach_set("material_index", slots)
    for name, uvs in zip(("Paint", "Source", "Mapped"), maps, strict=True):
        meshes.add_uv_map(mesh, name, uvs)
    mesh.shade_smooth()
    mesh.normals_split_custom_set(normals.reshape(-1, 3))
    return mesh


def _copied_output(node: Node, output: str, tree: NodeTree) -> NodeSocket:
    """Of the image node, made again in that tree on the maps of `_faces_of`."""
    uvs, texture, decoder = map(tree.nodes.new, ("ShaderNodeUVMap", "ShaderNodeTexImage", "ShaderNodeNormalMap"))
    uvs.uv_map, decoder.uv_map = "Mapped", "Source"
    texture.image, texture.interpolation, texture.extension = node.image, node.interpolation, node.extension
    texture.image.alpha_mode = "CHANNEL_PACKED"  # or its colour would darken where it is clear
    tree.links.new(uvs.outputs["UV"], texture.inputs["Vector"])
    if output != "Normal":
        return texture.outputs[output]
    texture.image.colorspace_settings.is_data = True
    tree.links.new(texture.outputs["Color"], decoder.inputs["Color"])
    return decoder.outputs["Normal"]
