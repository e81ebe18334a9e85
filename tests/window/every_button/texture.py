"""The Texture tab, and what all tabs share: takes, recipes, the style, export and failures."""

import bmesh
import bpy
import numpy as np

import gesso
from gesso.features.texture import masks
from gesso.jobs import scheduler
from gesso.scene.history import fading
from gesso.ui import prefs
from gesso.ui.inputs import fade_slider
from tests.window import acting
from tests.window.acting import browse, choose, click, fill, finished, press, section, shot, until, working
from tests.window.finding import FOLDER
from tests.window.staging import PICTURE, add_monkey, monkey, scene, solid


def shown(obj):
    return [take.shown for take in gesso.takes(obj)]


def drafts_and_finish():
    """Nothing here may need scrolling."""
    add_monkey()
    yield from click("Auto", "Starter")
    settings = scene().gesso
    settings.size, settings.refine, settings.use_views, settings.views = "512", False, True, 4
    yield from fill("prompt", "endless, " + "and a long prompt that no field of one line could show " * 2, end=None)
    yield from shot("texture-typing")
    yield from acting.key("RET")
    with acting.paused():
        yield from click("Generate")
        yield from click("Cancel")
    assert scheduler.jobs[-1].cancelled
    assert not prefs.preferences().explain_starter
    yield from fill("prompt", "stripes")
    yield from click("Words It Knows", "mossy")
    assert settings.prompt == "stripes mossy"
    yield from click("4 Drafts")
    yield from working("texture-2-working", 0.3)
    yield from finished()
    yield from click("Draft 4")
    yield from click("Draft 2")
    yield from click("Flip")
    assert shown(monkey()) == [False, False, False, True]
    yield from press("T", alt=True)
    assert shown(monkey()) == [False, True, False, False]
    yield from shot("texture-drafts")
    yield from click("Finish Draft 2")
    yield from finished()
    yield from shot("texture-3-finished")
    yield from click("Notes")
    yield from shot("texture-notes")
    yield from acting.key("ESC")


def takes_and_recipes():
    yield from click("Other Takes")
    yield from click("Draft 1")
    yield from click("This Take", "Delete")
    yield from click("Original")
    assert shown(monkey()) == [False] * 4
    yield from click("Take 4")
    yield from click("This Take", "Delete Others")
    yield from click("Earlier Prompts", "stripes mossy")
    yield from click("This Take", "Reuse Settings")
    assert scene().gesso.use_seed
    yield from click("use_seed")
    yield from click("This Take", "Save Recipe")
    yield from browse(FOLDER / "look.json")
    (maps := FOLDER / "maps").mkdir()
    yield from section("Files")
    yield from click("Export Textures", scroll=True)
    yield from browse(maps)
    assert list(maps.glob("*.png"))
    yield from click("Unreal", scroll=True)
    yield from browse(FOLDER / "monkey.fbx")
    yield from until(lambda: (FOLDER / "monkey.fbx").exists(), 90)
    yield from shot("texture-exported")
    for button in ("Open Recipe", "Pin a Recipe's Style"):
        yield from click(button, scroll=True)
        yield from browse(FOLDER / "look.json")
    yield from section("Files")
    yield from acting.scroll_up()
    yield from click("Style of look")
    scene().gesso.use_seed = False
    yield from click("This Take", "Pin as the Scene's Style")
    yield from shot("texture-pinned")
    yield from click("pinned")
    assert not scene().gesso_style.pinned


def mask_and_fade():
    def painted():
        return np.array(masks.of(monkey()).pixels)[3::4].any()

    def opacity():
        return fading.amount_of([monkey()], gesso.takes(monkey())[-1])

    yield from fill("prompt", "blue")
    yield from acting.move_into("WINDOW")
    yield from choose("RIGHTMOUSE", "Gesso", "Paint Mask")
    yield from finished()
    yield from acting.brush_stroke(0.42, 0.6)
    assert painted()
    yield from click("Clear")
    assert not painted()
    yield from acting.brush_stroke(0.42, 0.6)
    yield from press("TAB")  # any way out of the mode puts things back
    yield from press("TAB")
    with acting.in_view():
        bpy.ops.object.mode_set(mode="OBJECT")
    yield from until(lambda: monkey().data.uv_layers.keys() == ["UVMap"], 20)
    yield from click("Paint Mask")
    for shift in (False, False, True, True):
        yield from press("Z", ctrl=True, shift=shift)
        yield 0.5
        assert monkey().mode == "OBJECT" or scene().tool_settings.image_paint.canvas == masks.of(monkey())
    if monkey().mode == "OBJECT":
        yield from click("Paint Mask")
    yield from click("Done")
    yield from click("Paint Mask")
    yield from shot("texture-mask")
    yield from click("Generate")
    solid()
    yield from finished()
    assert (monkey().mode, monkey().data.uv_layers.keys()) == ("OBJECT", ["UVMap"])
    yield from press("Z", ctrl=True)
    assert (len(gesso.takes(monkey())), painted()) == (1, True), "an undo keeps the strokes"
    assert (monkey().mode, scene().tool_settings.image_paint.canvas) == ("TEXTURE_PAINT", masks.of(monkey()))
    yield from press("Z", ctrl=True, shift=True)
    assert (monkey().mode, monkey().data.uv_layers.keys()) == ("OBJECT", ["UVMap"])
    assert scene().tool_settings.image_paint.canvas is None
    ((x, y),) = yield from acting.find("gesso_fade")
    fade_slider._REST_SECONDS = 5  # or a frame that is drawn slowly would count as a rest, and be an undo step
    yield from acting.drag([(x + step, y) for step in (170, 150, 120, 70)])
    yield from until(lambda: opacity() == bpy.context.window_manager.gesso_fade < 0.8, 30)
    yield from shot("texture-faded")
    yield from press("Z", ctrl=True)
    assert opacity() == 1


def faces_and_failures():
    scene().gesso.region = "all"
    yield from press("TAB")
    mesh = bmesh.from_edit_mesh(monkey().data)
    with acting.in_view():
        bpy.ops.mesh.select_all(action="DESELECT")
    next(iter(mesh.faces)).select_set(True)
    bmesh.update_edit_mesh(monkey().data)
    yield from shot("texture-faces")
    yield from click("Paint Only This Face")
    assert scene().gesso.region == "faces"
    yield from press("TAB")
    scene().gesso.region, scene().gesso.prompt = "all", "bug"
    yield from click("Generate")
    yield from until(lambda: scheduler.jobs[-1].error, 90)
    yield from shot("texture-failed")
    yield from click("Close")
    scene().gesso.prompt = "red"
    with acting.paused():
        yield from click("Generate")
        monkey().data.vertices[0].co.z += 0.01
    yield from until(lambda: scheduler.jobs[-1].held)
    yield from shot("texture-held")
    yield from click("Apply Anyway")
    assert scheduler.jobs[-1].outcome


def sections():
    settings = scene().gesso
    gesso.models.add(FOLDER / "ink.safetensors")
    yield from section("Style")
    yield from click("Add LoRA", scroll=True)
    yield from click("Use as Gesso's Picture", scroll=True)
    yield from browse(PICTURE)
    assert settings.keywords()["reference"] == str(PICTURE)
    yield from shot("texture-style")
    yield from click("Remove", scroll=True)
    settings.reference_image = None
    yield from click("Pin for Every Tab", scroll=True)
    scene().gesso_style.pinned = False
    yield from section("Style")
    yield from section("Direction")
    yield from click("Add Prompt for a Part", scroll=True)
    yield from click("Remove", scroll=True)
    yield from section("Direction")
    yield from section("Cameras")
    yield from click("Show Cameras", scroll=True)
    yield from finished()
    yield from click("From This View", scroll=True)
    scene().camera = bpy.data.objects["View"]
    yield from click("Remove Camera", scroll=True)
    yield from click("Add Cameras", scroll=True)
    assert settings.keywords()["cameras"] == ["View"]
    settings.use_cameras = False
    bpy.data.batch_remove([obj for obj in scene().objects if obj.type == "CAMERA"])
    for title in ("Cameras", "Maps", "Advanced"):
        yield from section(title)
    yield from acting.wheel("WHEELDOWNMOUSE", 40)
    yield from shot("texture-advanced")
    for title in ("Advanced", "Maps"):
        yield from section(title)
    yield from acting.scroll_up()


PARTS = (drafts_and_finish, takes_and_recipes, mask_and_fade, faces_and_failures, sections)
