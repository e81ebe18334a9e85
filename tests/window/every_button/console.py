"""A result in Blender's Python console."""

from tests.window import acting
from tests.window.acting import press, shot, until, view


def console():
    view().type = "CONSOLE"
    yield from press("HOME")
    yield from acting.type_text("import gesso; gesso.material('red', size=64, model='starter')")
    lines = view().spaces.active.scrollback
    yield from until(lambda: any("gesso.Result" in line.body for line in lines))
    yield from shot("console")
    assert "ERROR" not in {line.type for line in lines}
    view().type = "VIEW_3D"


PARTS = (console,)
