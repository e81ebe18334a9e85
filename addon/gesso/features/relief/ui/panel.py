"""The Relief tab."""

from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso.features.relief.feature import FEATURE
from gesso.ui import model_choice
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.inputs import pictures
from gesso.ui.sidebar import Section, draw_option, labelled_column
from gesso_backend.core.registry.families import ModelTask

_MAIN = {"scene": ("fov", "upright"), "plaque": ("width", "depth")}
_ADVANCED = {"scene": ("edge_threshold",), "plaque": ("backing", "compression")}


class GESSO_MT_depth_estimators(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.DEPTH_ESTIMATOR, FEATURE.settings


class GESSO_OT_generate_relief(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Turn the picture into a mesh at the 3D cursor", ""


class GESSO_PT_relief(FeaturePanel, Panel):
    bl_label, operator, request = "Relief", GESSO_OT_generate_relief, "Choose or drop a picture"

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings = context.scene.gesso_relief
        pictures.draw(layout, settings, "image", "Picture")
        column = labelled_column(layout)
        column.row().prop(settings, "form", expand=True)
        model_choice.draw_model(column, context, GESSO_MT_depth_estimators)
        for name in ("triangles", *_MAIN[settings.form]):
            draw_option(column, settings, name)


class GESSO_PT_relief_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_relief"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_relief, labelled_column(self.layout)
        for name in (*_ADVANCED[settings.form], "size", "shading", "resolution_level"):
            draw_option(column, settings, name)
