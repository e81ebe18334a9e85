"""Choosing the painter and its LoRAs in the panel. They are stored by name, so a file tells which it lacks."""

from contextlib import suppress

import bpy
from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.ui import stored
from gesso.ui.reporting import Action
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.library import catalogue
from gesso_backend.core.library.manifest import manifest


def draw_model(layout: UILayout, context: Context) -> None:
    name, split = context.scene.gesso.model, layout.split(factor=0.4)
    label = split.row()
    label.alignment = "RIGHT"
    label.label(text="Model")
    text = "Auto" if name == catalogue.AUTO else listing.label if (listing := manifest().models.get(name)) else name
    split.menu(GESSO_MT_models.__name__, text=text, translate=False)


def draw_loras(layout: UILayout, context: Context) -> None:
    for index, lora in enumerate(context.scene.gesso.loras):
        row = layout.row(align=True)
        split = row.split(factor=0.7, align=True)
        split.prop(lora, "file", text="", placeholder="LoRA")
        split.prop(lora, "weight", text="")
        row.operator(GESSO_OT_drop_lora.bl_idname, text="", icon="X").index = index
    layout.operator(GESSO_OT_add_lora.bl_idname, icon="ADD")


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


class GESSO_OT_add_lora(Action, Operator):
    bl_idname = "gesso.add_lora"
    bl_label = "Add LoRA"
    bl_description = "Steer the painter with a LoRA from the model library"
    bl_options = {"INTERNAL", "UNDO"}

    def act(self, context: Context) -> None:
        if not catalogue.own("lora"):
            raise GessoError(Code.MODEL, "The library has no LoRA.", "Add yours in Gesso's preferences.")
        context.scene.gesso.loras.add()


class GESSO_OT_drop_lora(Action, Operator):
    bl_idname = "gesso.drop_lora"
    bl_label = "Remove LoRA"
    bl_description = "Paint without this LoRA"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = {"index": IntProperty()}

    def act(self, context: Context) -> None:
        context.scene.gesso.loras.remove(self.index)


CLASSES = (GESSO_MT_models, GESSO_OT_choose_model, GESSO_OT_show_library, GESSO_OT_add_lora, GESSO_OT_drop_lora)
