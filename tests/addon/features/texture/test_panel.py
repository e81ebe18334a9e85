"""The panel's logic. tests/window clicks the real thing."""

import bpy
import pytest

from gesso import ui
from gesso.features.texture.ui.panel import GESSO_OT_generate
from gesso.jobs import scheduler
from gesso_backend.features.texture.spec import TextureOptions
from tests.support.scenes import add, paint, pixels, state
from tests.support.waiting import until


@pytest.fixture(scope="module", autouse=True)
def registered():
    ui.register()
    yield
    ui.unregister()


def test_the_panels_defaults_are_the_functions():
    bpy.context.scene.gesso.prompt = "moss"
    assert TextureOptions(**bpy.context.scene.gesso.keywords()) == TextureOptions("moss")


def test_generate_paints_what_the_function_paints():
    cube, settings = add(), bpy.context.scene.gesso
    settings.prompt, settings.size, settings.method, settings.refine = "position", "512", "interlaced", False
    settings.use_seed, settings.seed, settings.use_views, settings.views = True, 5, True, 6
    assert bpy.ops.gesso.generate() == {"FINISHED"}
    clicked = scheduler.jobs[-1].result()
    texels = pixels(clicked.images[0])
    called = paint(cube, "position", size=512, seed=5, method="interlaced")
    assert called.recipe == clicked.recipe
    assert (pixels(called.images[0]) == texels).all()


def test_a_disabled_button_says_why():
    settings = bpy.context.scene.gesso
    assert "The prompt is empty" in GESSO_OT_generate.why_disabled(bpy.context)
    for word in ("mossy", "stone"):
        bpy.ops.gesso.add_word(word=word)
    assert settings.prompt == "mossy stone"
    assert "No mesh is selected" in GESSO_OT_generate.why_disabled(bpy.context)
    add()
    assert bpy.ops.gesso.generate.poll()
    settings.model = "sd15"
    assert "is not installed" in GESSO_OT_generate.why_disabled(bpy.context)
    assert not bpy.ops.gesso.generate.poll()


def test_cancel_leaves_no_trace():
    add()
    bpy.context.scene.gesso.prompt = "endless"
    before = state()
    bpy.ops.gesso.generate()
    (job,) = scheduler.jobs
    until(lambda: job.progress > 0)
    bpy.ops.gesso.cancel(job=0)
    assert (job.cancelled, state()) == (True, before)


def test_settings_survive_save_and_reload(tmp_path):
    settings = bpy.context.scene.gesso
    settings.prompt, settings.model, settings.method = "苔" * 4000, "starter", "sequential"
    before = settings.keywords()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert bpy.context.scene.gesso.keywords() == before
    assert len(before["prompt"]) == 4000
