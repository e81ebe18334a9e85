"""How opaque a material is to the camera, by working through its nodes with numpy. Every job asks here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Material

from gesso.scene.shading import node_search, surface_shaders
from gesso.scene.shading.sockets import Socket
from gesso_backend.core.data import Floats

LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_UNKNOWN = np.nan  # which spreads to all that depends on it
_LUMINANCE = (0.2126, 0.7152, 0.0722)
_GLASS = ("BSDF_GLASS", "BSDF_REFRACTION")
_MATH: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUBTRACT": np.subtract,
    "MULTIPLY": np.multiply,
    "DIVIDE": lambda a, b: np.where(b == 0, 0, a / np.where(b == 0, 1, b)),
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": lambda a, b: np.abs(a) ** b,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "LESS_THAN": lambda a, b: np.heaviside(b - a, 0),
    "GREATER_THAN": lambda a, b: np.heaviside(a - b, 0),
    "ROUND": lambda a: np.floor(a + 0.5),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "ABSOLUTE": np.abs,
}


@dataclass(frozen=True)
class Opacity:
    """From 0 to 1, for each of the `LEVELS` of the mask. Whatever cannot be worked out counts as opaque."""

    front: Floats
    back: Floats
    mask: node_search.SocketSource | None = None  # the picture or the attribute that cuts the surface out
    output: Socket | None = None  # of the mask's node
    is_glass: bool = False  # what lies behind shows through all of it, by refraction or a faint alpha

    @property
    def curve(self) -> Floats:
        """On whichever side shows more."""
        return np.maximum(self.front, self.back)

    @property
    def invisible(self) -> bool:
        return not self.curve.any()


def of(material: Material | None) -> Opacity:
    whole = np.ones_like(LEVELS)
    if not material:
        return Opacity(whole, whole)
    shown = 0.0 if material.use_backface_culling else 1.0
    surfaces = surface_shaders.surfaces(material) if surface_shaders.has_nodes(material) else []
    # Where the engines have an output each, an artist often takes the trouble for one of them only.
    found = [_of_surface(surface, shown) for surface in surfaces if surface.socket.is_linked]
    if not found and any(surface.input("Volume").socket.is_linked for surface in surfaces):
        return Opacity(0 * whole, 0 * whole)
    found.sort(key=lambda each: (each.invisible, not each.mask, not each.is_glass, each.front.sum() + each.back.sum()))
    return found[0] if found else Opacity(whole, shown * whole)


def _of_surface(surface: Socket, back_shown: float) -> Opacity:
    (search := _Evaluation(None, 0.0)).opacity(surface)
    # The first picture that the opacity depends on, or else the first attribute.
    output, mask = max(search.masks, key=lambda found: bool(found[1].image), default=(None, None))
    front, back = (_Evaluation(mask, backfacing).opacity(surface) for backfacing in (0.0, 1.0))
    most = max(_Evaluation(mask, backfacing, through_glass=True).opacity(surface).max() for backfacing in (0.0, 1.0))
    if not (np.ptp(front) or np.ptp(back)):
        output = mask = None
    return Opacity(front, back * back_shown, mask, output, bool(most < 0.5 and (front + back).any()))


class _Evaluation:
    """For a camera ray on one side of the surface. Values are numbers, or arrays over the mask's `LEVELS`."""

    def __init__(self, mask: node_search.SocketSource | None, backfacing: float, through_glass: bool = False) -> None:
        self._mask, self._backfacing, self._through_glass = mask, backfacing, through_glass
        self._known: dict[Socket, Any] = {}
        self.masks: list[tuple[Socket, node_search.SocketSource]] = []  # all that it has met

    def opacity(self, surface: Socket) -> Floats:
        values = np.nan_to_num(self._shader(surface), nan=1).clip(0, 1)
        return np.broadcast_to(values, LEVELS.shape).astype(np.float32)

    def _shader(self, socket: Socket) -> Any:
        shader = socket.origin()
        if not shader.socket.is_output or shader.socket.type != "SHADER":
            return 1.0
        match shader.node.type:
            case "BSDF_TRANSPARENT" | "HOLDOUT":
                return 0.0
            case "MIX_SHADER":
                return self._mix(shader)
            case "ADD_SHADER":  # a glow on a clear surface still shows, and a shader alone is as it was
                linked = [each for each in shader.inputs() if each.is_fed]
                return np.maximum.reduce(np.broadcast_arrays(0.0, *map(self._shader, linked)))
            case "BSDF_PRINCIPLED" if self._through_glass:
                transmission = node_search.trace(shader.input("Transmission Weight"))
                return self._value(shader.input("Alpha")) * (1 - transmission.scale[0] if transmission.constant else 1)
            case "BSDF_PRINCIPLED":
                return self._value(shader.input("Alpha"))
        return 0.0 if self._through_glass and shader.node.type in _GLASS else 1.0

    def _mix(self, shader: Socket) -> Any:
        first, second = self._shader(shader.input(1)), self._shader(shader.input(2))
        if np.array_equal(first, second):
            return first
        if self._through_glass and shader.input(0).origin().node.type in ("FRESNEL", "LAYER_WEIGHT"):
            return np.minimum(first, second)  # the other is its reflection
        return _lerp(first, second, np.clip(self._value(shader.input(0)), 0, 1))

    def _value(self, socket: Socket) -> Any:
        if (origin := socket.origin()) not in self._known:
            self._known[origin] = self._of_origin(origin)
        return self._known[origin]

    def _of_origin(self, origin: Socket) -> Any:
        node, name = origin.node, origin.socket.identifier
        if not origin.socket.is_output or node.type in ("RGB", "VALUE"):
            return np.dot(node_search.value_of(origin.socket), _LUMINANCE).round(6)
        match node.type:
            case "TEX_IMAGE" | "VERTEX_COLOR" | "ATTRIBUTE" | "SEPARATE_COLOR":
                return self._of_mask(origin)
            case "NEW_GEOMETRY" if name == "Backfacing":
                return self._backfacing
            case "LIGHT_PATH" if name.startswith("Is "):
                return float(name == "Is Camera Ray")
            case "MATH" if node.operation in _MATH:
                result = _MATH[node.operation](*map(self._value, origin.inputs()))
                return np.clip(result, 0, 1) if node.use_clamp else result
            case "CLAMP":
                return np.clip(*map(self._value, origin.inputs()))
            case "INVERT":
                factor, value = map(self._value, origin.inputs())
                return _lerp(value, 1 - value, factor)
            case "RGBTOBW":
                return self._value(origin.input(0))
            case "MAP_RANGE" if node.data_type == "FLOAT":
                value, low, high, new_low, new_high = map(self._value, origin.inputs()[:5])
                share = _MATH["DIVIDE"](value - low, high - low)
                return _lerp(new_low, new_high, np.clip(share, 0, 1) if node.clamp else share)
            case "MIX" | "MIX_RGB" if node.blend_type in ("MIX", "MULTIPLY"):
                factor, first, second = map(self._value, origin.inputs())
                return _lerp(first, first * second if node.blend_type == "MULTIPLY" else second, np.clip(factor, 0, 1))
            case "VALTORGB":
                stops = np.array([node.color_ramp.evaluate(level) for level in LEVELS.tolist()])
                ramp = stops[:, 3] if name == "Alpha" else stops[:, :3] @ _LUMINANCE
                return np.interp(self._value(origin.input(0)), LEVELS, ramp)
        return _UNKNOWN

    def _of_mask(self, output: Socket) -> Any:
        source = node_search.trace(output)
        if not source.exact or not (source.image or source.attribute is not None):
            return _UNKNOWN
        if output.node.type == "SEPARATE_COLOR":
            output = output.input(0).origin()
        self.masks.append((output, source))
        # Any further one, such as the vertex alpha that glTF multiplies in, is taken to leave the surface whole.
        return LEVELS * source.scale[0] if source == self._mask else 1.0


def _lerp(first: Any, second: Any, factor: Any) -> Any:
    """An end that has no weight may be unknown."""
    return np.where(factor == 0, first, np.where(factor == 1, second, first + (second - first) * factor))
