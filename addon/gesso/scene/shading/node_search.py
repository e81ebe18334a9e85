"""Where a shader's input gets its value from, as far as that can be told without rendering."""

from dataclasses import dataclass, replace
from typing import Any

from bpy.types import Image, Node, NodeSocket
from mathutils import Euler, Matrix

from gesso.scene import images
from gesso.scene.shading.sockets import Socket

Triple = tuple[float, float, float]

_BLACK = 0.005  # linear


@dataclass(frozen=True)
class SocketSource:
    """A texture or an attribute times `scale`; with neither, `scale` is the value."""

    texture: Node | None = None
    attribute: str | None = None  # "" is the mesh's default
    component: int | None = None  # the one channel that is taken, 3 being alpha
    scale: Triple = (1, 1, 1)
    exact: bool = True  # false if further nodes change it
    groups: tuple[Node, ...] = ()  # the group nodes around the texture

    @property
    def constant(self) -> bool:
        return self.exact and not self.texture and self.attribute is None

    @property
    def black(self) -> bool:
        return self.constant and max(self.scale) < _BLACK

    @property
    def image(self) -> Image | None:
        return self.texture.image if self.texture else None

    @property
    def uv_map(self) -> str | None:
        return named_uv_map(self.texture, self.groups) if self.texture else None

    @property
    def mapping(self) -> Matrix | None:
        return mapping(self.texture, self.groups) if self.texture else None


_COMPUTED = SocketSource(exact=False)


def trace(socket: NodeSocket | Socket, known: dict[Socket, SocketSource] | None = None) -> SocketSource:
    """`known` spares a graph with many forks from being walked again and again."""
    known = {} if known is None else known
    origin = (socket if isinstance(socket, Socket) else Socket(socket)).origin()
    if not origin.socket.is_output:
        return SocketSource(scale=value_of(origin.socket))
    if origin not in known:
        known[origin] = _of_output(origin, known)
    return known[origin]


def mapping(texture: Node, groups: tuple[Node, ...] = ()) -> Matrix | None:
    """From UVs to the texture's coordinates; None unless those are UVs, at most moved, turned and scaled."""
    matrix, origin = Matrix(), Socket(texture.inputs["Vector"], groups).origin()
    while origin.socket.is_output:
        node = origin.node
        if node.type == "UVMAP" or (node.type == "TEX_COORD" and origin.socket.identifier == "UV"):
            break
        if node.type != "MAPPING" or node.vector_type not in ("POINT", "TEXTURE"):
            return None
        location, rotation, scale = (trace(origin.input(name)).scale for name in ("Location", "Rotation", "Scale"))
        own = Matrix.LocRotScale(location, Euler(rotation), scale)
        matrix = matrix @ (own if node.vector_type == "POINT" else own.inverted_safe())
        origin = origin.input(0).origin()
    return matrix if texture.projection == "FLAT" else None


def named_uv_map(texture: Node, groups: tuple[Node, ...] = ()) -> str | None:
    nodes = (output.node for output in Socket(texture.inputs["Vector"], groups).upstream())
    return next((node.uv_map for node in nodes if node.type == "UVMAP" and node.uv_map), None)


def likelihood(source: SocketSource) -> tuple[bool, ...]:
    """Of being the main one among those that are mixed: Gesso's paint, then a picture in colour, then any."""
    if not (image := source.image):
        return False, source.attribute is not None, not source.constant
    return True, images.RECIPE in image, not image.colorspace_settings.is_data and source.component is None


def _of_output(output: Socket, known: dict[Socket, SocketSource]) -> SocketSource:
    node = output.node
    component = 3 if output.socket.identifier == "Alpha" else None
    match node.type:
        case "TEX_IMAGE":
            return SocketSource(node, component=component, groups=output.groups)
        case "VERTEX_COLOR":
            return SocketSource(attribute=node.layer_name, component=component)
        case "ATTRIBUTE":
            return SocketSource(attribute=node.attribute_name, component=component)
        case "RGB" | "VALUE":
            return SocketSource(scale=value_of(output.socket))
        case "NORMAL_MAP":
            return trace(output.input("Color"), known)
        case "SEPARATE_COLOR":
            inner, index = trace(output.input(0), known), list(node.outputs).index(output.socket)
            exact = inner.exact and node.mode == "RGB"
            return replace(inner, component=index, scale=(inner.scale[index],) * 3, exact=exact)
    # A mask on a Factor, or a height, is not what comes out.
    scalar = node.type in ("MATH", "CLAMP", "MAP_RANGE") or getattr(node, "data_type", "") == "FLOAT"
    kinds = ("VALUE",) if scalar else ("RGBA", "SHADER")
    inputs = [each for each in output.inputs() if each.socket.type in kinds and not each.socket.name.startswith("Fac")]
    sources = sorted((trace(each, known) for each in inputs), key=likelihood, reverse=True)
    if _multiplies(node) and len(sources) == 2 and sources[1].constant:
        red, green, blue = (a * b for a, b in zip(sources[0].scale, sources[1].scale, strict=True))
        return replace(sources[0], scale=(red, green, blue))
    return replace(sources[0], exact=False) if sources and not node.type.startswith("TEX_") else _COMPUTED


def _multiplies(node: Node) -> bool:
    if node.type == "MATH":
        return node.operation == "MULTIPLY"
    return (
        getattr(node, "blend_type", "") == "MULTIPLY" and not node.inputs[0].links and node.inputs[0].default_value == 1
    )


def value_of(socket: NodeSocket) -> Triple:
    value: Any = getattr(socket, "default_value", 0.0)
    return (value[0], value[1], value[2]) if socket.type in ("RGBA", "VECTOR") else (value, value, value)
