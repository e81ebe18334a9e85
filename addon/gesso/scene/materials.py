"""Reading a material. Nodes are found by type, since their names change with Blender's language."""

from collections.abc import Iterator

import bpy
from bpy.types import Image, Material, Node, NodeSocket, Object

from gesso.scene import images, tracing
from gesso_backend.core.requests import COLOUR

GLTF_GROUP = "glTF Material Output"  # how such a group's name starts
_PAINTABLE_BY_COLOR = ("BSDF_DIFFUSE", "BSDF_TOON", "BSDF_GLASS", "SUBSURFACE_SCATTERING", "GROUP")


def new_material(name: str) -> Material:
    material = bpy.data.materials.new(name)
    use_nodes(material)
    return material


def in_slots(obj: Object) -> list[Material | None]:
    """An object with no slot shows one that is empty."""
    return [slot.material for slot in obj.material_slots] or [None]


def images_in(material: Material | None) -> list[Image]:
    """Those that it shows."""
    nodes = feeding([socket for shader in shaders(material) for socket in shader.inputs])
    return [node.image for node in nodes if node.type == "TEX_IMAGE" and node.image]


def map_inputs(material: Material, name: str) -> list[NodeSocket]:
    """Where one of a result's maps belongs."""
    if name == COLOUR:
        return colour_inputs(material)
    nodes = [socket.node for socket in colour_inputs(material)]
    if name == "occlusion":  # which no shader takes. Blender's glTF exporter looks for it on this group
        groups = [node for node in material.node_tree.nodes if node.type == "GROUP" and node.node_tree]
        nodes = [node for node in groups if node.node_tree.name.startswith(GLTF_GROUP)]
    return [node.inputs[name.title()] for node in nodes if name.title() in node.inputs]


def colour_node(material: Material | None) -> Node | None:
    """The image texture that gives the base colour."""
    return next(filter(None, (tracing.trace(socket).texture for socket in colour_inputs(material))), None)


def colour_source(material: Material | None) -> tuple[Image | None, str | None]:
    """That texture's image, and the UV map that it names."""
    return (texture.image, named_uv_map(texture)) if (texture := colour_node(material)) else (None, None)


def alpha_on_other_uvs(material: Material) -> NodeSocket | None:
    """The output of the texture that gives a painted material's alpha, if it is not laid out as the paint is."""
    feeders = feeding([shader.inputs["Alpha"] for shader in shaders(material) if shader.type == "BSDF_PRINCIPLED"])
    image, uv_map = colour_source(material)
    texture = next((node for node in feeders if node.type == "TEX_IMAGE"), None)
    if not (texture and image and images.RECIPE in image):
        return None
    moved = any(node.type == "MAPPING" for node in upstream(texture.inputs["Vector"]))
    if not moved and named_uv_map(texture) == uv_map:
        return None
    links = (link for output in texture.outputs for link in output.links)
    return next(link.from_socket for link in links if link.to_node in feeders or link.to_socket.name == "Alpha")


def would_lose_its_shader(material: Material) -> bool:
    """Whether it has a shader with no colour to paint, which must then be set aside."""
    return bool(shaders(material)) and not colour_inputs(material)


def has_nodes(material: Material) -> bool:
    return bpy.app.version >= (5, 0) or material.use_nodes


def use_nodes(material: Material, on: bool = True) -> None:
    if bpy.app.version < (5, 0):  # from then on, every material does
        material.use_nodes = on


def output_nodes(material: Material) -> list[Node]:
    return [node for node in dict.fromkeys(map(material.node_tree.get_output_node, ("EEVEE", "CYCLES"))) if node]


def shaders(material: Material | None) -> list[Node]:
    outputs = output_nodes(material) if material and material.node_tree else []
    nodes = dict.fromkeys(node for output in outputs for node in upstream(output.inputs["Surface"]))
    return [node for node in nodes if any(output.type == "SHADER" for output in node.outputs)]


def colour_inputs(material: Material | None) -> list[NodeSocket]:
    """Every Base Color on the way to the output, of a group too; failing that, the Color of whatever reflects light."""
    inputs = [socket for shader in shaders(material) for socket in shader.inputs if socket.type == "RGBA"]
    plain = [socket for socket in inputs if socket.name == "Color" and socket.node.type in _PAINTABLE_BY_COLOR]
    return [socket for socket in inputs if socket.name == "Base Color"] or plain


def feeding(inputs: list[NodeSocket]) -> list[Node]:
    return [node for socket in inputs for node in upstream(socket)]


def named_uv_map(texture: Node) -> str | None:
    names = (node.uv_map for node in upstream(texture.inputs["Vector"]) if node.type == "UVMAP" and node.uv_map)
    return next(names, None)


def upstream(socket: NodeSocket) -> Iterator[Node]:
    """Every node that feeds the socket, the nearest first."""
    nodes = [link.from_node for link in socket.links]
    for node in nodes:  # which grows
        yield node
        feeders = dict.fromkeys(link.from_node for each in node.inputs for link in each.links)
        nodes.extend(feeder for feeder in feeders if feeder not in nodes)
