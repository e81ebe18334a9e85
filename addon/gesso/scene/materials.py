"""Connecting a texture to a material. Nodes are found by type, since their names change with Blender's language."""

from collections.abc import Iterator

import bpy
from bpy.types import Image, Material, Node, NodeSocket

from gesso.scene import images

_PAINTABLE_BY_COLOR = ("BSDF_DIFFUSE", "BSDF_TOON", "BSDF_GLASS", "SUBSURFACE_SCATTERING", "GROUP")


def new_material(name: str) -> Material:
    material = bpy.data.materials.new(name)
    _use_nodes(material)
    return material


def colour_node(material: Material | None) -> Node | None:
    """The image texture that gives the base colour."""
    return next((node for node in _feeding(_colour_inputs(material)) if node.type == "TEX_IMAGE"), None)


def colour_source(material: Material | None) -> tuple[Image | None, str | None]:
    """That texture's image, and the UV map that it names."""
    return (texture.image, _named_uv_map(texture)) if (texture := colour_node(material)) else (None, None)


def alpha_on_other_uvs(material: Material) -> NodeSocket | None:
    """The output of the texture that gives a painted material's alpha, if it is not laid out as the paint is."""
    feeders = _feeding([shader.inputs["Alpha"] for shader in _shaders(material) if shader.type == "BSDF_PRINCIPLED"])
    image, uv_map = colour_source(material)
    texture = next((node for node in feeders if node.type == "TEX_IMAGE"), None)
    if not (texture and image and images.RECIPE in image):
        return None
    moved = any(node.type == "MAPPING" for node in _upstream(texture.inputs["Vector"]))
    if not moved and _named_uv_map(texture) == uv_map:
        return None
    links = (link for output in texture.outputs for link in output.links)
    return next(link.from_socket for link in links if link.to_node in feeders or link.to_socket.name == "Alpha")


def would_lose_its_shader(material: Material) -> bool:
    """Whether it has a shader with no colour to paint, which `connect` must then set aside."""
    return bool(_shaders(material)) and not _colour_inputs(material)


def connect(material: Material, image: Image, uv_map: str | None, repeats: bool) -> None:
    """Make the image the base colour. The artist's nodes stay, and so do their links to every other input."""
    _use_nodes(material)
    tree = material.node_tree
    colours = _colour_inputs(material) or [_new_principled_shader(material).inputs["Base Color"]]
    for colour in colours:
        _remove_earlier_result(material, colour)

    top = max(node.location.y for node in tree.nodes) + 320
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.label, texture.location = image, "Gesso", (colours[0].node.location.x - 320, top)
    # Repeating would bleed the opposite edge into islands that touch the border.
    texture.extension = "REPEAT" if repeats else "EXTEND"
    if uv_map:
        coordinates = tree.nodes.new("ShaderNodeUVMap")
        coordinates.uv_map, coordinates.location = uv_map, (texture.location.x - 200, top)
        tree.links.new(coordinates.outputs["UV"], texture.inputs["Vector"])
    for colour in colours:
        tree.links.new(texture.outputs["Color"], colour)
    tree.nodes.active = texture  # the one that Solid view and Texture Paint show


def _remove_earlier_result(material: Material, colour: NodeSocket) -> None:
    """Generating again replaces Gesso's last texture, unless the artist has since worked on it or with it."""
    for texture in [link.from_node for link in colour.links if link.from_node.type == "TEX_IMAGE"]:
        image = texture.image
        if image and images.is_untouched_result(image) and _link_count(texture) == 1:
            feeders = [link.from_node for link in texture.inputs["Vector"].links]
            for node in [texture, *(node for node in feeders if node.type == "UVMAP" and _link_count(node) == 1)]:
                material.node_tree.nodes.remove(node)
            if not image.users:
                bpy.data.images.remove(image)


def _link_count(node: Node) -> int:
    return sum(len(output.links) for output in node.outputs)


def _use_nodes(material: Material) -> None:
    if bpy.app.version < (5, 0):  # from then on, every material does
        material.use_nodes = True


def _outputs(material: Material) -> list[Node]:
    return [node for node in dict.fromkeys(map(material.node_tree.get_output_node, ("EEVEE", "CYCLES"))) if node]


def _shaders(material: Material | None) -> list[Node]:
    outputs = _outputs(material) if material and material.node_tree else []
    nodes = dict.fromkeys(node for output in outputs for node in _upstream(output.inputs["Surface"]))
    return [node for node in nodes if any(output.type == "SHADER" for output in node.outputs)]


def _colour_inputs(material: Material | None) -> list[NodeSocket]:
    """Every Base Color on the way to the output, of a group too; failing that, the Color of whatever reflects light."""
    inputs = [socket for shader in _shaders(material) for socket in shader.inputs if socket.type == "RGBA"]
    plain = [socket for socket in inputs if socket.name == "Color" and socket.node.type in _PAINTABLE_BY_COLOR]
    return [socket for socket in inputs if socket.name == "Base Color"] or plain


def _feeding(inputs: list[NodeSocket]) -> list[Node]:
    return [node for socket in inputs for node in _upstream(socket)]


def _named_uv_map(texture: Node) -> str | None:
    names = (node.uv_map for node in _upstream(texture.inputs["Vector"]) if node.type == "UVMAP" and node.uv_map)
    return next(names, None)


def _new_principled_shader(material: Material) -> Node:
    tree = material.node_tree
    outputs = _outputs(material) or [tree.nodes.new("ShaderNodeOutputMaterial")]
    top = max(node.location.y for node in tree.nodes) + 420
    shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
    shader.location = outputs[0].location.x - 300, top
    for output in outputs:
        tree.links.new(shader.outputs["BSDF"], output.inputs["Surface"])
    return shader


def _upstream(socket: NodeSocket) -> Iterator[Node]:
    """Every node that feeds the socket, the nearest first."""
    nodes = [link.from_node for link in socket.links]
    for node in nodes:  # which grows
        yield node
        feeders = dict.fromkeys(link.from_node for each in node.inputs for link in each.links)
        nodes.extend(feeder for feeder in feeders if feeder not in nodes)
