"""From a clean profile to a painted mesh, and the preferences."""

import os
import site
import sys
from pathlib import Path

import bpy

import gesso
from gesso.jobs import scheduler
from gesso.ui import prefs
from gesso_backend.core.registry import catalogue
from tests.window.acting import WINDOW, click, open_sidebar, play, press, say, shot, until, view

# Down from the top of the sidebar, in pixels.
ONLINE, SET_UP = 100, 70
PROMPT, WORDS, GENERATE, CANCEL, ADVANCED = 42, 249, 312, 372, 523


def results():
    return [image for image in bpy.data.images if "gesso_recipe" in image]


def suzanne():
    return next(obj for obj in bpy.data.objects if obj.type == "MESH")


def prepare():
    bpy.data.batch_remove(bpy.data.objects)
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.mesh.primitive_monkey_add(calc_uvs=False)
        suzanne().modifiers.new("Subdivision", "SUBSURF").levels = 2
        suzanne().data.shade_smooth()
        bpy.ops.ed.undo_push()
    space = view().spaces.active
    space.region_3d.view_distance, space.region_3d.view_location = 5.5, (0.3, 0, 0)
    space.region_3d.view_rotation = (0.75, 0.62, 0.15, 0.18)
    space.region_3d.view_rotation.normalize()
    yield from open_sidebar()


def site_packages():
    return sorted(str(path) for folder in site.getsitepackages() for path in Path(folder).glob("*"))


def set_up():
    if os.environ.get("GESSO_PYTHON"):
        return
    before = site_packages()
    prefs.preferences().build = "default"
    yield from shot("0-offline")
    yield from click(ONLINE)
    assert bpy.app.online_access
    yield from click(SET_UP)
    yield from shot("0-offer")
    say("INPUT", "key", "Return")
    yield from until(lambda: scheduler.tasks)
    (task,) = scheduler.tasks.values()
    yield from until(lambda: task.status.fraction > 0.2 or not task.active, 1800)
    yield from shot("0-setting-up")
    yield from until(lambda: not task.active, 1800)
    assert task.outcome, task.error
    yield from shot("0-ready")
    assert site_packages() == before
    assert "torch" not in sys.modules
    with bpy.context.temp_override(window=WINDOW):
        bpy.ops.gesso.end_task(subject=gesso.backend.SETUP)


def generate_and_undo():
    yield from shot("1-disabled")
    yield from click(PROMPT)
    say("INPUT", "type", "mossy cobblestone")
    say("INPUT", "key", "Return")
    yield from until(lambda: bpy.context.scene.gesso.prompt == "mossy cobblestone")
    yield from click(WORDS)
    yield from shot("2-words")
    yield from press("Escape")

    yield from click(GENERATE)
    (job,) = scheduler.jobs
    yield from until(lambda: job.preview and job.status.fraction > 0.45)
    assert not results(), "a preview is no data"
    yield from shot("3-during")
    yield from until(lambda: not job.active)
    assert job.outcome, job.error
    assert suzanne().data.uv_layers.keys() == ["Gesso"]
    assert view().spaces.active.shading.type == "MATERIAL"
    yield 25  # for a software renderer to compile the material
    yield from shot("4-after")

    yield from press("ctrl+z")
    yield from until(lambda: not results())
    assert not suzanne().material_slots
    assert not suzanne().data.uv_layers
    assert bpy.context.scene.gesso.prompt == "mossy cobblestone", "one undo takes back the paint alone"
    yield from shot("5-undone")
    view().spaces.active.shading.type = "SOLID"  # which is quicker to draw


def cancel():
    yield from click(GENERATE)
    yield from until(lambda: scheduler.jobs[-1].active, 30)  # on a busy machine, the click takes a while
    (job,) = scheduler.jobs
    yield from until(lambda: job.preview)
    yield from click(CANCEL)
    yield from until(lambda: not job.active)
    assert (job.cancelled, results()) == (True, [])


def edit_in_mid_job():
    job = gesso.texture(suzanne(), "gold", size=256, views=2, steps=30, refine=False, wait=False)
    yield from until(lambda: job.preview)
    suzanne().data.vertices[0].co.z += 0.1
    yield from until(lambda: not job.active)
    assert job.held
    yield from shot("6-held")
    job.cancel()


def advanced_and_unknown_words():
    bpy.context.scene.gesso.prompt, bpy.context.scene.gesso.use_steps = "a dragon", True
    view().tag_redraw()
    yield 1
    yield from click(ADVANCED)
    yield from shot("7-advanced")


def console():
    view().type = "CONSOLE"
    yield from press("Home")
    say("INPUT", "type", "import gesso; gesso.texture(C.object, 'gold', size=256, views=2, steps=2)")
    say("INPUT", "key", "Return")
    yield from until(results)
    view().type = "VIEW_3D"
    yield from press("ctrl+z")
    yield from until(lambda: not results())


def preferences():
    view().type = "PREFERENCES"
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.screen.screen_full_area()
    bpy.context.preferences.active_section, bpy.context.window_manager.addon_search = "ADDONS", "Gesso"
    bpy.ops.preferences.addon_expand(module=prefs.EXTENSION)
    yield from shot("8-preferences")
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.gesso.get_model("INVOKE_DEFAULT", name="dinov2-small")
    yield from shot("8-licence")
    say("INPUT", "key", "Return")
    yield from until(lambda: catalogue.model("dinov2-small").installed)
    yield from until(lambda: not any(task.active for task in scheduler.tasks.values()))
    report = gesso.backend.doctor(wait=False)
    yield from until(lambda: not report.active)
    assert report.outcome.text == "Gesso works.", report.outcome
    yield from shot("8-doctor")


play(prepare, set_up, generate_and_undo, cancel, edit_in_mid_job, advanced_and_unknown_words, console, preferences)
