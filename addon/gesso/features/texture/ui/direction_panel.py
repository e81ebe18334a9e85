"""The Direction section: prompts for parts, and restyling."""

from bpy.types import Context, Operator, Panel

from gesso.features.texture import part_prompts
from gesso.scene import targets
from gesso.ui.inputs import prompts, style
from gesso.ui.operators import UndoOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column


class GESSO_PT_direction(Section, Panel):
    bl_label, bl_parent_id, bl_order = "Direction", "GESSO_PT_texture", 1

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        present = part_prompts.part_names(targets.meshes_among(context.selected_objects))
        for index, part in enumerate(settings.prompts):
            column = layout.column(align=True)
            column.active = part.part in present
            row = column.row(align=True)
            row.prop(part, "part", text="", icon="MATERIAL", placeholder="Material or object")
            style.draw_remove_button(row, settings, "prompts", index)
            column.prop(part, "prompt", text="", placeholder="Its prompt")
            prompts.draw_in_full(column, part.prompt)
        layout.operator(GESSO_OT_add_part.bl_idname, icon="ADD")
        draw_option(labelled_column(layout), settings, "strength")


class GESSO_OT_add_part(UndoOperator, Operator):
    bl_label = "Add Prompt for a Part"
    bl_description = "Give one material or object a prompt of its own"

    def act(self, context: Context) -> None:
        parts, meshes = context.scene.gesso.prompts, targets.meshes_among(context.selected_objects)
        names = [slot.name for obj in meshes for slot in obj.material_slots] + [obj.name for obj in meshes]
        taken = {"", *(part.part for part in parts)}
        parts.add().part = next((name for name in names if name not in taken), "")
