"""Cycles, looking through one of the backend's cameras."""

import tempfile
from pathlib import Path

import bpy
import torch
from mathutils import Matrix
from torch import Tensor

from gesso_backend.rendering.camera import Camera


def place_camera(camera: Camera) -> None:
    """The scene's, which is made if need be."""
    scene, (right, up, forward) = bpy.context.scene, camera.axes(torch.device("cpu")).numpy()
    if not scene.camera:
        scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
        scene.collection.objects.link(scene.camera)
    obj = scene.camera
    obj.data.type, obj.data.ortho_scale, obj.data.clip_end = "ORTHO", camera.width, 20 * camera.width
    obj.rotation_euler = Matrix([right, up, -forward]).transposed().to_euler()
    obj.location = camera.centre[0] * right + camera.centre[1] * up - 10 * camera.width * forward


def as_cycles_sees(camera: Camera, size: int, samples: int) -> Tensor:
    """As the splat renderer gives a picture, in linear light."""
    place_camera(camera)
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", samples, False
    scene.render.resolution_x = scene.render.resolution_y = size
    scene.render.film_transparent, scene.render.image_settings.file_format = True, "OPEN_EXR"
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder, "render.exr"))
        bpy.ops.render.render(write_still=True)
        pixels = torch.tensor((image := bpy.data.images.load(scene.render.filepath)).pixels[:])
    bpy.data.images.remove(image)
    return pixels.view(size, size, 4).flip(0)
