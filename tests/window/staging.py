"""For scripts inside the window: the scene that they act on."""

from pathlib import Path

import bpy

import gesso
from tests.window import acting
from tests.window.acting import view

PICTURE = Path(__file__).parents[2] / "docs/images/splats.jpg"


def scene():
    return bpy.context.scene


def monkey():
    return bpy.data.objects["Suzanne"]


def select(*objects):
    for obj in scene().objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = next(iter(objects), None)


def solid():
    """Far quicker to draw than Material Preview."""
    shading = view().spaces.active.shading
    shading.type = "SOLID"
    shading.color_type = "TEXTURE"


def generated(kind):
    return [obj for obj in scene().objects if "gesso_shapes" in obj and gesso.takes(obj)[0].kind == kind]


def add_monkey():
    with acting.in_view():
        bpy.ops.mesh.primitive_monkey_add()
