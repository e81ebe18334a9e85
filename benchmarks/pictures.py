"""Rendering the scene with Cycles, for people to look at.

The demo uses it, so it does without torch: beside that, bpy 4.5 hangs at exit once it has exported glTF.
"""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector
from PIL import Image

from gesso.scene.geometry.evaluation import read_evaluated

BACKDROP = (236, 234, 230)


def portrait(size: int, toward_camera: tuple[float, float, float] = (0.55, -1, 0.4), samples: int = 16) -> Image.Image:
    """The visible meshes, lit softly from above. The camera and lights are gone afterwards."""
    scene = bpy.context.scene
    turn = Vector(toward_camera).to_track_quat("Z", "Y")
    shown = [obj for obj in scene.objects if obj.type == "MESH" and obj.visible_get()]
    points = np.concatenate([read_evaluated(obj).positions for obj in shown])
    in_view = points @ np.array(turn.to_matrix())
    low, high = in_view.min(0), in_view.max(0)
    reach = float((high - low).max())

    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.data.type, camera.data.ortho_scale = "ORTHO", 1.08 * float((high - low)[:2].max())
    camera.data.clip_start, camera.data.clip_end = reach / 10, reach * 4
    camera.rotation_euler = turn.to_euler()
    camera.location = turn @ Vector((*(low + high)[:2] / 2, high[2] + reach))
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle = 2.0, 0.5
    sun.rotation_euler = (turn @ Vector((-0.6, 0.8, 0.8))).to_track_quat("Z", "Y").to_euler()
    for obj in (camera, sun):
        scene.collection.objects.link(obj)
    scene.camera, scene.world = camera, bpy.data.worlds.new("Studio")
    scene.world.color = (0.5, 0.5, 0.5)
    for node in scene.world.node_tree.nodes if scene.world.node_tree else ():
        if node.type == "BACKGROUND":
            node.inputs["Color"].default_value = (*scene.world.color, 1)

    scene.render.engine, scene.cycles.samples = "CYCLES", samples
    scene.render.resolution_x = scene.render.resolution_y = size
    scene.render.film_transparent, scene.view_settings.view_transform = True, "Standard"
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder, "render.png"))
        bpy.ops.render.render(write_still=True)
        picture = Image.open(scene.render.filepath).convert("RGBA")
    bpy.data.batch_remove([camera, sun, scene.world])
    return Image.alpha_composite(Image.new("RGBA", picture.size, BACKDROP), picture).convert("RGB")


def contact_sheet(pictures: list[Image.Image], columns: int) -> Image.Image:
    size = pictures[0].width
    whole = Image.new("RGB", (columns * size, -(-len(pictures) // columns) * size), BACKDROP)
    for index, picture in enumerate(pictures):
        whole.paste(picture, (index % columns * size, index // columns * size))
    return whole
