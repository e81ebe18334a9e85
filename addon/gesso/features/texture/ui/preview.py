"""The paint forming on the mesh. It is only drawn over the viewport, so it reaches no file and no undo step."""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import bpy
import gpu
import numpy as np
from mathutils import Matrix

from gesso.features.texture.feature import TextureSteps
from gesso.features.texture.snapshot import TextureSnapshot
from gesso.features.texture.ui import overlays
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso_backend.core.messages import Preview

_VERTEX = """
void main() {
    gl_Position = transform * vec4(position, 1.0);
    texel = place;
    lighting = 0.55 + 0.45 * abs(dot(normal, toward_viewer));
}
"""
# The textures are stacked in one image, so wrapping is done by hand. The viewport takes linear colour.
_FRAGMENT = """
void main() {
    vec2 edge = 0.5 / vec2(textureSize(paint, 0).x);
    vec2 uv = clamp(fract(texel.xy), edge, 1.0 - edge);
    vec3 srgb = texture(paint, vec2(uv.x, (uv.y + round(texel.z)) / count)).rgb;
    colour = vec4(pow(srgb, vec3(2.2)) * lighting, 1.0);
}
"""

_by_snapshot: WeakKeyDictionary[TextureSnapshot, "_Overlay"] = WeakKeyDictionary()


def register() -> None:
    overlays.add(_draw)


def unregister() -> None:
    overlays.remove(_draw)
    _shader.cache_clear()


def _draw() -> None:
    for job in scheduler.jobs:
        if job.preview and isinstance(job.steps, TextureSteps):
            if job.steps.snapshot not in _by_snapshot:
                _by_snapshot[job.steps.snapshot] = _Overlay(job.steps.snapshot)
            _by_snapshot[job.steps.snapshot].draw(job.preview)


class _Overlay:
    def __init__(self, snapshot: TextureSnapshot) -> None:
        self._batches = {uid: _batch(snapshot, uid) for uid in snapshot.surfaces if snapshot.sets_of[uid]}
        self._unplace = {uid: Matrix(matrix.tolist()).inverted_safe() for uid, matrix in snapshot.matrices.items()}
        self._preview: Preview | None = None
        self._texture: Any = None

    def draw(self, preview: Preview) -> None:
        if preview is not self._preview:
            self._preview, self._texture = preview, _texture(preview)
        shader, view, objects = _shader(), bpy.context.region_data, targets.by_uid()
        gpu.state.depth_test_set("LESS_EQUAL")
        gpu.state.depth_mask_set(True)
        shader.bind()
        shader.uniform_sampler("paint", self._texture)
        shader.uniform_float("count", len(preview.textures))
        for uid, batch in self._batches.items():
            if uid in objects and objects[uid].visible_get(viewport=bpy.context.space_data):
                to_view = view.view_matrix @ objects[uid].matrix_world @ self._unplace[uid]  # follows a moved object
                shader.uniform_float("transform", overlays.lifted_projection(view) @ to_view)
                shader.uniform_float("toward_viewer", to_view[2].xyz.normalized())
                batch.draw(shader)
        gpu.state.depth_mask_set(False)
        gpu.state.depth_test_set("NONE")


def _batch(snapshot: TextureSnapshot, uid: int) -> Any:
    surface = snapshot.surfaces[uid]
    uvs, textures = snapshot.painted_uvs(uid)
    painted = textures >= 0
    uvs, textures = uvs[painted], textures[painted]
    attributes = {
        "position": surface.positions.astype(np.float32)[surface.vertices[painted].ravel()],
        "normal": surface.normals[surface.corners[painted].ravel()],
        "place": np.c_[uvs.reshape(-1, 2), textures.repeat(3).astype(np.float32)],
    }
    layout = gpu.types.GPUVertFormat()
    for name in attributes:
        layout.attr_add(id=name, comp_type="F32", len=3, fetch_mode="FLOAT")
    buffer = gpu.types.GPUVertBuf(layout, 3 * len(uvs))
    for name, values in attributes.items():
        buffer.attr_fill(name, np.ascontiguousarray(values))
    return gpu.types.GPUBatch(type="TRIS", buf=buffer)


def _texture(preview: Preview) -> Any:
    count, size = preview.textures.shape[:2]
    pixels = np.ones((count * size * size, 4), np.float32)
    pixels[:, :3] = preview.textures.reshape(-1, 3) / 255
    data = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
    return gpu.types.GPUTexture((size, count * size), format="RGBA16F", data=data)


@cache
def _shader() -> Any:
    uniforms = {"transform": "MAT4", "toward_viewer": "VEC3", "count": "FLOAT"}
    attributes = dict.fromkeys(("position", "normal", "place"), "VEC3")
    varyings = {"texel": "VEC3", "lighting": "FLOAT"}
    return overlays.new_shader(_VERTEX, _FRAGMENT, "paint", uniforms, attributes, varyings)
