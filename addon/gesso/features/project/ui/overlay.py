"""The picture, half transparent over the viewport, for aiming."""

from contextlib import suppress

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from gesso.features.texture.ui import overlays
from gesso.scene import cameras
from gesso_backend.core.errors import GessoError

_OPACITY = 0.7
_CORNERS = [(0, 0), (1, 0), (1, 1), (0, 1)]


def register() -> None:
    overlays.add(_draw)


def unregister() -> None:
    overlays.remove(_draw)


def _draw() -> None:
    settings = bpy.context.scene.gesso_project
    if not (settings.show_picture and (image := settings.image) and image.size[0]):
        return
    with suppress(GessoError):  # which the panel explains
        camera = cameras.read(settings.camera or cameras.current())
        camera = camera.for_picture(image.size[0] / image.size[1], settings.scale)
        # In the camera's space, a little past where it starts to see.
        distance = max(2 * camera.clip_start, min(1, camera.clip_end / 2))
        (width, height), grown = camera.sides, distance if camera.perspective else 1
        left, bottom = camera.shift_x * camera.span - width / 2, camera.shift_y * camera.span - height / 2
        corners = [(grown * (left + u * width), grown * (bottom + v * height), -distance) for u, v in _CORNERS]
        shader = gpu.shader.from_builtin("IMAGE_COLOR")
        with gpu.matrix.push_pop():
            gpu.matrix.multiply_matrix(Matrix(camera.matrix.tolist()))
            gpu.state.blend_set("ALPHA")
            shader.uniform_sampler("image", gpu.texture.from_image(image))
            shader.uniform_float("color", (1, 1, 1, _OPACITY))
            triangles = [(0, 1, 2), (0, 2, 3)]
            uvs = ((np.array(_CORNERS) * (np.array(image.size) - 1) + 0.5) / image.size).tolist()  # or its edges wrap
            batch_for_shader(shader, "TRIS", {"pos": corners, "texCoord": uvs}, indices=triangles).draw(shader)
            gpu.state.blend_set("NONE")
