"""Painting a colour that lies inside a node group. Other materials may use the group, so a copy gets one more input."""

from collections.abc import Sequence

import bpy
from bpy.types import Material, Node, NodeSocket, NodeTree

from gesso.scene import shading

_ORIGINAL = "gesso_group"  # on a group node: the artist's own group
_INPUT = "Gesso Colour"

# The names of the group nodes that lead to an input, then that of its node, then its identifier.
_Path = tuple[str, ...]


def expose_colour(material: Material) -> None:
    """Afterwards, all of `shading.colours` lie in the material's own tree."""
    hidden = [colour for colour in shading.colours(material) if colour.groups]
    paths = [(*(node.name for node in (*each.groups, each.node)), each.socket.identifier) for each in hidden]
    _expose(material.node_tree, paths)


def restore(material: Material) -> None:
    for node in material.node_tree.nodes:
        if _ORIGINAL in node and (original := node.pop(_ORIGINAL)):
            copy, node.node_tree = node.node_tree, original
            _remove_if_unused(copy)


def _expose(tree: NodeTree, paths: Sequence[_Path]) -> list[NodeSocket]:
    """Returns the inputs in this tree that stand for the paths' ends."""
    inputs = []
    for name in dict.fromkeys(path[0] for path in paths):
        node, rests = tree.nodes[name], [path[1:] for path in paths if path[0] == name]
        inputs += [socket for socket in node.inputs if (socket.identifier,) in rests]
        if inner := [rest for rest in rests if len(rest) > 1]:
            inputs.append(_add_input(node, inner))
    return inputs


def _add_input(node: Node, paths: Sequence[_Path]) -> NodeSocket:
    node[_ORIGINAL] = node.get(_ORIGINAL) or node.node_tree
    group = node.node_tree.copy()
    group.name, group.use_fake_user = f"{node[_ORIGINAL].name} (Gesso)", False
    entry = group.interface.new_socket(_INPUT, socket_type="NodeSocketColor")
    entry.default_value = (0.8, 0.8, 0.8, 1)
    source = group.nodes.new("NodeGroupInput")
    for socket in _expose(group, paths):
        group.links.new(source.outputs[entry.identifier], socket)
    node.node_tree = group
    return next(socket for socket in node.inputs if socket.identifier == entry.identifier)


def _remove_if_unused(copy: NodeTree | None) -> None:
    if copy and not copy.users and _INPUT in copy.interface.items_tree:
        inner = [node.node_tree for node in copy.nodes if _ORIGINAL in node]
        bpy.data.node_groups.remove(copy)
        for each in inner:
            _remove_if_unused(each)
