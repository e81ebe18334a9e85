"""Writing a node tree as nested calls."""

from collections.abc import Callable
from typing import Any

from bpy.types import Node, NodeSocket, NodeTree


def builder(tree: NodeTree, prefix: str) -> Callable[..., Node]:
    """Empties the tree. The function adds a node, with inputs by name or number. A node stands for its first output."""
    tree.nodes.clear()

    def add(kind: str, inputs: dict[str | int, Any] | None = None, **properties: Any) -> Node:
        node = tree.nodes.new(kind if kind.startswith("Node") else prefix + kind)
        for name, value in properties.items():
            setattr(node, name, value)
        for key, value in (inputs or {}).items():
            if isinstance(value, Node | NodeSocket):
                tree.links.new(value.outputs[0] if isinstance(value, Node) else value, node.inputs[key])
            else:
                node.inputs[key].default_value = value
        x = max((link.from_node.location.x + 200 for each in node.inputs for link in each.links), default=0)
        node.location = x, -220 * sum(other.location.x == x for other in tree.nodes if other != node)
        return node

    return add
