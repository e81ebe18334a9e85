"""Connecting a texture to a material. Nodes are found by type, since their names change with Blender's language."""

from collections.abc import Iterator

import bpy
from bpy.types import Image, Material, Node, NodeSocket

from gesso.scene import images


def new_material(name: str) -> Material:
    material = bpy.data.materials.new(name)
    _use_nodes(material)
    return material


def colour_node(material: Material | None) -> Node | None:
    """The image texture that gives the base colour."""
    return next((node for node in _feeding(material, "Base Color") if node.type == "TEX_IMAGE"), None)


def colour_source(material: Material | None) -> tuple[Image | None, str | None]:
    """That texture's image, and the UV map that it names."""
    return (texture.image, _named_uv_map(texture)) if (texture := colour_node(material)) else (None, None)


def alpha_on_other_uvs(material: Material) -> NodeSocket | None:
    """The output of the texture that gives a painted material's alpha, if it is not laid out as the paint is."""
    feeders, (image, uv_map) = _feeding(material, "Alpha"), colour_source(material)
    texture = next((node for node in feeders if node.type == "TEX_IMAGE"), None)
    if not (texture and image and images.RECIPE in image):
        return None
    moved = any(node.type == "MAPPING" for node in _upstream(texture.inputs["Vector"]))
    if not moved and _named_uv_map(texture) == uv_map:
        return None
    links = (link for output in texture.outputs for link in output.links)
    return next(link.from_socket for link in links if link.to_node in feeders or link.to_socket.name == "Alpha")


def connect(material: Material, image: Image, uv_map: str | None, repeats: bool) -> None:
    """Make the image the base colour. The artist's nodes stay, and so do their links to every other input."""
    _use_nodes(material)
    tree = material.node_tree
    shaders = _principled_shaders(material) or [_new_principled_shader(material)]
    for shader in shaders:
        _remove_earlier_result(material, shader.inputs["Base Color"])

    top = max(node.location.y for node in tree.nodes) + 320
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.label, texture.location = image, "Gesso", (shaders[0].location.x - 320, top)
    # Repeating would bleed the opposite edge into islands that touch the border.
    texture.extension = "REPEAT" if repeats else "EXTEND"
    if uv_map:
        coordinates = tree.nodes.new("ShaderNodeUVMap")
        coordinates.uv_map, coordinates.location = uv_map, (texture.location.x - 200, top)
        tree.links.new(coordinates.outputs["UV"], texture.inputs["Vector"])
    for shader in shaders:
        tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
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


def _principled_shaders(material: Material) -> list[Node]:
    nodes = dict.fromkeys(node for output in _outputs(material) for node in _upstream(output.inputs["Surface"]))
    return [node for node in nodes if node.type == "BSDF_PRINCIPLED"]


def _feeding(material: Material | None, shader_input: str) -> list[Node]:
    shaders = _principled_shaders(material) if material and material.node_tree else []
    return [node for shader in shaders for node in _upstream(shader.inputs[shader_input])]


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
