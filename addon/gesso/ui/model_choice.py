"""Choosing a model in a panel. It is stored by name, so that a file can tell which one it lacks."""

from contextlib import suppress

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.ui import prefs
from gesso.ui.operators import GessoOperator, UndoOperator
from gesso.ui.sidebar import labelled_row
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.manifest import manifest


class ModelMenu:
    """Of the models for a task. It sets an option in one of the scene's settings."""

    task: ModelTask
    other_tasks: tuple[ModelTask, ...] = ()  # whose models serve too
    settings: str
    option = "model"
    bl_label = "Model"
    bl_description = "Auto is the best installed one that the device can hold"

    @classmethod
    def chosen(cls, context: Context) -> str:
        return getattr(getattr(context.scene, cls.settings), cls.option)

    def draw(self: Menu, context: Context) -> None:
        labels = {catalogue.AUTO: "Auto"}
        with suppress(GessoError):  # which the Generate button explains
            in_library = catalogue.models()
            for name, model in catalogue.able_to(self.task, *self.other_tasks).items():
                if model.installed:
                    labels[name] = model.label
                elif name in in_library:
                    labels[name] = f"{model.label} (not installed)"
        for name, label in labels.items():
            icon = "CHECKMARK" if name == self.chosen(context) else "BLANK1"
            button = self.layout.operator(GESSO_OT_choose_model.bl_idname, text=label, icon=icon, translate=False)
            button.name, button.settings, button.option = name, self.settings, self.option
        self.layout.separator()
        self.layout.operator(GESSO_OT_show_library.bl_idname, icon="PREFERENCES")


def draw_model(layout: UILayout, context: Context, menu: type[ModelMenu]) -> None:
    name = menu.chosen(context)
    text = "Auto" if name == catalogue.AUTO else spec.label if (spec := manifest().models.get(name)) else name
    labelled_row(layout, menu.option.title()).menu(menu.__name__, text=text, translate=False)


class GESSO_OT_choose_model(UndoOperator, Operator):
    bl_label = "Choose Model"
    bl_description = "Use this model"
    __annotations__ = {"name": StringProperty(), "settings": StringProperty(), "option": StringProperty()}

    def act(self, context: Context) -> None:
        setattr(getattr(context.scene, self.settings), self.option, self.name)


class GESSO_OT_show_library(GessoOperator, Operator):
    bl_label = "Get Models"
    bl_description = "Open the model library, in Gesso's preferences"

    def act(self, context: Context) -> None:
        if chosen := prefs.preferences():
            chosen.page = "MODELS"
        bpy.ops.preferences.addon_show(module=prefs.EXTENSION)
