"""What Gesso's drawings over the viewport share."""

from collections.abc import Callable, Mapping
from typing import Any

import bpy
import gpu
from mathutils import Matrix

_LIFT = 0.002  # towards the viewer, as a share of the distance, to win the depth test against the mesh itself

_handlers: dict[Callable[[], None], object] = {}


def add(draw: Callable[[], None]) -> None:
    _handlers[draw] = bpy.types.SpaceView3D.draw_handler_add(draw, (), "WINDOW", "POST_VIEW")


def remove(draw: Callable[[], None]) -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handlers.pop(draw), "WINDOW")


def lifted_projection(view: bpy.types.RegionView3D) -> Matrix:
    if view.is_perspective:
        return view.window_matrix @ Matrix.Scale(1 - _LIFT, 4)  # scaling about the eye moves nothing on the screen
    return view.window_matrix @ Matrix.Translation((0, 0, _LIFT * view.view_distance))


def new_shader(
    vertex: str,
    fragment: str,
    sampler: str,
    uniforms: Mapping[str, str],
    attributes: Mapping[str, str],
    varyings: Mapping[str, str],
) -> Any:
    """From the two stages' sources, and their variables' types by name. The fragment stage writes `colour`."""
    info, between = gpu.types.GPUShaderCreateInfo(), gpu.types.GPUStageInterfaceInfo(f"gesso_{sampler}")
    for name, kind in uniforms.items():
        info.push_constant(kind, name)
    for slot, (name, kind) in enumerate(attributes.items()):
        info.vertex_in(slot, kind, name)
    for name, kind in varyings.items():
        between.smooth(kind, name)
    info.sampler(0, "FLOAT_2D", sampler)
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "colour")
    info.vertex_source(vertex)
    info.fragment_source(fragment)
    return gpu.shader.create_from_info(info)
