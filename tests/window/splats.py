"""The Splats panel, docs/splats.md: import a capture, crop it, export it, and fit a mesh."""

from pathlib import Path

import bpy

from gesso.scene.splats import data
from tests.window.acting import WINDOW, click, finished, open_sidebar, operate, play, press, shot, view

PAINT, SPLATS = 12, 64
ROBOT = Path(__file__).parents[3] / "shared/assets/splats/playbot_sh.ply"


def counts():
    return sorted(data.count(obj) for obj in bpy.context.view_layer.objects if data.holds(obj) and obj.visible_get())


def import_and_crop():
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    view().spaces.active.region_3d.view_distance, view().spaces.active.region_3d.view_location = 4, (0.3, 0.2, 0.4)
    yield from open_sidebar()
    yield from click(PAINT)
    yield from click(SPLATS)
    yield from operate("import_splats", filepath=str(ROBOT))
    yield 20
    yield from shot("1-imported")
    bpy.data.objects["playbot_sh"].select_set(True)
    yield from operate("add_crop_box")
    box = bpy.context.scene.gesso_splats.box
    box.location, box.scale = (0, 0, 0.7), (0.6, 0.6, 0.55)
    bpy.ops.ed.undo_push()
    yield from operate("crop_splats")
    assert counts()[0] < 4000
    for down in (437, 412):
        yield from click(down)
    yield from shot("2-cropped")
    yield from press("ctrl+z")
    assert counts() == [8406]
    yield from press("ctrl+shift+z")


def fit_a_mesh():
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.mesh.primitive_monkey_add(size=0.8, location=(0.9, 0.6, 0.5))
    settings = bpy.context.scene.gesso_splats
    settings.use_count, settings.count, settings.iterations, settings.use_light = True, 3000, 30, True
    yield from operate("to_splats")
    bpy.data.objects["Suzanne"].hide_set(True)
    yield from finished()
    assert len(counts()) == 2
    yield from shot("3-fitted")


def export():
    bpy.data.objects["Suzanne_splats"].select_set(True)
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.gesso.export_splats("INVOKE_DEFAULT")
    yield 5
    yield from shot("4-export")


play(import_and_crop, fit_a_mesh, export)
