"""The Relief panel."""

from bpy.types import Context, Menu, Operator, Panel

from gesso.features.relief.feature import FEATURE
from gesso.scene.history import object_takes
from gesso.ui import model_choice, status, takes_box
from gesso.ui.generating import GenerateOperator, draw_buttons
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph
from gesso_backend.core.registry.families import ModelTask

_MAIN = {"scene": ("fov", "upright"), "plaque": ("width", "depth")}
_ADVANCED = {"scene": ("edge_threshold",), "plaque": ("backing", "compression")}


class GESSO_MT_depth_estimators(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.DEPTH_ESTIMATOR, FEATURE.settings


class GESSO_OT_generate_relief(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Turn the picture into a mesh at the 3D cursor", ""


class GESSO_PT_relief(Section, Panel):
    bl_label, bl_order = "Relief", 4

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso_relief
        layout.row().prop(settings, "form", expand=True)
        if settings.image:
            layout.template_icon(settings.image.preview_ensure().icon_id, scale=6)
        column = labelled_column(layout)
        column.template_ID(settings, "image", open="image.open", text="" if settings.image else "Picture")
        model_choice.draw_model(column, context, GESSO_MT_depth_estimators)
        for name in ("triangles", *_MAIN[settings.form]):
            draw_option(column, settings, name)
        if reason := draw_buttons(layout, context, GESSO_OT_generate_relief):
            paragraph(layout, reason, "INFO")
        status.draw_jobs(layout, FEATURE.kind.name)
        if obj := object_takes.latest(context.visible_objects, FEATURE.kind.name):
            box = layout.box()
            box.label(text=obj.name, icon="OBJECT_DATA", translate=False)
            takes_box.draw_takes(box, object_takes.of([obj]), obj.name)


class GESSO_PT_relief_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_relief"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_relief, labelled_column(self.layout)
        for name in (*_ADVANCED[settings.form], "size", "shading", "resolution_level"):
            draw_option(column, settings, name)
