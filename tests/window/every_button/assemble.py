"""The Parts tab."""

import bpy

from gesso.features.assemble import record
from gesso.features.assemble.record import ShapeRecord
from tests.window import acting
from tests.window.acting import click, finished, section, shot
from tests.window.staging import generated, scene, select, solid


def chair():
    return generated("assemble")[0]


def parts(role):
    program = ShapeRecord.of(chair()).program
    return [obj for obj in chair().children if program.line(obj[record.LINE]).role == role]


def generating():
    settings = scene().gesso_assemble
    settings.takes, settings.use_seed, settings.seed = 2, True, 1
    acting.look(3, (0.4, 0.25, 0.45))
    yield from section("Advanced")
    yield from click("Auto", "Auto", nth=-1, scroll=True)
    yield from section("Advanced")
    yield from acting.scroll_up()
    with acting.paused():
        yield from click("2 Takes")
        yield from shot("assemble-2-working")
    yield from finished()
    solid()
    yield from shot("assemble-3-finished")
    yield from click("Take 2", scroll=True)
    yield from click("Take 1", scroll=True)
    yield from acting.scroll_up()


def dragging():
    before = chair().gesso_size[0]
    ((x, y),) = yield from acting.find("Width")
    acting.want(None)
    yield from acting.redraw()
    yield from acting.drag([(x + 50 + step, y) for step in range(0, 100, 20)])
    width = chair().gesso_size[0]
    assert width > 1.2 * before and max(obj.dimensions.x for obj in parts("seat")) > 0.8 * width, (before, width)
    yield from shot("assemble-4-widened")
    yield from acting.move_into("WINDOW")
    yield from acting.press("Z", ctrl=True)
    assert chair().gesso_size[0] == before
    assert max(obj.dimensions.x for obj in parts("seat")) <= 1.001 * before


def editing():
    select(*parts("seat"))
    yield from click("Lock")
    assert ShapeRecord.of(chair()).locked
    select(*parts("back"))
    yield from click("Re-roll")
    yield from finished()
    bpy.data.batch_remove(parts("back"))
    yield from click("Complete")
    yield from finished()
    assert parts("back")
    with acting.in_view():
        bpy.ops.mesh.primitive_monkey_add(size=0.4, location=(-0.6, 0, 0.4))
    select(monkey := bpy.context.object, leg := parts("leg")[0])
    yield from click("Swap")
    assert len(leg.data.vertices) == len(monkey.data.vertices)
    yield from shot("assemble-5-edited")
    yield from click("Select the Result")
    assert len(bpy.context.selected_objects) == 1 + len(chair().children)
    yield from section("Advanced")
    yield from click("Write the Program as Text", scroll=True)
    assert "your own mesh" in bpy.data.texts["chair.txt"].as_string()
    yield from section("Advanced")
    yield from acting.scroll_up()
    select(monkey)
    yield from click("Make Editable")
    yield from finished()
    assert len(bpy.data.objects["Suzanne_parts"].children) == 3  # a head and two eyes
    yield from shot("assemble-6-parsed")


PARTS = (generating, dragging, editing)
