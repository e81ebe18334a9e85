"""From a clean profile to a painted mesh, with the starter."""

import os
import site
import sys
from pathlib import Path

import bpy

import gesso
from gesso.jobs import scheduler
from gesso.ui import prefs
from tests.window import acting
from tests.window.acting import click, finished, press, shot, until, view


def results():
    return [image for image in bpy.data.images if "gesso_recipe" in image]


def suzanne():
    return next(obj for obj in bpy.data.objects if obj.type == "MESH")


def site_packages():
    return sorted(str(path) for folder in site.getsitepackages() for path in Path(folder).glob("*"))


def prepare():
    bpy.data.batch_remove(bpy.data.objects)
    with acting.in_view():
        bpy.ops.mesh.primitive_monkey_add(calc_uvs=False)
        suzanne().modifiers.new("Subdivision", "SUBSURF").levels = 2
        suzanne().data.shade_smooth()
        bpy.ops.ed.undo_push()
    acting.look(4.6, (0.4, 0, 0), (80, 0, 25))
    view().spaces.active.overlay.show_cursor = False
    yield from acting.open_sidebar()


def set_up():
    if os.environ.get("GESSO_PYTHON"):
        return
    before = site_packages()
    prefs.preferences().build = "default"
    yield from shot("0-offline")
    yield from click("Allow Online Access")
    yield from click("Set Up")
    yield from shot("0-offer")
    yield from acting.key("RET")
    (task,) = scheduler.tasks.values()
    yield from until(lambda: task.status.fraction > 0.2 or not task.active, 1800)
    yield from shot("0-setting-up")
    yield from until(lambda: not task.active, 1800)
    assert task.outcome, task.error
    yield from shot("0-ready")
    assert site_packages() == before
    assert "torch" not in sys.modules


def generate_and_undo():
    yield from shot("1-empty")
    yield from acting.fill("prompt", "mossy cobblestone")
    yield from click("Generate")
    (job,) = scheduler.jobs
    yield from until(lambda: job.preview)
    yield from acting.working("2-working", 0.45)
    assert not results(), "a preview is no data"
    yield from finished()
    assert suzanne().data.uv_layers.keys() == ["Gesso"]
    assert view().spaces.active.shading.type == "MATERIAL"
    yield from shot("3-finished")

    yield from press("Z", ctrl=True)
    assert not (results() or suzanne().material_slots or suzanne().data.uv_layers)
    assert bpy.context.scene.gesso.prompt == "mossy cobblestone", "one undo takes back the paint alone"


def drafts():
    yield from click("4 Drafts")
    yield from finished()
    yield from click("Draft 2")
    yield from acting.drawn()
    yield from shot("4-drafts")


def undo_in_the_console():
    count, view().type = len(results()), "CONSOLE"
    yield from press("HOME")
    yield from acting.type_text("import gesso; gesso.texture(C.object, 'gold', size=256, views=2, steps=2)")
    yield from until(lambda: len(results()) > count)
    yield from shot("5-console")
    view().spaces[1].shading.type, view().type = "SOLID", "VIEW_3D"
    yield from press("Z", ctrl=True)
    assert len(results()) == count


def remove_the_backend():
    if os.environ.get("GESSO_PYTHON"):
        return
    yield from click("Model", "Get Models", nth=1)
    yield from until(lambda: view().type == "PREFERENCES", 20)
    prefs.preferences().page = "BACKEND"
    yield from click("Remove")
    yield from acting.key("RET")
    yield from until(lambda: not scheduler.busy_with(gesso.backend.SETUP))
    assert (yield from acting.find("Set Up"))


acting.play(prepare, set_up, generate_and_undo, drafts, undo_in_the_console, remove_the_backend)
