"""The Style section of a tab, and pinning one style for the whole scene."""

from collections.abc import Mapping
from typing import Any

from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Operator, Panel, Scene, UILayout

from gesso.ui.inputs import pictures
from gesso.ui.operators import UndoOperator
from gesso.ui.properties import STYLE
from gesso.ui.sidebar import Section, current_tab, labelled_column
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.user_models import of_kind


class StyleSection(Section):
    bl_label = "Style"

    @classmethod
    def poll(cls, context: Context) -> bool:
        settings = current_tab(context).inputs(context)
        return super().poll(context) and bool(settings and settings.has_style())

    def draw(self: Panel, context: Context) -> None:
        draw(self.layout, current_tab(context).inputs(context))


def draw(layout: UILayout, settings: Any) -> None:
    holder = settings.style_in_use()
    labelled_column(layout).prop(holder, "style")
    draw_reference(layout, holder)
    for index, lora in enumerate(holder.loras):
        row = layout.row(align=True)
        split = row.split(factor=0.7, align=True)
        split.prop(lora, "file", text="", placeholder="LoRA")
        split.prop(lora, "weight", text="")
        draw_remove_button(row, holder, "loras", index)
    layout.operator(GESSO_OT_add_lora.bl_idname, icon="ADD")
    if holder == settings:
        layout.operator(GESSO_OT_pin_style.bl_idname, icon="PINNED")


def draw_reference(layout: UILayout, holder: Any) -> None:
    column = pictures.draw(layout, holder, "reference_image", "Reference picture")
    if holder.reference and not holder.reference_image:
        column.prop(holder, "reference", text="")
    if holder.reference or holder.reference_image:
        column.prop(holder, "reference_weight", slider=True)


def draw_remove_button(row: UILayout, holder: Any, rows: str, index: int) -> None:
    button = row.operator(GESSO_OT_drop_row.bl_idname, text="", icon="X")
    button.rows, button.index = holder.path_from_id(rows), index


def draw_pin(layout: UILayout, context: Context) -> None:
    if (pinned := context.scene.gesso_style).pinned:
        text = f"Style of {pinned.origin}" if pinned.origin else "One Style in Every Tab"
        layout.prop(pinned, "pinned", text=text, icon="PINNED", translate=False)


def is_in(options: Mapping[str, Any]) -> bool:
    return options.keys() >= set(STYLE)


def pin(scene: Scene, options: Mapping[str, Any], origin: str) -> None:
    """From checked options. `origin` says whose style it is."""
    scene.gesso_style.set_style(options)
    scene.gesso_style.pinned, scene.gesso_style.origin = True, origin


class GESSO_OT_pin_style(UndoOperator, Operator):
    bl_label = "Pin for Every Tab"
    bl_description = "Use this style, reference and LoRAs for all that is made in this scene"

    def act(self, context: Context) -> None:
        pin(context.scene, current_tab(context).inputs(context).style_keywords(), "")


class GESSO_OT_add_lora(UndoOperator, Operator):
    bl_label = "Add LoRA"
    bl_description = "Steer the image model with a LoRA from the model library"

    def act(self, context: Context) -> None:
        if not of_kind("lora"):
            raise GessoError(Code.MODEL, "The library has no LoRA.", "Add yours in Gesso's preferences.")
        current_tab(context).inputs(context).style_in_use().loras.add()


class GESSO_OT_drop_row(UndoOperator, Operator):
    bl_label = "Remove"
    bl_description = "Paint without this"
    __annotations__ = {"rows": StringProperty(), "index": IntProperty()}  # `rows` is a path from the scene

    def act(self, context: Context) -> None:
        context.scene.path_resolve(self.rows).remove(self.index)
