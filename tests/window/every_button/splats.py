"""The Splats tab."""

import bpy

import gesso
from gesso.jobs import scheduler
from gesso.scene.splats import data
from tests.window import acting
from tests.window.acting import browse, choose, click, fill, finished, section, shot, working
from tests.window.finding import FOLDER
from tests.window.staging import add_monkey, generated, monkey, scene, select


def splats():
    settings = scene().gesso_splats
    add_monkey()
    settings.use_count, settings.count, settings.iterations, settings.budget = True, 300, 0, 150
    yield from section("Convert")
    yield from click("Meshes to Splats", scroll=True)
    yield from finished()
    monkey().hide_set(True)
    select(*generated("splats"))
    yield from click("Splats to Mesh", scroll=True)
    scheduler.jobs[-1].cancel()
    bpy.data.batch_remove(generated("splats"))
    yield from section("Convert")
    yield from acting.scroll_up()
    acting.look(2.8, (0.3, 0.2, 0.45))
    yield from fill("prompt", "red cup")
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


PARTS = (splats,)
