"""The Batch panel, docs/batches.md: queue three props, one of them empty, run them, and re-roll one."""

import os
import shutil

import bpy

from gesso.jobs import scheduler
from tests.window.acting import WINDOW, click, open_sidebar, operate, play, shot, until, view

PAINT, BATCH, ADD_PAINT = 12, 182, 212


def states():
    return [str(row.state) for row in scheduler.tasks[scheduler.BATCH].rows]


def queue():
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.mesh.primitive_monkey_add(location=(0, 3, 0))
        bpy.ops.mesh.primitive_plane_add()
        bpy.context.object.data.clear_geometry()
        bpy.ops.object.select_by_type(type="MESH")
    settings = bpy.context.scene.gesso
    settings.prompt, settings.size, settings.refine, settings.use_views, settings.views = (
        "mossy stone",
        "512",
        False,
        True,
        4,
    )
    bpy.context.scene.gesso_batch.output = os.environ["GESSO_HOME"] + "/Résultats"
    yield from open_sidebar()
    for down in (PAINT, BATCH):
        yield from click(down)
    yield from click(ADD_PAINT, 0.15)
    yield from shot("1-queue")
    assert len(bpy.context.scene.gesso_batch.queue) == 3


def run():
    yield from operate("run_batch")
    batch = scheduler.tasks[scheduler.BATCH]
    yield from until(lambda: batch.status.fraction > 0.2 or not batch.active)
    yield from shot("2-running")
    yield from until(lambda: not batch.active)
    yield from shot("3-done")
    assert states() == ["done", "failed", "done"]
    assert not bpy.data.objects["Suzanne"].material_slots
    shutil.copy(batch.page, "out/window/batch")
    yield from operate("retry", redo="Cube")
    yield from until(lambda: states()[0] == "running")
    yield from operate("stop_batch")
    assert states() == ["cancelled", "failed", "kept"]
    yield from shot("4-cancelled")


play(queue, run)
