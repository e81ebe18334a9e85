"""Making materials what exporters understand: a Principled BSDF with images on its inputs."""

from collections.abc import Iterable

import bpy
from bpy.types import Material, Node, NodeSocket

from gesso.scene.images import PLAIN, packing, pixels
from gesso.scene.io.exporting import paint
from gesso.scene.shading import materials, node_search, opacity, surface_shaders
from gesso_backend.core.errors import listing

_EXPORTED = ("Base Color", "Metallic", "Roughness", "Emission Color", "Alpha")


def convert_all(keep_unlit: bool, chosen: list[Material] | None = None) -> list[str]:
    """Gives a Principled BSDF to each material whose colour is on another shader. Returns notes.

    chosen: by default, those that are painted.
    """
    converted = []
    for material in paint.painted_materials() if chosen is None else filter(materials.colour_inputs, chosen):
        nodes = {socket.node.type for socket in materials.colour_inputs(material)}
        is_unlit = bool(nodes) and nodes <= {"EMISSION", "BACKGROUND", "OUTPUT_MATERIAL", "MIX_SHADER"}
        if keep_unlit and (is_unlit or "BSDF_PRINCIPLED" in nodes):
            continue
        is_plain = "BSDF_PRINCIPLED" in nodes and plain_shader(material)
        if not is_plain and not materials.colour_picture(material).groups:
            _convert(material)
            converted.append(material.name)
    for material in bpy.data.materials:
        if not material.library and (shader := plain_shader(material)):
            nodes = material.node_tree.nodes
            for node in [node for node in nodes if node.type == "BSDF_PRINCIPLED" and node != shader]:
                nodes.remove(node)  # some exporters take the first that they find, connected or not
    if not converted:
        return []
    return [f"This format has no shader like that of {listing(converted)}, so the paint is on a plain one."]


def connect_images_directly() -> None:
    """OBJ and FBX know neither factors nor channels, and their exporters drop an image that has either."""
    for material in bpy.data.materials:
        if not (material.users and (shader := plain_shader(material))):
            continue
        for socket in (shader.inputs[name] for name in _EXPORTED if shader.inputs[name].is_linked):
            source = node_search.trace(socket)
            if not source.groups and pixels.is_plain(source.image) and socket.links[0].from_node != source.texture:
                _connect(material, socket, source)


def computed_inputs(among: Iterable[Material]) -> list[str]:
    """The materials with an input that nodes compute from no image, which no exporter can write."""
    found = []
    for material in among:
        feeders = materials.feeding([socket for socket in materials.shader_inputs(material) if socket.type != "SHADER"])
        if any(node.type.startswith("TEX_") and node.type not in ("TEX_IMAGE", "TEX_COORD") for node in feeders):
            found.append(material.name)
    return found


def plain_shader(material: Material) -> Node | None:
    """The Principled BSDF in its own tree that goes straight to the output, if there is one."""
    if not (surfaces := surface_shaders.surfaces(material)):
        return None
    origin = surfaces[0].origin()
    return origin.node if origin.node.type == "BSDF_PRINCIPLED" and not origin.groups else None


def _convert(material: Material) -> None:
    """A Principled BSDF that is mixed with others keeps its further maps."""
    tree, colour, mask = material.node_tree, materials.colour_node(material), opacity.of(material).output
    inputs = materials.colour_inputs(material)
    own = [socket.node for socket in inputs if socket.node.type == "BSDF_PRINCIPLED"]
    shader = own[0] if own else tree.nodes.new("ShaderNodeBsdfPrincipled")
    if not own and (colour or inputs[0].is_linked):
        output = colour.outputs["Color"] if colour else inputs[0].links[0].from_socket
        tree.links.new(output, shader.inputs["Base Color"])
    elif not own:
        shader.inputs["Base Color"].default_value = (*node_search.value_of(inputs[0]), 1)
    if mask and not mask.groups:
        tree.links.new(mask.socket, shader.inputs["Alpha"])
    for output in surface_shaders.output_nodes(material):
        tree.links.new(shader.outputs["BSDF"], output.inputs["Surface"])


def _connect(material: Material, socket: NodeSocket, source: node_search.SocketSource) -> None:
    tree, texture, is_colour = material.node_tree, source.texture, socket.type == "RGBA"
    assert texture
    if source.scale == (1, 1, 1) and source.component in (None, 3):
        tree.links.new(texture.outputs["Alpha" if source.component else "Color"], socket)
        return
    components = range(3) if source.component is None else [source.component] * 3
    channels = tuple(
        packing.Channel(texture.image, each, scale, is_colour=is_colour)
        for each, scale in zip(components, source.scale, strict=True)
    )
    texels = packing.packed(channels, [pixels.read_tiles(texture.image)[PLAIN]] * 3)
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = paint.derived(f"{material.name}_{socket.name}", texels, not is_colour)
    node.extension = texture.extension
    for link in texture.inputs["Vector"].links:
        tree.links.new(link.from_socket, node.inputs["Vector"])
    tree.links.new(node.outputs["Color"], socket)
