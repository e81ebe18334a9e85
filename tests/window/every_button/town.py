"""The Town tab."""

from gesso.jobs import scheduler
from tests.window import acting
from tests.window.acting import click, finished, section, shot
from tests.window.staging import scene


def town():
    scene().gesso_town.size = 96, 96
    acting.look(160, (0, 0, 0))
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


PARTS = (town,)
