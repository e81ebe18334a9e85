"""Every tab empty, working and finished, and a click on every button. The models are the tests' stand-ins.

Each module here lists its generators in PARTS. They start in an empty scene with the default settings, on the tab of
the module's name if there is one. The names after Blender's `--` choose modules, and by default all of them run.
"""

import importlib
import pkgutil
import sys
from functools import partial, update_wrapper

import bpy

from gesso import ui
from gesso.ui import prefs
from tests.window import acting
from tests.window.acting import click, shot
from tests.window.staging import scene, solid

# Left to first_run, where there is a backend to set up and a model to download.
ELSEWHERE = {"gesso.set_up", "gesso.remove_backend"}
CHOSEN = sys.argv[sys.argv.index("--") + 1 :]


def start(name):
    bpy.data.batch_remove(bpy.data.objects)
    for settings in ui._scene_settings():
        scene().property_unset(settings)
    prefs.preferences().explain_starter = True
    solid()
    acting.look(5, (0.5, 0.3, 0))
    yield from acting.scroll_up()
    if name == "batch" or name in ui.features():
        yield from click(name)
        assert bpy.context.window_manager.gesso_tab == name
        yield from shot(f"{name}-1-empty")


def nothing_was_left_out():
    """Of the chosen features, or else of all Gesso."""
    packages = tuple(f"gesso.features.{name}." for name in CHOSEN) or "gesso."
    classes = [cls for cls in ui._classes() if cls.__module__.startswith(packages)]
    operators = {cls.bl_idname for cls in classes if issubclass(cls, bpy.types.Operator)}
    menus = {cls.__name__ for cls in classes if issubclass(cls, bpy.types.Menu)}
    left_out = (operators | menus) - acting.clicked - ELSEWHERE
    assert not left_out, left_out
    yield 0


def parts():
    for name in CHOSEN or [module.name for module in pkgutil.iter_modules(__path__)]:
        yield update_wrapper(partial(start, name), start)
        yield from importlib.import_module(f"{__name__}.{name}").PARTS


acting.play(acting.open_sidebar, *parts(), nothing_was_left_out)
