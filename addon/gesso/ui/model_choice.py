"""Choosing the painter in the panel. It is stored by name, so that a file can tell which one it lacks."""

from contextlib import suppress

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.ui import stored
from gesso.ui.reporting import Action
from gesso_backend.core.errors import GessoError
from gesso_backend.core.library import catalogue
from gesso_backend.core.library.manifest import manifest


def draw_model(layout: UILayout, context: Context) -> None:
    name, split = context.scene.gesso.model, layout.split(factor=0.4)
    label = split.row()
    label.alignment = "RIGHT"
    label.label(text="Model")
    text = "Auto" if name == catalogue.AUTO else listing.label if (listing := manifest().models.get(name)) else name
    split.menu(GESSO_MT_models.__name__, text=text, translate=False)


class GESSO_MT_models(Menu):
    bl_label = "Model"
    bl_description = "The painter; Auto is the best installed one that the device can hold"

    def draw(self, context: Context) -> None:
        labels = {catalogue.AUTO: "Auto"}
        with suppress(GessoError):  # which the Generate button explains
            for name, model in catalogue.painters().items():
                labels[name] = model.label if model.installed else f"{model.label} (not installed)"
        for name, label in labels.items():
            icon = "CHECKMARK" if name == context.scene.gesso.model else "BLANK1"
            self.layout.operator(GESSO_OT_choose_model.bl_idname, text=label, icon=icon, translate=False).name = name
        self.layout.separator()
        self.layout.operator(GESSO_OT_show_library.bl_idname, icon="PREFERENCES")


class GESSO_OT_choose_model(Action, Operator):
    bl_idname = "gesso.choose_model"
    bl_label = "Choose Model"
    bl_description = "Paint with this model"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = {"name": StringProperty()}

    def act(self, context: Context) -> None:
        context.scene.gesso.model = self.name


class GESSO_OT_show_library(Action, Operator):
    bl_idname = "gesso.show_library"
    bl_label = "Get Models"
    bl_description = "Open the model library, in Gesso's preferences"

    def act(self, context: Context) -> None:
        bpy.ops.preferences.addon_show(module=stored.EXTENSION)


CLASSES = (GESSO_MT_models, GESSO_OT_choose_model, GESSO_OT_show_library)
