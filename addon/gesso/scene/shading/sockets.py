"""Following a shader's links as a renderer does: through reroutes and groups, and past whatever is muted."""

from collections.abc import Iterator
from dataclasses import dataclass

from bpy.types import Node, NodeSocket


@dataclass(frozen=True)
class Socket:
    """One use of a socket. Those inside a node group have a use for each group node."""

    socket: NodeSocket
    groups: tuple[Node, ...] = ()  # the group nodes around it, the outermost first

    @property
    def node(self) -> Node:
        return self.socket.node

    @property
    def is_fed(self) -> bool:
        """Whether an output gives this input its value."""
        return self.origin().socket.is_output

    def input(self, key: str | int) -> "Socket":
        """Of the same node."""
        return Socket(self.node.inputs[key], self.groups)

    def inputs(self) -> list["Socket"]:
        """Those of the same node that its settings use."""
        return [Socket(each, self.groups) for each in self.node.inputs if each.enabled]

    def origin(self) -> "Socket":
        """The output that gives this input its value, or else the input that holds the value."""
        *_, last = self.route()
        return last

    def route(self) -> Iterator["Socket"]:
        """Every socket from this one to its origin."""
        socket: Socket | None = self
        while socket:
            yield socket
            socket = socket._passed_on_from() if socket.socket.is_output else socket._linked_from()

    def upstream(self) -> list["Socket"]:
        """The outputs that this input depends on, the nearest first."""
        found: dict[Socket, None] = {}
        inputs, visited = [self], set()
        for each in inputs:  # which grows
            if (origin := each.origin()).socket.is_output:
                found[origin] = None
                if (origin.node, origin.groups) not in visited:
                    visited.add((origin.node, origin.groups))
                    inputs += origin.inputs()
        return list(found)

    def _linked_from(self) -> "Socket | None":
        # Blender marks a link that closes a loop as invalid, so every route ends.
        links = self.socket.links if self.socket.is_linked else ()
        link = next((link for link in links if link.is_valid and not link.is_muted), None)
        return Socket(link.from_socket, self.groups) if link else None

    def _passed_on_from(self) -> "Socket | None":
        node = self.node
        if node.mute:
            links = (link for link in node.internal_links if link.to_socket == self.socket)
            return next((Socket(link.from_socket, self.groups) for link in links), None)
        if node.type == "REROUTE":
            return self.input(0)
        if node.type == "GROUP" and node.node_tree:
            ends = (each for each in node.node_tree.nodes if each.type == "GROUP_OUTPUT" and each.is_active_output)
            return self._counterpart(next(ends, None), (*self.groups, node))
        if node.type == "GROUP_INPUT" and self.groups:
            return self._counterpart(self.groups[-1], self.groups[:-1])
        return None

    def _counterpart(self, node: Node | None, groups: tuple[Node, ...]) -> "Socket | None":
        """The input that stands for this output on the other side of a group's boundary."""
        inputs = node.inputs if node else ()
        return next((Socket(each, groups) for each in inputs if each.identifier == self.socket.identifier), None)
