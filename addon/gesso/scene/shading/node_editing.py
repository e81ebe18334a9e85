"""Gesso's nodes in a material. Every link that they displace is noted, so that they can be taken out again."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

import bpy
from bpy.types import Image, Material, Node, NodeSocket

from gesso.scene import images
from gesso.scene.shading import groups, materials, node_search, surface_shaders
from gesso_backend.core.data import COLOUR

MAPS = (COLOUR, "roughness", "metallic", "normal", "occlusion")
_ARTISTS_FIRST = ("normal", "occlusion")  # a generated or baked one beats what Gesso derives
_ROLE, _LABEL = "gesso_role", "gesso_label"  # on a node
_LINKS, _DISPLACED, _HAD_NO_NODES = "gesso_links", "gesso_displaced", "gesso_had_no_nodes"  # on a material


@dataclass(frozen=True)
class TextureMaps:
    """What a take puts on one material. With no maps, that is as the artist made it."""

    maps: Mapping[str, Image]
    uv_map: str = ""
    repeats: bool = False
    node: str = ""  # after a repaint of the artist's image, the label of the node in which the colour takes its place


def is_ours(node: Node) -> bool:
    """Not once the artist has put an image of their own in it."""
    return _ROLE in node and not (node.type == "TEX_IMAGE" and node.image and images.RECIPE not in node.image)


def is_taken(material: Material, name: str) -> bool:
    """Whether the artist's own map keeps Gesso's out."""
    if name not in _ARTISTS_FIRST:
        return False
    feeders = materials.feeding(materials.map_inputs(material, name))
    feeders += [output.node for each in surface_shaders.inside_groups(material, name) for output in each.upstream()]
    return bool(feeders) and not any(is_ours(node) and node[_ROLE] == name for node in feeders)


def show(material: Material, paint: TextureMaps) -> None:
    if not surface_shaders.has_nodes(material):
        if not paint.maps:
            return
        _switch_nodes_on(material)
    editor = _NodeEditor(material)
    editor.mend_links()
    if paint.maps:
        editor.add_shader()
    in_place = editor.displace_image(paint.node, paint.maps.get(COLOUR))
    wanted = [name for name in MAPS if name in paint.maps and not is_taken(material, name)]
    if in_place:
        wanted.remove(COLOUR)
    if groups.exposed(material) - set(wanted):  # an input with no map would hide the group's own value
        for name in MAPS:
            editor.disconnect(name)
        groups.restore(material)
    for name in wanted:
        inputs = surface_shaders.colours(material) if name == COLOUR else surface_shaders.inside_groups(material, name)
        groups.expose(material, name, inputs)
    colours = materials.colour_inputs(material)
    for row, name in enumerate(MAPS):
        if name in wanted:
            editor.connect(name, paint, row, colours)
        else:
            editor.disconnect(name, colours)
    if not paint.maps:
        editor.remove_shader()
        if material.pop(_HAD_NO_NODES, False):
            materials.use_nodes(material, on=False)
    material[_LINKS] = json.dumps(editor.links)
    if (node := materials.colour_node(material)) and node.id_data == material.node_tree:
        material.node_tree.nodes.active = node  # the one that Solid view and Texture Paint show


def label(node: Node) -> str:
    """By which to find it again, whatever the artist renames it to."""
    if _LABEL not in node:
        node[_LABEL] = secrets.token_hex(4)
    return node[_LABEL]


def _switch_nodes_on(material: Material) -> None:
    is_new, material[_HAD_NO_NODES] = not material.node_tree, True
    materials.use_nodes(material)
    for name in ("metallic", "roughness") if is_new else ():
        for socket in materials.map_inputs(material, name):
            socket.default_value = getattr(material, name)


class _NodeEditor:
    def __init__(self, material: Material) -> None:
        self._material, self._tree = material, material.node_tree
        # The links that are set aside, by whose they are and their input: a node's label, and its output.
        self.links: dict[str, list[str]] = json.loads(material.get(_LINKS, "{}"))

    def mend_links(self) -> None:
        """Where the artist has unplugged or deleted Gesso's node, their own link comes back."""
        labelled = (node for node in self._tree.nodes if _LABEL in node)
        for socket in [socket for node in labelled for socket in node.inputs if not socket.is_linked]:
            if theirs := self._take_back("theirs", socket):
                self._tree.links.new(theirs, socket)

    def connect(self, name: str, paint: TextureMaps, row: int, colours: list[NodeSocket]) -> None:
        if name == "occlusion" and not materials.map_inputs(self._material, name, colours):
            self._node("glTF", "ShaderNodeGroup", 300, row).node_tree = _gltf_group()
        texture = self._node(name, "ShaderNodeTexImage", -620, row)
        texture.image, texture.label = paint.maps[name], f"Gesso {name}"
        # Repeating would bleed the opposite edge into islands that touch the border.
        texture.extension = "REPEAT" if paint.repeats else "EXTEND"
        if paint.uv_map:
            coordinates = self._node(f"{name} UV", "ShaderNodeUVMap", -820, row)
            coordinates.uv_map = paint.uv_map
            if coordinates not in materials.upstream(texture.inputs["Vector"]):
                self._tree.links.new(coordinates.outputs["UV"], texture.inputs["Vector"])
        elif unwanted := self._find(f"{name} UV"):
            self._tree.nodes.remove(unwanted)
        output = texture.outputs["Color"]
        if name == "normal":
            decoder = self._node("normal map", "ShaderNodeNormalMap", -300, row)
            decoder.uv_map = paint.uv_map
            self._tree.links.new(output, decoder.inputs["Color"])
            output = decoder.outputs["Normal"]
        self._plug(materials.map_inputs(self._material, name, colours), texture, output)

    def disconnect(self, name: str, colours: list[NodeSocket] | None = None) -> None:
        """The nodes stay if the artist has wired anything of their own to them."""
        self._unplug(materials.map_inputs(self._material, name, colours), self._find(name))
        helper = {"normal": "normal map", "occlusion": "glTF"}.get(name, "")
        for role in (helper, name, f"{name} UV"):
            if (node := self._find(role)) and not any(output.links for output in node.outputs):
                self._tree.nodes.remove(node)

    def add_shader(self) -> None:
        """For each output that has no colour to paint."""
        if not surface_shaders.output_nodes(self._material):
            self._tree.nodes.new("ShaderNodeOutputMaterial")
        if surfaces := materials.colourless_surfaces(self._material):
            shader = self._node("shader", "ShaderNodeBsdfPrincipled", 0, 0)
            self._plug(surfaces, shader, shader.outputs["BSDF"])

    def remove_shader(self) -> None:
        self._unplug([each.socket for each in surface_shaders.surfaces(self._material)], self._find("shader"))

    def displace_image(self, name: str, image: Image | None) -> bool:
        """Gives the artist's nodes their own image back, then puts this one in the node with that label, if any.

        Its twins get it too: nodes that give the same image to another shader, or to the other engine's output.
        """
        if displaced := self._material.get(_DISPLACED):
            first = self._labelled(displaced["node"]) or materials.colour_node(self._material)
            for node in (first, *map(self._labelled, displaced.get("twins", "").split())):
                if node and not is_ours(node) and (not node.image or images.RECIPE in node.image):
                    node.image = displaced["image"]
            del self._material[_DISPLACED]
        if not (image and (node := self._labelled(name)) and node.type == "TEX_IMAGE"):
            return False
        self.disconnect(COLOUR)
        sources = map(node_search.trace, materials.colour_inputs(self._material))
        twins = {each.texture for each in sources if each.texture and each.image == node.image and not each.groups}
        twins.discard(node)
        self._material[_DISPLACED] = {"node": name, "image": node.image, "twins": " ".join(map(label, twins))}
        for each in (node, *twins):
            each.image = image
        return True

    def _plug(self, inputs: list[NodeSocket], ours: Node, output: NodeSocket) -> None:
        """By way of the nodes that the artist had put between, if they are still there."""
        for socket in (socket for socket in inputs if ours not in materials.upstream(socket)):
            self._set_aside("theirs", socket)
            way = self._take_back("ours", socket)
            leads_to_ours = way and ours in (way.node, *materials.feeding(list(way.node.inputs)))
            self._tree.links.new(way if leads_to_ours else output, socket)

    def _unplug(self, inputs: list[NodeSocket], ours: Node | None) -> None:
        """The artist's link comes back, even if they have deleted Gesso's node, unless they have made another."""
        for socket in inputs:
            if ours in materials.upstream(socket):
                self._set_aside("ours", socket)
                self._tree.links.remove(socket.links[0])
            if (theirs := self._take_back("theirs", socket)) and not socket.links:
                self._tree.links.new(theirs, socket)

    def _set_aside(self, whose: str, socket: NodeSocket) -> None:
        for link in socket.links:
            source = [label(link.from_node), link.from_socket.identifier]
            self.links[f"{whose} {label(socket.node)} {socket.identifier}"] = source

    def _take_back(self, whose: str, socket: NodeSocket) -> NodeSocket | None:
        name, identifier = self.links.pop(f"{whose} {socket.node.get(_LABEL)} {socket.identifier}", ("", ""))
        node = self._labelled(name)
        return next((each for each in node.outputs if each.identifier == identifier), None) if node else None

    def _labelled(self, name: str) -> Node | None:
        return next((node for node in self._tree.nodes if node.get(_LABEL) == name), None)

    def _find(self, role: str) -> Node | None:
        return next((node for node in self._tree.nodes if is_ours(node) and node[_ROLE] == role), None)

    def _node(self, role: str, kind: str, x: float, row: int) -> Node:
        """New ones go in rows above the artist's."""
        if not (node := self._find(role)):
            top = max((each.location.y for each in self._tree.nodes if not is_ours(each)), default=0)
            left = surface_shaders.output_nodes(self._material)[0].location.x - 300
            node = self._tree.nodes.new(kind)
            node[_ROLE], node.location, node.select = role, (left + x, top + 320 * (row + 1)), False
        return node


def _gltf_group() -> bpy.types.NodeTree:
    """Not under the plain name, since the importer would take it for its own, which has more inputs."""
    if not (group := bpy.data.node_groups.get(name := f"{materials.GLTF_GROUP} (Gesso)")):
        group = bpy.data.node_groups.new(name, "ShaderNodeTree")
        group.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
        group.nodes.new("NodeGroupInput")
    return group
