"""Reading a material. Nodes are found by type, since their names change with Blender's language."""

from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Image, Material, Node, NodeSocket, Object

from gesso.scene import images
from gesso.scene.shading import node_search, opacity, surface_shaders
from gesso_backend.core.data import COLOUR

GLTF_GROUP = "glTF Material Output"  # how such a group's name starts


def new_material(name: str) -> Material:
    material = bpy.data.materials.new(name)
    use_nodes(material)
    return material


def flat_material(name: str, colour: Sequence[float], roughness: float) -> Material:
    """Of one linear colour, in Solid view too."""
    (socket,) = colour_inputs(material := new_material(name))
    material.diffuse_color = socket.default_value = (*colour, 1)
    material.roughness = socket.node.inputs["Roughness"].default_value = roughness
    return material


def in_slots(obj: Object) -> list[Material | None]:
    """An object with no slot shows one that is empty."""
    return [slot.material for slot in obj.material_slots] or [None]


def in_scene() -> list[Material]:
    """Those of its meshes."""
    meshes = (obj for obj in bpy.context.scene.objects if obj.type == "MESH")
    return list(dict.fromkeys(material for obj in meshes for material in in_slots(obj) if material))


def images_in(material: Material | None) -> list[Image]:
    """Those that it shows."""
    nodes = dict.fromkeys(output.node for each in surface_shaders.surfaces(material) for output in each.upstream())
    return [node.image for node in nodes if node.type == "TEX_IMAGE" and node.image]


def map_inputs(material: Material, name: str, colours: list[NodeSocket] | None = None) -> list[NodeSocket]:
    """Where one of a result's maps belongs. `colours` are the `colour_inputs`, if those are at hand."""
    colours = colour_inputs(material) if colours is None else colours
    if name == COLOUR:
        return colours
    nodes = [socket.node for socket in colours]
    if name == "occlusion":  # which no shader takes. Blender's glTF exporter looks for it on this group
        groups = [node for node in material.node_tree.nodes if node.type == "GROUP" and node.node_tree]
        nodes = [node for node in groups if node.node_tree.name.startswith(GLTF_GROUP)]
    inputs = [node.inputs[name.title()] for node in dict.fromkeys(nodes) if name.title() in node.inputs]
    inner = surface_shaders.inside_groups(material, name) if any(node.type == "GROUP" for node in nodes) else []
    return inputs + [each.socket for each in inner if not each.groups]


def colour_inputs(material: Material | None) -> list[NodeSocket]:
    """`surface_shaders.colours`, as far as they lie in the material's own tree."""
    return [colour.socket for colour in surface_shaders.colours(material) if not colour.groups]


def colour_picture(material: Material | None) -> node_search.SocketSource:
    """The image texture that gives the colour, and how. It has no `texture` if there is none."""
    sources = map(node_search.trace, surface_shaders.colours(material))
    return next((source for source in sources if source.texture), node_search.SocketSource())


def colour_node(material: Material | None) -> Node | None:
    """It may lie inside a group."""
    return colour_picture(material).texture


def colour_source(material: Material | None) -> tuple[Image | None, str | None]:
    """That texture's image, and the UV map that it names."""
    source = colour_picture(material)
    return source.image, source.uv_map


def has_alpha_on_other_uvs(material: Material) -> bool:
    """Whether the texture that gives a painted material's alpha is not laid out as the paint is."""
    alpha, colour = opacity.of(material), colour_picture(material)
    if not (alpha.mask and alpha.mask.image and alpha.output and colour.image and images.RECIPE in colour.image):
        return False
    return not alpha.output.groups and (alpha.mask.uv_map, alpha.mask.mapping) != (colour.uv_map, colour.mapping)


def colourless_surfaces(material: Material) -> list[NodeSocket]:
    """The outputs' inputs that lead to no colour to paint."""
    return [surface.socket for surface in surface_shaders.surfaces(material) if not surface_shaders.colours_of(surface)]


def use_nodes(material: Material, on: bool = True) -> None:
    if bpy.app.version < (5, 0):  # from then on, every material does
        material.use_nodes = on


def shader_inputs(material: Material) -> list[NodeSocket]:
    """Of the shaders in its own tree that feed an output."""
    nodes = dict.fromkeys(feeding([surface.socket for surface in surface_shaders.surfaces(material)]))
    shaders = (node for node in nodes if any(output.type == "SHADER" for output in node.outputs))
    return [socket for shader in shaders for socket in shader.inputs]


def feeding(inputs: list[NodeSocket]) -> list[Node]:
    return [node for socket in inputs for node in upstream(socket)]


def upstream(socket: NodeSocket) -> Iterator[Node]:
    """Every node of the same tree that is wired to the socket, muted or not, the nearest first."""
    nodes = [link.from_node for link in socket.links]
    for node in nodes:  # which grows
        yield node
        feeders = dict.fromkeys(link.from_node for each in node.inputs if each.is_linked for link in each.links)
        nodes.extend(feeder for feeder in feeders if feeder not in nodes)
