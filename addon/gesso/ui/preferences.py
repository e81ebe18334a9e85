"""Gesso's page in Blender's preferences."""

import os
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import AddonPreferences, Context, Event, Operator

from gesso import backend
from gesso.client.process import IDLE_MINUTES
from gesso.client.setup import builds
from gesso.jobs import scheduler
from gesso.ui import backend_box, library_box, prefs
from gesso.ui.operators import FileBrowserOperator
from gesso.ui.properties import menu_number
from gesso.ui.sidebar import backend_is_ready, labelled_row
from gesso_backend.core import paths

_PAGES = [
    ("MODELS", "Models", "The library: download models, or add your own"),
    ("BACKEND", "Backend", "Set up, check and repair the program that runs the models"),
]


def apply(_preferences: object = None, _context: object = None) -> None:
    if chosen := prefs.preferences():
        scheduler.backend.launch = replace(scheduler.backend.launch, idle_minutes=chosen.idle_minutes)
        if not scheduler.backend.busy:
            scheduler.backend.stop()  # a process is told its time when it starts


def _build_items() -> list[tuple[str, str, str, int]]:
    items = [(name, build.label, "", menu_number(name)) for name, build in builds.builds().items()]
    return [(builds.AUTO, "Automatic", "The one that suits this machine's graphics card", 0), *items]


class GessoPreferences(AddonPreferences):
    bl_idname = prefs.EXTENSION
    __annotations__ = {
        "build": EnumProperty(name="PyTorch Build", description="Which PyTorch Set Up installs", items=_build_items()),
        "idle_minutes": IntProperty(
            name="Free GPU After (min)",
            description="Unload the model when there has been no job for this long. 0 keeps it until Blender quits",
            default=IDLE_MINUTES,
            min=0,
            max=24 * 60,
            update=apply,
        ),
        "search": StringProperty(name="Search", options={"TEXTEDIT_UPDATE", "SKIP_SAVE"}),
        "entry": StringProperty(options={"HIDDEN", "SKIP_SAVE"}),  # the one that the library shows
        "page": EnumProperty(name="Page", items=_PAGES, options={"SKIP_SAVE"}),
        "explain_starter": BoolProperty(
            name="About the Starter", description="Say what the bundled model can paint", default=True
        ),
    }

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.row().prop(self, "page", expand=True)
        if self.page == "MODELS":
            if not backend_is_ready():
                backend_box.draw_needs(layout)
            library_box.draw(layout, self)
            return
        backend_box.draw(layout)
        column = layout.column()
        column.use_property_split = True
        column.prop(self, "build")
        column.prop(self, "idle_minutes")
        field = labelled_row(column, "Data Folder")
        field.enabled = not os.environ.get("GESSO_HOME")
        field.operator(GESSO_OT_choose_home.bl_idname, text=str(paths.home()), translate=False, icon="FILE_FOLDER")


class GESSO_OT_choose_home(FileBrowserOperator, Operator):
    bl_label = "Use This Folder"
    bl_description = "Where the backend and the models are kept, unless GESSO_HOME is set. Nothing is moved or deleted"
    __annotations__ = {"directory": StringProperty(subtype="DIR_PATH", options={"HIDDEN"})}

    def invoke(self, context: Context, event: Event) -> set[str]:
        self.directory = str(paths.home())
        return super().invoke(context, event)

    def act(self, context: Context) -> None:
        backend.set_data_folder(Path(bpy.path.abspath(self.directory)))
