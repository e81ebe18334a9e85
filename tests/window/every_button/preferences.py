"""The model library and the backend's page."""

import os

import bpy

import gesso
from gesso.jobs import scheduler
from gesso.ui import prefs
from gesso_backend.core import paths
from gesso_backend.core.registry.user_models import user_models
from tests.window import acting
from tests.window.acting import browse, click, press, shot, until, view
from tests.window.finding import FOLDER
from tests.window.staging import add_monkey


def library():
    add_monkey()
    yield from click("texture")
    yield from click("Auto", "Get Models")
    yield from until(lambda: view().type == "PREFERENCES", 20)
    yield 1
    yield from shot("preferences-models")
    for entry in gesso.client.library.entries():  # all without scrolling
        assert (yield from acting.find(entry.label)), entry.label
    yield from click("SDXL Lightning")
    yield from click("Download")
    yield from shot("preferences-download")
    yield from acting.key("ESC")
    yield from click("Add File or Folder")
    yield from browse(FOLDER / "ink.safetensors")
    yield from until(lambda: not any(task.active for task in scheduler.tasks.values()))
    yield from click("Cancel or Close")
    yield from click("ink")
    yield from shot("preferences-own")
    yield from click("Remove", scroll=True)
    assert not user_models()
    prefs.preferences().page = "BACKEND"
    yield from acting.scroll_up()
    yield from click("Doctor")
    yield from until(lambda: not scheduler.busy_with(gesso.backend.DOCTOR))
    yield from shot("preferences-backend")
    yield from click("Copy Report", scroll=True)
    assert "Blender" in bpy.context.window_manager.clipboard
    yield from acting.scroll_up()
    yield from click("Cancel or Close")
    home = os.environ.pop("GESSO_HOME")  # which disables the button
    yield from click(str(paths.home()))
    yield from until(lambda: view().type == "FILE_BROWSER", 20)
    os.environ["GESSO_HOME"] = home
    yield from press("ESC")
    with acting.in_view():
        bpy.ops.wm.window_close()
    yield 1


PARTS = (library,)
