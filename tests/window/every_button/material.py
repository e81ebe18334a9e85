"""The Material tab."""

from tests.window import acting
from tests.window.acting import choose, click, fill, finished, shot
from tests.window.staging import add_monkey, scene


def material():
    add_monkey()
    yield from click("texture")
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


PARTS = (material,)
