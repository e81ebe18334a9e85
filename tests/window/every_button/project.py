"""The Project tab."""

from tests.window import acting
from tests.window.acting import click, finished, section, shot
from tests.window.staging import PICTURE, add_monkey, scene


def project():
    add_monkey()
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


PARTS = (project,)
