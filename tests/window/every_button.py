"""Every tab empty, working and finished, and a click on every button. The models are the tests' stand-ins."""

import os
from pathlib import Path

import bmesh
import bpy
import numpy as np

import gesso
from gesso import ui
from gesso.features.texture import masks
from gesso.jobs import scheduler
from gesso.scene.history import fading
from gesso.scene.splats import data
from gesso.ui import prefs
from gesso_backend.core import paths
from gesso_backend.core.registry.user_models import user_models
from tests.window import acting, finding
from tests.window.acting import browse, choose, click, fill, finished, press, section, shot, until, view, working

FOLDER, PICTURE = finding.FOLDER, Path(__file__).parents[2] / "docs/images/splats.jpg"
# Left to first_run, where there is a backend to set up and a model to download.
ELSEWHERE = {"gesso.set_up", "gesso.remove_backend"}


def scene():
    return bpy.context.scene


def monkey():
    return bpy.data.objects["Suzanne"]


def shown(obj):
    return [take.shown for take in gesso.takes(obj)]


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


def empty_tabs():
    bpy.data.batch_remove(bpy.data.objects)
    solid()
    acting.look(5, (0.5, 0.3, 0))
    yield from acting.open_sidebar()
    yield from click("Auto", "Starter")
    for tab in ("mesh", "splats", "project", "material", "relief", "town", "batch", "texture"):
        yield from click(tab)
        assert bpy.context.window_manager.gesso_tab == tab
        yield from shot(f"{tab}-1-empty")


def drafts_and_finish():
    """Nothing here may need scrolling."""
    with acting.in_view():
        bpy.ops.mesh.primitive_monkey_add()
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
    yield from acting.drag([(x + step, y) for step in (170, 150, 120, 70)])
    yield from until(lambda: opacity() == bpy.context.window_manager.gesso_fade < 0.8, 30)
    faded = opacity()
    yield from shot("texture-faded")
    yield from press("Z", ctrl=True)
    assert opacity() > faded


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


def library():
    yield from click("Starter", "Get Models")
    yield from until(lambda: view().type == "PREFERENCES", 20)
    yield 1
    yield from shot("preferences-models")
    yield from click("Download")
    yield from shot("preferences-download")
    yield from acting.key("ESC")
    yield from click("Add File or Folder", scroll=True)
    yield from browse(FOLDER / "ink.safetensors")
    yield from until(lambda: not any(task.active for task in scheduler.tasks.values()))
    yield from acting.scroll_up()
    yield from click("Remove", scroll=True)
    assert not user_models()
    gesso.models.add(FOLDER / "ink.safetensors")
    prefs.preferences().page = "BACKEND"
    yield from acting.scroll_up()
    yield from click("Doctor")
    yield from until(lambda: not scheduler.busy_with(gesso.backend.DOCTOR))
    yield from shot("preferences-backend")
    yield from click("Copy Report", scroll=True)
    assert "Blender" in bpy.context.window_manager.clipboard
    yield from acting.scroll_up()
    yield from click("Cancel or Close")
    home = os.environ.pop("GESSO_HOME")  # which disables the button
    yield from click(str(paths.home()))
    yield from until(lambda: view().type == "FILE_BROWSER", 20)
    os.environ["GESSO_HOME"] = home
    yield from press("ESC")
    with acting.in_view():
        bpy.ops.wm.window_close()
    yield 1


def sections():
    settings = scene().gesso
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


def project_and_material():
    yield from click("project")
    yield from acting.drop(PICTURE)
    scene().gesso_project.size = "512"
    yield from click("show_picture")
    yield from section("Fill")
    yield from click("Auto", "Starter", scroll=True)
    yield from section("Fill")
    yield from acting.scroll_up()
    with acting.paused():
        yield from click("Project")
        yield from shot("project-2-working")
    yield from finished()
    yield from shot("project-3-finished")
    yield from acting.move_into("WINDOW")
    yield from choose("RIGHTMOUSE", "Gesso", "Material...")
    scene().gesso_material.size = "512"
    yield from click("Auto", "Starter")
    yield from fill("prompt", "planks")
    with acting.paused():
        yield from click("Generate")
        yield from shot("material-2-working")
    yield from finished()
    yield from shot("material-3-finished")


def batch():
    def states():
        return [str(row.state) for row in scheduler.tasks[scheduler.BATCH].rows]

    scene().gesso_batch.output = str(FOLDER / "Résultats")
    yield from click("batch")
    for button in ("+ Material", "+ Paint", "+ Paint", "Remove from the Queue"):
        yield from click(button)
    yield from shot("batch-queue")
    yield from click("Run")
    yield from click("Cancel This Job", nth=1)
    yield from until(lambda: states()[0] == "running")
    yield from shot("batch-2-working")
    yield from until(lambda: not scheduler.busy_with(scheduler.BATCH))
    yield from shot("batch-3-finished")
    assert states() == ["done", "cancelled"]
    yield from click("Retry")
    yield from click("Cancel the Batch")
    yield from click("Close")


def mesh():
    settings = scene().gesso_mesh
    monkey().hide_set(True)
    acting.look(2.8, (0.3, 0.2, 0.45))
    settings.size, settings.triangles, settings.takes = "512", 500, 2
    yield from click("mesh")
    yield from fill("prompt", "red cup")
    yield from click("Draw the Prompt")
    yield from finished()
    assert settings.image
    yield from shot("mesh-drawn")
    yield from acting.drop(PICTURE)
    yield from click("Add Another Side")
    settings.image = None
    yield from section("Advanced")
    yield from acting.wheel("WHEELDOWNMOUSE", 40)
    yield from click("Painter", "MV-Adapter (not installed)", nth=1)
    yield from click("Painter", "Starter", nth=1)
    yield from section("Advanced")
    yield from acting.scroll_up()
    yield from click("Shape Generator", "Auto")
    yield from click("2 Takes")
    yield from working("mesh-2-working")
    yield from finished()
    yield from click("Take 2")
    yield from shot("mesh-3-finished")
    yield from click("Select the Result")
    yield from click("mesh")
    yield from click("Retexture", scroll=True)
    yield from finished()


def splats():
    settings, (cup,) = scene().gesso_splats, generated("mesh")
    settings.use_count, settings.count, settings.iterations, settings.budget = True, 300, 0, 150
    yield from acting.scroll_up()
    yield from click("splats")
    yield from section("Convert")
    yield from click("Meshes to Splats", scroll=True)
    yield from finished()
    cup.hide_set(True)
    select(*generated("splats"))
    yield from click("Splats to Mesh", scroll=True)
    scheduler.jobs[-1].cancel()
    bpy.data.batch_remove(generated("splats"))
    yield from section("Convert")
    yield from acting.scroll_up()
    yield from click("Generate")
    yield from working("splats-2-working")
    yield from finished()
    yield from shot("splats-3-finished")
    yield from click("Select the Result")
    yield from click("Export Splats")
    yield from browse(FOLDER / "cup.ply")
    yield from section("Edit")
    for button in ("Remove Floaters", "Thin", "Add a Box", "Keep Inside"):
        select(next(obj for obj in scene().objects if data.holds(obj) and obj.visible_get()))
        yield from click(button, scroll=True)
    yield from section("Edit")
    count = len(scene().objects)
    yield from acting.move_into("WINDOW")
    yield from choose("A", "Gesso", "Splats from a File...", shift=True)
    yield from browse(FOLDER / "cup.ply")
    gesso.export_splats(generated("splats")[0], FOLDER / "cup.spz")
    yield from acting.drop(FOLDER / "cup.spz", "WINDOW")
    assert len(scene().objects) == count + 2
    bpy.data.batch_remove([obj for obj in scene().objects if data.holds(obj) or obj.type == "EMPTY"])


def relief():
    yield from acting.scroll_up()
    yield from click("relief")
    yield from acting.drop(PICTURE)
    scene().gesso_relief.form, scene().gesso_relief.triangles, scene().gesso_relief.width = "plaque", 2000, 1.5
    yield from click("Auto", "Auto")
    with acting.paused():
        yield from click("Generate")
        yield from shot("relief-2-working")
    yield from finished()
    yield from shot("relief-3-finished")


def town():
    scene().gesso_town.size = 96, 96
    bpy.data.batch_remove(scene().objects)
    acting.look(160, (0, 0, 0))
    yield from click("town")
    yield from section("Advanced")
    yield from click("Auto", "Auto", scroll=True)
    yield from section("Advanced")
    yield from acting.scroll_up()
    with acting.paused():
        yield from click("Generate")
        yield from shot("town-2-working")
    yield from finished()
    yield from shot("town-3-finished")
    yield from click("Free GPU")
    assert not scheduler.backend.running


def console():
    view().type = "CONSOLE"
    yield from press("HOME")
    yield from acting.type_text("import gesso; gesso.material('red', size=64, model='starter')")
    lines = view().spaces.active.scrollback
    yield from until(lambda: any("gesso.Result" in line.body for line in lines))
    yield from shot("console")
    assert "ERROR" not in {line.type for line in lines}


def nothing_was_left_out():
    classes = [cls for cls in ui._classes() if issubclass(cls, bpy.types.Operator | bpy.types.Menu)]
    names = {cls.bl_idname if issubclass(cls, bpy.types.Operator) else cls.__name__ for cls in classes}
    assert names - acting.clicked == ELSEWHERE, names - acting.clicked
    yield 0


acting.play(
    empty_tabs,
    drafts_and_finish,
    takes_and_recipes,
    mask_and_fade,
    faces_and_failures,
    library,
    sections,
    project_and_material,
    batch,
    mesh,
    splats,
    relief,
    town,
    console,
    nothing_was_left_out,
)
