"""The Material tab."""

from bpy.types import Context, Menu, Object, Operator, Panel, UILayout

from gesso.features.material.feature import FEATURE
from gesso.scene import targets
from gesso.ui import model_choice
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.inputs import pictures, prompts, style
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


class GESSO_PT_material(FeaturePanel, Panel):
    bl_label, operator = "Material", GESSO_OT_generate_material
    example, request = "Prompt, such as cobblestone", "Add a prompt or a photo"

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings = context.scene.gesso_material
        prompts.draw(layout, settings, self.example)
        pictures.draw(layout, settings, "image", "Photograph")
        column = labelled_column(layout)
        model_choice.draw_model(column, context, GESSO_MT_material_models)
        for name in ("size", "scale", *(["seed"] if settings.use_seed else ())):
            draw_option(column, settings, name)

    def draw_advice(self, layout: UILayout, context: Context, obstacle: str | None) -> None:
        super().draw_advice(layout, context, obstacle)
        if not (obstacle or self.operator.objects(context)):
            paragraph(layout, "With no mesh selected, it goes only to the Asset Browser.", "ASSET_MANAGER")


class GESSO_PT_material_style(style.StyleSection, Panel):
    bl_parent_id = "GESSO_PT_material"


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
        for name in ("mapping", "seed", "negative_prompt", "steps", "guidance"):
            draw_option(column, context.scene.gesso_material, name)
