"""The Direction panel: a style, prompts for parts, a reference picture and LoRAs."""

from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Operator, Panel, UILayout

from gesso.features.texture import part_prompts
from gesso.scene import targets
from gesso.ui.operators import UndoOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.user_models import of_kind


class GESSO_PT_direction(Section, Panel):
    bl_label, bl_parent_id, bl_order = "Direction", "GESSO_PT_texture", 1

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        column = labelled_column(layout)
        for name in ("style", "reference", "reference_weight") if settings.reference else ("style", "reference"):
            draw_option(column, settings, name)

        present = part_prompts.part_names(targets.meshes_among(context.selected_objects))
        for index, part in enumerate(settings.prompts):
            column = layout.column(align=True)
            column.active = part.part in present
            row = column.row(align=True)
            row.prop(part, "part", text="", icon="MATERIAL", placeholder="Material or object")
            _drop_button(row, "prompts", index)
            column.prop(part, "prompt", text="", placeholder="Its prompt")
        layout.operator(GESSO_OT_add_part.bl_idname, icon="ADD")

        for index, lora in enumerate(settings.loras):
            row = layout.row(align=True)
            split = row.split(factor=0.7, align=True)
            split.prop(lora, "file", text="", placeholder="LoRA")
            split.prop(lora, "weight", text="")
            _drop_button(row, "loras", index)
        layout.operator(GESSO_OT_add_lora.bl_idname, icon="ADD")


def _drop_button(row: UILayout, rows: str, index: int) -> None:
    button = row.operator(GESSO_OT_drop_row.bl_idname, text="", icon="X")
    button.rows, button.index = rows, index


class GESSO_OT_add_part(UndoOperator, Operator):
    bl_label = "Add Prompt for a Part"
    bl_description = "Give one material or object a prompt of its own"

    def act(self, context: Context) -> None:
        parts, meshes = context.scene.gesso.prompts, targets.meshes_among(context.selected_objects)
        names = [slot.name for obj in meshes for slot in obj.material_slots] + [obj.name for obj in meshes]
        taken = {"", *(part.part for part in parts)}
        parts.add().part = next((name for name in names if name not in taken), "")


class GESSO_OT_add_lora(UndoOperator, Operator):
    bl_label = "Add LoRA"
    bl_description = "Steer the image model with a LoRA from the model library"

    def act(self, context: Context) -> None:
        if not of_kind("lora"):
            raise GessoError(Code.MODEL, "The library has no LoRA.", "Add yours in Gesso's preferences.")
        context.scene.gesso.loras.add()


class GESSO_OT_drop_row(UndoOperator, Operator):
    bl_label = "Remove"
    bl_description = "Paint without this"
    __annotations__ = {"rows": StringProperty(), "index": IntProperty()}

    def act(self, context: Context) -> None:
        getattr(context.scene.gesso, self.rows).remove(self.index)
