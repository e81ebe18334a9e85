"""The Paint panel, with its Generate and Drafts buttons."""

from typing import Any

from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso.features.texture import expectation
from gesso.features.texture.feature import FEATURE
from gesso.features.texture.ui import words
from gesso.jobs import scheduler
from gesso.ui import backend_box, model_choice, status
from gesso.ui.generating import GenerateOperator, draw_buttons
from gesso.ui.sidebar import Section, Sidebar, draw_option, labelled_column, paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.texture.spec import TextureOptions


class GESSO_MT_image_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.VIEW_DENOISER, FEATURE.settings
    other_tasks = (ModelTask.MULTI_VIEW_GENERATOR,)


class GESSO_OT_generate(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Paint the selected meshes at full quality", "Paint several quick takes, to choose one from and finish"

    @classmethod
    def job_options(cls, context: Context) -> Any:
        settings = context.scene.gesso
        if settings.region in ("group", "mask") and not getattr(settings, settings.region):
            raise GessoError(Code.OPTION, f"Choose the {TextureOptions.definitions()[settings.region].label.lower()}.")
        return FEATURE.options([], {}, FEATURE.inherited(context.selected_objects, settings.keywords()))


class GESSO_PT_texture(Sidebar, Panel):
    bl_label = "Paint"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        if backend_box.draw_needs(layout) and not any(job.steps for job in scheduler.jobs):
            return
        layout.prop(settings, "prompt", text="", placeholder="Prompt, such as mossy stone")
        column = labelled_column(layout)
        model_choice.draw_model(column, context, GESSO_MT_image_models)
        draw_option(column, settings, "density" if settings.use_density else "size")
        draw_option(column, settings, "seed")
        column.prop(settings, "region")
        if settings.region in ("group", "mask"):
            column.prop(settings, settings.region, text=" ")
        draw_option(column, settings, "strength")
        words.draw(layout, context)
        if reason := draw_buttons(layout, context, GESSO_OT_generate, f"{settings.takes} Drafts"):
            paragraph(layout, reason, "INFO")
        elif not scheduler.any_job_active():
            _draw_expectation(layout, context)
        status.draw_jobs(layout, "texture")
        if scheduler.backend.running and not scheduler.backend.busy:
            layout.operator(backend_box.GESSO_OT_free_gpu.bl_idname, icon="MEMORY")


def _draw_expectation(layout: UILayout, context: Context) -> None:
    try:
        paragraph(
            layout, expectation.expected(context.selected_objects, GESSO_OT_generate.job_options(context)), "TIME"
        )
    except GessoError as error:
        paragraph(layout, str(error), "ERROR")


class GESSO_PT_maps(Section, Panel):
    bl_label, bl_parent_id, bl_order = "Maps", "GESSO_PT_texture", 3

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso, labelled_column(self.layout, heading="Add")
        for name in ("pbr", "normal_map", "occlusion", "uv", "density", "detail", "seamless"):
            draw_option(column, settings, name)


class GESSO_PT_texture_advanced(Section, Panel):
    bl_label, bl_parent_id, bl_order = "Advanced", "GESSO_PT_texture", 4

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso, labelled_column(self.layout)
        for name in ("negative_prompt", "views", "steps", "guidance", "quality", "method", "sync", "pose", "refine"):
            if name != "sync" or settings.method == "synced":
                draw_option(column, settings, name)
        column.prop(settings, "takes")
