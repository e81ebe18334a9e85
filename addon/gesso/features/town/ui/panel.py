"""The Town tab."""

from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso.features.town import record
from gesso.features.town.feature import FEATURE
from gesso.ui import model_choice, takes_box
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column
from gesso_backend.core.registry.families import ModelTask


class GESSO_MT_town_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.PLAN_GENERATOR, FEATURE.settings


class GESSO_OT_generate_town(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Add a town at the 3D cursor, or change the one that is chosen", ""


class GESSO_PT_town(FeaturePanel, Panel):
    bl_label, operator = "Town", GESSO_OT_generate_town

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        """A town has no takes, by which the other tabs know their results."""
        towns = [obj for obj in context.visible_objects if obj.get(record.CLASS) == "town"]
        if any(obj.select_get() for obj in towns):
            cls.draw_export_button(row, context)
        elif towns:
            takes_box.draw_select_button(row, max(towns, key=lambda obj: obj.session_uid).name)
        else:
            super().draw_next_step(row, context)

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings = context.scene.gesso_town
        column = labelled_column(layout)
        for name in ("style", "size", "seed"):
            draw_option(column, settings, name)
        column.prop(settings, "curves")
        column.template_ID(settings, "plan", open="image.open", text="Picture")
        column.prop(settings, "town")
        if settings.town:
            column.prop(settings, "marker")
            if not settings.marker:
                column.prop(settings, "side", text="Extend")


class GESSO_PT_town_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_town"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_town, labelled_column(self.layout)
        model_choice.draw_model(column, context, GESSO_MT_town_models)
        for name in ("density", "grid", "road_width", "details", "trees", "tree_collection", "repair"):
            draw_option(column, settings, name)
