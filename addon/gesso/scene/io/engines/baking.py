"""Baking the inputs that an engine could not compute: procedural ones, adjusted ones, and those on other UVs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Image, Material, NodeSocket, Object

from gesso.scene.geometry import meshes
from gesso.scene.geometry.uv_check import uv_areas_of
from gesso.scene.io.engines import layout
from gesso.scene.io.exporting import cycles_baking, paint
from gesso.scene.shading import materials, node_search, opacity, surface_shaders
from gesso.scene.shading.sockets import Socket
from gesso_backend.core.data import COLOUR, EMISSION
from gesso_backend.core.errors import listing

_KINDS = (COLOUR, EMISSION, "roughness", "metallic", "occlusion", "normal")
_SIZE = 1024  # where the material has no image to go by
_MOST_ENLARGED = 2048  # for an image that tiles. Engines pay for every texel, and Cycles takes seconds for these
_SLACK = 1e-3  # by which UVs may leave the unit square
_MOST_SHARED = 1.02  # the faces' area in UV space, against that without the faces that repeat another


@dataclass(frozen=True)
class _Input:
    material: Material
    kind: str
    output: NodeSocket  # that gives the value
    readers: list[NodeSocket]  # the inputs that are to read the baked image instead


def bake_computed_inputs() -> list[str]:
    """After `layout.put_colour_uvs_first`. Materials that share their paint share each baked image. Returns notes."""
    users, groups, square = layout.users(), defaultdict(list), _unit_square()
    for material, objects in users.items():
        for each in _computed(material):
            if _needs_only_first_uvs(each):  # which holds where they tile too
                groups[each.kind, material, True].append(each)
            elif _fits_one_image(each, objects):
                colour = materials.colour_node(material)
                groups[each.kind, colour.image if colour and paint.is_new(colour) else material, False].append(each)
    # All are baked before any is replaced, since one may feed another.
    baked = [
        (group, _baked(group, [square] if is_flat else [obj for each in group for obj in users[each.material]]))
        for (_, _, is_flat), group in groups.items()
    ]
    bpy.data.objects.remove(square)
    for group, image in baked:
        for each in group:
            _show(each, image)
    names = list(dict.fromkeys(each.material.name for group, _ in baked for each in group))
    return [f"What nodes compute in {listing(names)}, or read from other UVs, was baked to textures."] if names else []


def _computed(material: Material) -> Iterator[_Input]:
    if not surface_shaders.has_nodes(material):
        return
    for kind in _KINDS:
        inputs = materials.map_inputs(material, kind)
        if inputs and Socket(inputs[0]).is_fed and not _is_exportable(inputs[0], kind):
            yield _Input(material, kind, inputs[0].links[0].from_socket, inputs)
    # Only the mask is baked, so that the nodes after it still tell a cut-out from a blend.
    alpha = opacity.of(material)
    if alpha.mask and alpha.mask.texture and alpha.output and not alpha.output.groups:
        if not layout.lies_first(alpha.mask.texture):
            yield _Input(material, "alpha", alpha.output.socket, [link.to_socket for link in alpha.output.socket.links])
    elif (inputs := materials.map_inputs(material, "alpha")) and _is_procedural(inputs[0]):
        yield _Input(material, "alpha", inputs[0].links[0].from_socket, inputs)


def _is_exportable(socket: NodeSocket, kind: str) -> bool:
    """A constant, vertex colours, or one image on the first UV map, times a constant."""
    source, node = node_search.trace(socket), Socket(socket).origin().node
    if kind == "normal" and not (node.type == "NORMAL_MAP" and node.space == "TANGENT"):
        return False
    if kind == "normal" and node_search.trace(node.inputs["Strength"]) != node_search.SocketSource():
        return False
    return source.exact and not (source.texture and (source.groups or not layout.lies_first(source.texture)))


def _is_procedural(socket: NodeSocket) -> bool:
    return any(output.node.type.startswith("TEX_") for output in Socket(socket).upstream())


def _needs_only_first_uvs(each: _Input) -> bool:
    """Whether it is made of nothing but constants and the images that lie there."""
    for output in Socket(each.readers[0]).upstream():
        node = output.node
        if node.type == "TEX_IMAGE" and layout.lies_first(node):
            continue
        is_source = not node.inputs and node.type not in ("RGB", "VALUE")
        if is_source or node.type.startswith("TEX_") or node.type in ("BUMP", "AMBIENT_OCCLUSION", "BEVEL"):
            return False
        if getattr(node, "space", "TANGENT") != "TANGENT":
            return False
    return True


def _fits_one_image(each: _Input, objects: list[Object]) -> bool:
    """Faces that share texels can share a pattern, but not what belongs to one place: occlusion or vertex colours."""
    if not all(obj.data.uv_layers for obj in objects):
        return False
    triangles = np.concatenate([layout.first_uvs(obj, each.material).reshape(-1, 3, 2) for obj in objects])
    if triangles.min() < -_SLACK or triangles.max() > 1 + _SLACK:
        return False
    areas = uv_areas_of(triangles)
    _, distinct = np.unique(triangles.mean(1).round(4), axis=0, return_index=True)
    is_shared = areas.sum() > min(1, _MOST_SHARED * areas[distinct].sum())
    sources = {output.node.type for output in Socket(each.readers[0]).upstream()}
    is_local = each.kind == "occlusion" or not sources.isdisjoint(("VERTEX_COLOR", "ATTRIBUTE"))
    return bool(areas.any()) and not (is_shared and is_local)


def _unit_square() -> Object:
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    mesh = meshes.new_mesh("Square", np.pad(square, ((0, 0), (0, 1))), np.arange(4), np.array([4]))
    meshes.add_uv_map(mesh, "UVMap", square)
    mesh.materials.append(None)  # which stands for any
    return bpy.data.objects.new("Square", mesh)


def _baked(group: list[_Input], objects: list[Object]) -> Image:
    kind, material = group[0].kind, group[0].material
    size = _size(group, objects)
    twins = {each.material: each.material.copy() for each in group}
    values = [_same_output(each.output, twins[each.material]) for each in group]
    other, copies = materials.new_material("Bake"), []
    for obj in dict.fromkeys(objects):
        copies.append(copy := bpy.data.objects.new("Bake", obj.data.copy()))
        copy.matrix_world = obj.matrix_world
        for index, shown in enumerate(obj.data.materials):
            copy.data.materials[index] = twins.get(shown if obj.users_scene else material, other)
    if not other.users:
        bpy.data.materials.remove(other)
    is_data = kind not in (COLOUR, EMISSION)
    texels = cycles_baking.baked(copies, values, size, is_data, kind == "normal")
    return paint.derived(f"{material.name}_{kind}", texels, is_data)


def _size(group: list[_Input], objects: list[Object]) -> tuple[int, int]:
    """That of the materials' largest image, doubled while an image that tiles would lose most of its texels."""
    sizes = [node.image.size[:] for each in group for node in layout.textures(each.material)]
    width, height = max(filter(all, sizes), default=(_SIZE, _SIZE))
    wanted = [
        min(node.image.size) * layout.repeats(node, obj, each.material)
        for each in group
        for node in {output.node for output in Socket(each.readers[0]).upstream()} & {*layout.textures(each.material)}
        for obj in objects
    ]
    while 2 * max(width, height) <= min(max(wanted, default=0), _MOST_ENLARGED):
        width, height = 2 * width, 2 * height
    return width, height


def _same_output(output: NodeSocket, twin: Material) -> NodeSocket:
    return twin.node_tree.nodes[output.node.name].outputs[[*output.node.outputs].index(output)]


def _show(each: _Input, image: Image) -> None:
    tree = each.material.node_tree
    (texture := tree.nodes.new("ShaderNodeTexImage")).image = image
    output = texture.outputs["Color"]
    if each.kind == "normal":
        tree.links.new(output, (decoder := tree.nodes.new("ShaderNodeNormalMap")).inputs["Color"])
        output = decoder.outputs["Normal"]
    for socket in each.readers:
        tree.links.new(output, socket)
