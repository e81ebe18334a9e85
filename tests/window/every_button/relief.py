"""The Relief tab."""

from tests.window import acting
from tests.window.acting import click, finished, shot
from tests.window.staging import PICTURE, scene


def relief():
    yield from acting.drop(PICTURE)
    scene().gesso_relief.form, scene().gesso_relief.triangles, scene().gesso_relief.width = "plaque", 2000, 1.5
    yield from click("Auto", "Auto")
    with acting.paused():
        yield from click("Generate")
        yield from shot("relief-2-working")
    yield from finished()
    yield from shot("relief-3-finished")


PARTS = (relief,)
