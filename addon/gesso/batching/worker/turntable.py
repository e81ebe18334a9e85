"""Pictures for the review page: of the scene from four sides, or of an image."""

import base64
import math
import tempfile
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Object, Scene
from mathutils import Euler, Matrix, Vector

from gesso.scene import targets
from gesso.scene.geometry import evaluation
from gesso.scene.splats import data as splat_data

SIZE = 192
_AZIMUTHS, _ELEVATION = (30, 120, 210, 300), 20  # degrees


def pictures() -> list[str]:
    """JPEG, in Base64. They are rendered in a scene of their own, since the input's may be set up for anything."""
    shown = [obj for obj in bpy.context.view_layer.objects if obj.visible_get() and obj.type not in ("LIGHT", "CAMERA")]
    centre, radius = _bounds(shown)
    scene = _studio(shown)
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.data.type, camera.data.ortho_scale = "ORTHO", 2.1 * radius
    camera.data.clip_start, camera.data.clip_end = radius / 10, 6 * radius
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.parent, sun.rotation_euler = 1.5, camera, (-0.6, -0.6, 0)
    for obj in (camera, sun):
        scene.collection.objects.link(obj)
    scene.camera, found = camera, []
    with tempfile.TemporaryDirectory() as folder:
        for azimuth in _AZIMUTHS:
            turn = Euler(np.radians([90 - _ELEVATION, 0, azimuth])).to_matrix().to_4x4()
            camera.matrix_world = Matrix.Translation(centre) @ turn @ Matrix.Translation((0, 0, 3 * radius))
            bpy.ops.render.render(scene=scene.name)
            result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
            result.save_render(str(file := Path(folder, "side.jpg")), scene=scene)
            found.append(base64.b64encode(file.read_bytes()).decode())
    bpy.data.batch_remove([camera, camera.data, sun, sun.data, scene.world, scene, result])
    return found


def thumbnail(image: Image) -> str:
    """As `pictures`."""
    small = image.copy()
    small.scale(SIZE, SIZE)
    small.file_format = "JPEG"
    with tempfile.TemporaryDirectory() as folder:
        small.save(filepath=str(file := Path(folder, "image.jpg")))
        bpy.data.images.remove(small)
        return base64.b64encode(file.read_bytes()).decode()


def _bounds(objects: list[Object]) -> tuple[Vector, float]:
    """A centre, and half the side of a frame that holds them from every side."""
    parts = []
    for obj, place in targets.occurrences(objects):
        if splat_data.holds(obj):
            parts.append(splat_data.read(obj).means @ np.array(place)[:3, :3].T + place.translation)
        elif obj.type == "MESH":
            parts.append(evaluation.read_evaluated(obj, place=place).positions)
    points = np.concatenate(parts)
    centre, tilt = (points.min(0) + points.max(0)) / 2, math.radians(_ELEVATION)
    across, up = np.hypot(*(points - centre)[:, :2].T), np.abs(points[:, 2] - centre[2])
    return Vector(centre), max(float(np.maximum(across, up * math.cos(tilt) + across * math.sin(tilt)).max()), 1e-6)


def _studio(objects: list[Object]) -> Scene:
    scene = bpy.data.scenes.new("Turntable")
    for obj in objects:
        scene.collection.objects.link(obj)
    scene.frame_current, scene.world = bpy.context.scene.frame_current, bpy.data.worlds.new("Turntable")
    scene.world.color = 0.6, 0.6, 0.6
    for node in scene.world.node_tree.nodes if scene.world.node_tree else ():
        if node.type == "BACKGROUND":
            node.inputs["Color"].default_value = (*scene.world.color, 1)
    scene.world.cycles.sampling_method = "NONE"
    render, cycles = scene.render, scene.cycles
    render.engine, render.resolution_x, render.resolution_y, render.use_persistent_data = "CYCLES", SIZE, SIZE, True
    render.image_settings.file_format, scene.view_settings.view_transform = "JPEG", "Standard"
    cycles.samples, cycles.max_bounces, cycles.transparent_max_bounces, cycles.use_denoising = 4, 1, 256, False
    return scene
