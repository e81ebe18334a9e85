"""The mask as a tint over the paint, while it is brushed. Blender would show either the one or the other."""

from functools import cache, lru_cache
from typing import Any

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from gesso.features.texture import masks
from gesso.features.texture.ui import masking, overlays
from gesso.scene.geometry import meshes

_VERTEX = "void main() { gl_Position = transform * vec4(position, 1.0); texel = uv; }"
_FRAGMENT = "void main() { colour = vec4(1.0, 0.12, 0.03, 0.6 * texture(mask, texel).a); }"


def register() -> None:
    overlays.add(_draw)


def unregister() -> None:
    overlays.remove(_draw)
    _batch.cache_clear()
    _shader.cache_clear()


def _draw() -> None:
    context = bpy.context
    if not (masking.is_on(context) and masks.is_brushed(image := context.tool_settings.image_paint.canvas)):
        _batch.cache_clear()
        return
    obj, view, shader = context.active_object, context.region_data, _shader()
    if not (batch := _batch(obj.session_uid, context.scene.frame_current)):
        return
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.blend_set("ALPHA")
    shader.bind()
    shader.uniform_sampler("mask", gpu.texture.from_image(image))
    shader.uniform_float("transform", overlays.lifted_projection(view) @ view.view_matrix @ obj.matrix_world)
    batch.draw(shader)
    gpu.state.blend_set("NONE")
    gpu.state.depth_test_set("NONE")


@lru_cache(maxsize=1)
def _batch(_uid: int, _frame: int) -> Any:
    """Of the active object. The arguments only say when to read it again."""
    mesh = bpy.context.active_object.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    if (uvs := meshes.uv_maps(mesh).get(masking.UV_MAP)) is None:  # its modifiers have dropped them
        return None
    corners = meshes.values(mesh.loop_triangles, "loops", np.int32, 3).ravel()
    positions = meshes.positions(mesh)[meshes.corner_vertices(mesh)[corners]]
    return batch_for_shader(_shader(), "TRIS", {"position": positions, "uv": uvs[corners]})


@cache
def _shader() -> Any:
    attributes = {"position": "VEC3", "uv": "VEC2"}
    return overlays.new_shader(_VERTEX, _FRAGMENT, "mask", {"transform": "MAT4"}, attributes, {"texel": "VEC2"})
