"""Laying every material's textures out as engines read them: on the first UV map, with no transform and no tiles."""

from collections import defaultdict
from functools import cache

import bpy
import numpy as np
from bpy.types import Image, Material, Mesh, Node, Object
from mathutils import Matrix

from gesso.scene import images
from gesso.scene.geometry import meshes
from gesso.scene.geometry.uv_check import uv_areas_of
from gesso.scene.images import pixels
from gesso.scene.io.exporting import corners, paint, rebaking
from gesso.scene.shading import materials, node_search
from gesso_backend.core.data import Floats, Ints

_FIRST_TILE = 1001
_TILE = "gesso_tile"  # on a material that stands for one


def users() -> dict[Material, list[Object]]:
    """Of each material that the scene's faces show: one object for each mesh."""
    found = defaultdict(list)
    for obj in one_for_each_mesh():
        slots = materials.in_slots(obj)
        for material in dict.fromkeys(slots[index] for index in np.unique(corners.slots(obj))):
            found[material].append(obj)
    return {material: objects for material, objects in found.items() if material}


def one_for_each_mesh() -> list[Object]:
    return [*{obj.data: obj for obj in bpy.context.scene.objects if obj.type == "MESH"}.values()]


def textures(material: Material) -> list[Node]:
    """Those in its own tree that have an image, the colour's first."""
    nodes = [materials.colour_node(material), *material.node_tree.nodes] if material.node_tree else []
    own = (node for node in dict.fromkeys(nodes) if node and node.id_data == material.node_tree)
    return [node for node in own if node.type == "TEX_IMAGE" and node.image]


def lies_first(node: Node) -> bool:
    """After `put_colour_uvs_first`."""
    return not node.inputs["Vector"].is_linked and node.projection == "FLAT"


def first_uvs(obj: Object, material: Material) -> Floats:
    """Of the face corners that show it, (corners, 2)."""
    return meshes.uv_maps(obj.data)[None][np.isin(corners.slots(obj), _slots_of(obj, material))]


def repeats(node: Node, obj: Object, material: Material) -> float:
    """How often the texture fits along a side of the first map's square, on those faces. They must be triangles."""
    own = np.isin(corners.slots(obj), _slots_of(obj, material))
    layouts = _read_by(node, obj.data), meshes.uv_maps(obj.data)[None]
    read, first = (uv_areas_of(uvs[own].reshape(-1, 3, 2)).sum() for uvs in layouts)
    return float(np.sqrt(read / first)) if first else 0


def split_tiles() -> None:
    """A material with UDIM tiles becomes one for each tile, since only Unreal's virtual textures could read those."""
    tile_image = cache(_tile_image)
    for material, objects in users().items():
        if not (tiled := [node for node in textures(material) if node.image.source == "TILED"]):
            continue
        copies: dict[int, Material] = {}
        for obj in (obj for obj in objects if obj.data.uv_layers):
            mesh, slots = obj.data, meshes.face_slots(obj.data, len(obj.material_slots))
            own = np.isin(slots, _slots_of(obj, material))
            tiles = _FIRST_TILE + _cells(mesh, _read_by(tiled[0], mesh)).clip(0, (9, 99)) @ (1, 10)
            for tile in np.unique(tiles[own]).tolist():
                if tile not in copies:
                    copies[tile] = copy = material.copy()
                    copy.name, copy[_TILE] = f"{material.name}_{tile}", tile
                    for node in (copy.node_tree.nodes[each.name] for each in tiled):
                        node.image, node.extension = tile_image(node.image, tile), "REPEAT"
                slots[own & (tiles == tile)] = len(mesh.materials)
                mesh.materials.append(copies[tile])
            mesh.polygons.foreach_set("material_index", slots)


def drop_unused_slots() -> None:
    for obj in one_for_each_mesh():
        shown = materials.in_slots(obj)
        used, slots = np.unique(meshes.face_slots(obj.data, len(obj.material_slots)), return_inverse=True)
        if len(used) < len(shown):
            obj.data.materials.clear()
            for index in used:
                obj.data.materials.append(shown[index])
            obj.data.polygons.foreach_set("material_index", slots.astype(np.int32))


def put_colour_uvs_first() -> None:
    """Each face gets the coordinates at which its main texture is read. The textures that lie so then name no map."""
    by_material, defaults = users(), {}
    for material, objects in by_material.items():
        defaults[material] = next(filter(None, (meshes.render_uv_map(obj.data) for obj in objects)), "")
    rebaking.put_uvs_first({obj.data: _main_uvs(obj) for obj in one_for_each_mesh() if obj.data.uv_layers})
    for material, default in defaults.items():
        places = {
            node: (node_search.named_uv_map(node) or default, node_search.mapping(node)) for node in textures(material)
        }
        main = places.get(_main_texture(material), (default, Matrix()))
        if material.node_tree and default:
            _name_default_map(material, default, [node for node, place in places.items() if place == main])


def _slots_of(obj: Object, material: Material) -> list[int]:
    return [index for index, each in enumerate(materials.in_slots(obj)) if each == material]


def _main_texture(material: Material) -> Node | None:
    """The colour's, or else the first, of those that the shader reads by UVs."""
    shown = set(materials.feeding(materials.shader_inputs(material)))
    return next((node for node in textures(material) if node in shown and node_search.mapping(node)), None)


def _main_uvs(obj: Object) -> Floats:
    """(face corners, 2)."""
    uvs, slots = meshes.uv_maps(obj.data)[None].copy(), corners.slots(obj)
    for index, material in enumerate(materials.in_slots(obj)):
        if material and (node := _main_texture(material)):
            rows, columns = divmod(material.get(_TILE, _FIRST_TILE) - _FIRST_TILE, 10)
            uvs[slots == index] = _read_by(node, obj.data)[slots == index] - (columns, rows)
    return uvs


def _read_by(node: Node, mesh: Mesh) -> Floats:
    """The texture's coordinates, (face corners, 2)."""
    maps, matrix = meshes.uv_maps(mesh), np.array(node_search.mapping(node) or Matrix(), np.float32)
    return np.nan_to_num(maps.get(node_search.named_uv_map(node), maps[None])) @ matrix[:2, :2].T + matrix[:2, 3]


def _cells(mesh: Mesh, uvs: Floats) -> Ints:
    """The column and the row in which each face's middle lies."""
    sizes = meshes.face_sizes(mesh)
    return np.floor(np.add.reduceat(uvs, sizes.cumsum() - sizes) / sizes[:, None]).astype(int)


def _name_default_map(material: Material, name: str, lying_first: list[Node]) -> None:
    """Another map has become the default. Whatever read the former one now names it, unless it lies first."""
    tree = material.node_tree
    (former := tree.nodes.new("ShaderNodeUVMap")).uv_map = name
    for node in [node for node in tree.nodes if node != former]:
        if node in lying_first:
            for link in node.inputs["Vector"].links:
                tree.links.remove(link)
        elif node.type == "TEX_IMAGE" and not node.inputs["Vector"].is_linked:
            tree.links.new(former.outputs["UV"], node.inputs["Vector"])
        elif node.type == "TEX_COORD":
            for link in node.outputs["UV"].links:
                tree.links.new(former.outputs["UV"], link.to_socket)
        elif node.type == "NORMAL_MAP" and node_search.trace(node.inputs["Color"]).texture in lying_first:
            node.uv_map = ""
        elif node.type in ("UVMAP", "NORMAL_MAP"):
            node.uv_map = node.uv_map or name


def _tile_image(image: Image, tile: int) -> Image:
    """One that the image lacks is black."""
    file = pixels.tile_file(image, tile) if tile in pixels.tiles_of(image) else None
    if file:
        single = images.from_file(file)
    else:
        read = pixels.read_tiles(image).get(tile)  # which fails for a file that is missing
        single = paint.derived(image.name, pixels.as_floats(read.pixels) if read else np.zeros((1, 1, 4), "f"), False)
    single.colorspace_settings.name, single.alpha_mode = image.colorspace_settings.name, image.alpha_mode
    paint.rename(single, f"{image.name}_{tile}")
    if images.RECIPE in image:
        single[images.RECIPE] = image[images.RECIPE]
    return single
