"""Where a shader's input gets its value from, as far as that can be told without rendering."""

from dataclasses import dataclass, replace
from typing import Any

from bpy.types import Node, NodeSocket
from mathutils import Matrix

from gesso.scene import images

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Source:
    """A texture or an attribute times `scale`; with neither, `scale` is the value."""

    texture: Node | None = None
    attribute: str | None = None  # "" is the mesh's default
    component: int | None = None  # the one channel that is taken, 3 being alpha
    scale: Triple = (1, 1, 1)
    exact: bool = True  # false if further nodes change it

    @property
    def constant(self) -> bool:
        return self.exact and not self.texture and self.attribute is None


_COMPUTED = Source(exact=False)


def trace(socket: NodeSocket, known: dict[NodeSocket, Source] | None = None) -> Source:
    """`known` spares a graph with many forks from being walked again and again."""
    known = {} if known is None else known
    if not socket.links:
        return Source(scale=_value(socket))
    if (output := socket.links[0].from_socket) not in known:
        known[output] = _COMPUTED  # in case of a loop
        known[output] = _of_output(output, known)
    return known[output]


def mapping(texture: Node) -> Matrix | None:
    """From UVs to the texture's coordinates; None unless those are UVs, at most moved, turned and scaled."""
    matrix, socket = Matrix(), texture.inputs["Vector"]
    while socket.links:
        link = socket.links[0]
        node = link.from_node
        if node.type == "UVMAP" or (node.type == "TEX_COORD" and link.from_socket.identifier == "UV"):
            break
        if node.type == "MAPPING" and node.vector_type in ("POINT", "TEXTURE"):
            location, rotation, scale = (node.inputs[name].default_value for name in ("Location", "Rotation", "Scale"))
            own = Matrix.LocRotScale(location, rotation, scale)
            matrix = matrix @ (own if node.vector_type == "POINT" else own.inverted_safe())
        elif node.type != "REROUTE":
            return None
        socket = node.inputs[0]
    return matrix if texture.projection == "FLAT" else None


def _of_output(output: NodeSocket, known: dict[NodeSocket, Source]) -> Source:
    node = output.node
    match node.type:
        case "TEX_IMAGE":
            return Source(node, component=3 if output.identifier == "Alpha" else None)
        case "VERTEX_COLOR" | "ATTRIBUTE":
            return Source(attribute=node.layer_name if node.type == "VERTEX_COLOR" else node.attribute_name)
        case "RGB" | "VALUE":
            return Source(scale=_value(output))
        case "REROUTE":
            return trace(node.inputs[0], known)
        case "NORMAL_MAP":
            return trace(node.inputs["Color"], known)
        case "SEPARATE_COLOR":
            inner, index = trace(node.inputs[0], known), list(node.outputs).index(output)
            return replace(
                inner, component=index, scale=(inner.scale[index],) * 3, exact=inner.exact and node.mode == "RGB"
            )
    # A mask on a Factor, or a height, is not what comes out.
    scalar = node.type in ("MATH", "CLAMP", "MAP_RANGE") or getattr(node, "data_type", "") == "FLOAT"
    kind = "VALUE" if scalar else "RGBA"
    inputs = [each for each in node.inputs if each.enabled and each.type == kind and not each.name.startswith("Fac")]
    sources = sorted((trace(each, known) for each in inputs), key=_likelihood, reverse=True)
    if _multiplies(node) and len(sources) == 2 and sources[1].constant:
        red, green, blue = (a * b for a, b in zip(sources[0].scale, sources[1].scale, strict=True))
        return replace(sources[0], scale=(red, green, blue))
    return replace(sources[0], exact=False) if sources and not node.type.startswith("TEX_") else _COMPUTED


def _likelihood(source: Source) -> tuple[bool, ...]:
    """Of being the main one among those that are mixed: Gesso's paint, then a picture in colour, then any."""
    if not (image := source.texture.image if source.texture else None):
        return False, source.attribute is not None, not source.constant
    return True, images.RECIPE in image, not image.colorspace_settings.is_data and source.component is None


def _multiplies(node: Node) -> bool:
    if node.type == "MATH":
        return node.operation == "MULTIPLY"
    return (
        getattr(node, "blend_type", "") == "MULTIPLY" and not node.inputs[0].links and node.inputs[0].default_value == 1
    )


def _value(socket: NodeSocket) -> Triple:
    value: Any = getattr(socket, "default_value", 0.0)
    return (value[0], value[1], value[2]) if socket.type in ("RGBA", "VECTOR") else (value, value, value)
