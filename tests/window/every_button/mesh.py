"""The Mesh tab."""

from tests.window import acting
from tests.window.acting import click, fill, finished, section, shot, working
from tests.window.staging import PICTURE, scene


def mesh():
    settings = scene().gesso_mesh
    acting.look(2.8, (0.3, 0.2, 0.45))
    settings.size, settings.triangles, settings.takes = "512", 500, 2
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


PARTS = (mesh,)
