"""The Material panel."""

from bpy.types import Context, Menu, Object, Operator, Panel

from gesso.features.material.feature import FEATURE
from gesso.scene import targets
from gesso.ui import model_choice, status
from gesso.ui.generating import GenerateOperator, draw_buttons
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph
from gesso_backend.core.registry.families import ModelTask


class GESSO_MT_material_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.VIEW_DENOISER, FEATURE.settings


class GESSO_OT_generate_material(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Make a tileable material as an asset, and put it on the selected meshes", ""

    @classmethod
    def objects(cls, context: Context) -> list[Object]:
        """A selected light or camera does not stand in the way of the asset."""
        return context.selected_objects if targets.meshes_among(context.selected_objects) else []


class GESSO_PT_material(Section, Panel):
    bl_label, bl_order = "Material", 4

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso_material
        layout.prop(settings, "prompt", text="", placeholder="Prompt, such as cobblestone")
        column = labelled_column(layout)
        column.template_ID(settings, "image", open="image.open", text="" if settings.image else "Photograph")
        model_choice.draw_model(column, context, GESSO_MT_material_models)
        for name in ("size", "scale", "mapping", "seed"):
            draw_option(column, settings, name)
        if reason := draw_buttons(layout, context, GESSO_OT_generate_material):
            paragraph(layout, reason, "INFO")
        elif not GESSO_OT_generate_material.objects(context):
            paragraph(layout, "With no mesh selected, it goes only to the Asset Browser.", "ASSET_MANAGER")
        status.draw_jobs(layout, FEATURE.kind.name)


class GESSO_PT_material_maps(Section, Panel):
    bl_label, bl_parent_id = "Maps", "GESSO_PT_material"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_material, labelled_column(self.layout)
        for name in ("relief", "invert_height", "pbr", *(() if settings.pbr else ("roughness", "metallic"))):
            draw_option(column, settings, name)


class GESSO_PT_material_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_material"

    def draw(self, context: Context) -> None:
        column = labelled_column(self.layout)
        for name in ("negative_prompt", "steps", "guidance"):
            draw_option(column, context.scene.gesso_material, name)
