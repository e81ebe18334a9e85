"""Painting a shader that lies inside a node group. Other materials may use the group, so a copy gets more inputs."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import Material, Node, NodeSocket, NodeTree

from gesso.scene.shading.sockets import Socket

_ORIGINAL = "gesso_group"  # on a group node: the artist's own group
_PREFIX = "Gesso "  # of an input's name, before that of its map

# The names of the group nodes that lead to an input, then that of its node, then its identifier.
_Path = tuple[str, ...]


def expose(material: Material, name: str, inputs: Iterable[Socket]) -> None:
    """Those of a map's inputs that lie inside groups are wired to new inputs in the material's own tree."""
    hidden = (each for each in inputs if each.groups)
    paths = [(*(node.name for node in (*each.groups, each.node)), each.socket.identifier) for each in hidden]
    _expose(material.node_tree, paths, name)


def exposed(material: Material) -> set[str]:
    """The names of the maps."""
    names = (socket.name for node in material.node_tree.nodes if _ORIGINAL in node for socket in node.inputs)
    return {name.removeprefix(_PREFIX) for name in names if name.startswith(_PREFIX)}


def restore(material: Material) -> None:
    for node in material.node_tree.nodes:
        if _ORIGINAL in node and (original := node.pop(_ORIGINAL)):
            copy, node.node_tree = node.node_tree, original
            _remove_if_unused(copy)


def _expose(tree: NodeTree, paths: Sequence[_Path], name: str) -> list[NodeSocket]:
    """Returns the inputs in this tree that stand for the paths' ends."""
    inputs = []
    for first in dict.fromkeys(path[0] for path in paths):
        node, rests = tree.nodes[first], [path[1:] for path in paths if path[0] == first]
        inputs += [socket for socket in node.inputs if (socket.identifier,) in rests]
        if inner := [rest for rest in rests if len(rest) > 1]:
            inputs.append(_add_input(node, inner, name))
    return inputs


def _add_input(node: Node, paths: Sequence[_Path], name: str) -> NodeSocket:
    before = node.node_tree
    node[_ORIGINAL], group = node.get(_ORIGINAL) or before, before.copy()
    targets = _expose(group, paths, name)
    kind = {"VALUE": "Float", "VECTOR": "Vector"}.get(targets[0].type, "Color")
    entry = group.interface.new_socket(_PREFIX + name, socket_type=f"NodeSocket{kind}")
    if kind == "Color":
        entry.default_value = (0.8, 0.8, 0.8, 1)  # black would not be taken for the material's colour
    source = group.nodes.new("NodeGroupInput")
    for socket in targets:
        group.links.new(source.outputs[entry.identifier], socket)
    node.node_tree = group
    _remove_if_unused(before)
    group.name, group.use_fake_user = f"{node[_ORIGINAL].name} (Gesso)", False
    return next(socket for socket in node.inputs if socket.identifier == entry.identifier)


def _remove_if_unused(copy: NodeTree | None) -> None:
    if copy and not copy.users and any(item.name.startswith(_PREFIX) for item in copy.interface.items_tree):
        inner = {node.node_tree for node in copy.nodes if _ORIGINAL in node}
        bpy.data.node_groups.remove(copy)
        for each in inner:
            _remove_if_unused(each)
