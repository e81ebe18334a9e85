"""docs/room.md, as it stands there."""

import re

import bpy
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.support import ROOT


def run(folder, density=128):
    """The open .blend is in that folder. Returns the tutorial's variables."""
    label, names = Image.new("RGBA", (512, 256)), {}
    pen = ImageDraw.Draw(label)
    pen.rounded_rectangle((8, 8, 504, 248), 24, "ivory", "black", 10)
    pen.text((256, 128), "FRAGILE", "black", ImageFont.load_default(100), anchor="mm", stroke_width=2)
    label.save(folder / "label.png")
    for example in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/room.md").read_text(encoding="utf-8")):
        exec(example.replace("density=128", f"density={density}"), names)
    return names


def renders(folder, width, samples):
    """From its camera, and from the opposite corner."""
    scene, pictures = bpy.context.scene, []
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", samples, samples > 8
    scene.render.resolution_x, scene.render.resolution_y = width, width * 2 // 3
    scene.render.filepath, scene.view_settings.view_transform = str(folder / "render.png"), "Standard"
    for _ in range(2):
        bpy.ops.render.render(write_still=True)
        pictures.append(np.array(Image.open(scene.render.filepath).convert("RGB")))
        scene.camera.location, scene.camera.rotation_euler.z = (3.4, 2.5, 1.6), np.radians(122)
    return pictures
