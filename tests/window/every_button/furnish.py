"""The Furnish tab."""

import bpy

from gesso.features.furnish import record
from tests.window import acting
from tests.window.acting import click, finished, section, shot
from tests.window.staging import scene


def furnish():
    def pieces():
        return set(record.shown_pieces(record.root_on([scene().objects["Plane"]])))

    with acting.in_view():
        bpy.ops.mesh.primitive_plane_add(size=5)
    acting.look(11, (0.8, 0.5, 0), (50, 0, 35))
    scene().gesso_furnish.room = "living room"
    yield from section("Advanced")
    yield from shot("furnish-advanced")
    yield from section("Advanced")
    yield from acting.scroll_up()
    with acting.paused():
        yield from click("Furnish")
        yield from shot("furnish-2-working")
    yield from finished()
    yield from click("Select the Result")
    sofa = next(piece for piece in pieces() if piece["gesso_class"] == "sofa")
    sofa.select_set(True)
    yield from click("4 Layouts")
    yield from finished()
    yield from click("Take 3")
    assert sofa in (before := pieces())
    yield from shot("furnish-3-finished")
    yield from click("Add One", "Anything")
    yield from finished()
    assert len(pieces() - before) == 1
    yield from acting.press("Z", ctrl=True)
    assert len(pieces()) == len(before)


PARTS = (furnish,)
