"""Cameras, a projection from the viewport and a tileable material, in a small room."""

from math import radians

import bpy
import numpy as np
from mathutils import Euler

import gesso
from gesso.jobs import scheduler
from tests.window.acting import click, finished, open_sidebar, operate, play, shot, view

PAINT, CAMERAS, TAKES, PROJECT, MATERIAL = 12, 412, 40, 118, 144


def room():
    return bpy.data.objects["Cube"]


def look(distance, *degrees):
    region = view().spaces.active.region_3d
    region.view_distance, region.view_location = distance, (0, 0, 1.5)
    region.view_rotation = Euler([*map(radians, degrees)]).to_quaternion()
    yield 1


def show_cameras():
    room().scale, room().location = (2, 1.5, 1.5), (0, 0, 1.5)
    room().data.flip_normals()
    view().spaces.active.shading.show_backface_culling = True
    settings = bpy.context.scene.gesso
    settings.prompt, settings.size = "red brick", "512"
    yield from look(9, 60, 0, 30)
    yield from open_sidebar()
    yield from click(CAMERAS)
    yield from operate("show_cameras")
    yield from finished()
    assert len(settings.cameras) > 4
    yield from shot("1-cameras")


def paint_from_this_view():
    bpy.data.collections["Gesso Cameras"].hide_viewport = True
    yield from look(0.5, 85, 0, 30)
    yield from operate("camera_from_view")
    yield from operate("generate")
    yield from finished()
    assert scheduler.jobs[-1].result().recipe["options"]["cameras"] == ["View"]
    yield from shot("2-from-this-view")
    yield from click(PAINT)


def project():
    arrow = np.ones((64, 128, 4), np.float32) * (0.1, 0.3, 1, 1)
    arrow[..., 3] = np.abs(np.arange(64) - 32)[:, None] < np.arange(128) / 4
    settings = bpy.context.scene.gesso_project
    settings.image = bpy.data.images.new("Arrow", 128, 64, alpha=True)
    settings.image.pixels.foreach_set(arrow.astype(np.float32).ravel())
    settings.scale, settings.show_picture = 0.3, True
    yield from click(TAKES)
    yield from click(PROJECT)
    yield from shot("3-aiming")
    yield from operate("project")
    yield from finished()
    assert [take.kind for take in gesso.takes(room())] == ["texture", "project"]
    yield from shot("4-projected")
    yield from click(PROJECT)


def material():
    settings = bpy.context.scene.gesso_material
    settings.prompt, settings.size = "cobblestone", "512"
    yield from click(MATERIAL)
    yield from operate("generate_material")
    yield from finished()
    assert scheduler.jobs[-1].result().material.asset_data
    yield from shot("5-material")


play(show_cameras, paint_from_this_view, project, material)
