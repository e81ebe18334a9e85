"""The Paint panel, with its Generate and Drafts buttons."""

from typing import Any

from bpy.props import BoolProperty
from bpy.types import Context, Operator, Panel

from gesso import api, backend
from gesso.features.texture.ui import words
from gesso.jobs import scheduler
from gesso.ui import backend_box, job_status, model_choice, viewports
from gesso.ui.operators import PolledOperator
from gesso.ui.sidebar import Section, Sidebar, draw_option, labelled_column
from gesso.ui.text import paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions


def keywords(context: Context) -> dict[str, Any]:
    return api.filter_part_prompts(context.selected_objects, context.scene.gesso.keywords())


class GESSO_OT_generate(PolledOperator, Operator):
    bl_idname = "gesso.generate"
    bl_label = "Generate"
    bl_options = {"REGISTER"}
    __annotations__ = {"drafts": BoolProperty(options={"HIDDEN", "SKIP_SAVE"})}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if properties.drafts:
            return "Paint several quick takes, to choose one from and finish"
        return "Paint the selected meshes at full quality"

    @classmethod
    def require(cls, context: Context) -> None:
        settings = context.scene.gesso
        if settings.region in ("group", "mask") and not getattr(settings, settings.region):
            raise GessoError(Code.OPTION, f"Choose the {TextureOptions.definitions()[settings.region].label.lower()}.")
        api.check_texture(context.selected_objects, TextureOptions(**keywords(context)))

    def act(self, context: Context) -> None:
        options = keywords(context)
        options["takes"] = context.scene.gesso.takes if self.drafts else None
        job = api.texture(context.selected_objects, wait=False, **options)
        scheduler.tasks.pop(backend.SETUP, None)  # its "ready" has been seen
        if context.area:
            viewports.reveal_when_done(job, context.area)


class GESSO_PT_texture(Sidebar, Panel):
    bl_label = "Paint"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        if backend_box.draw_needs(layout) and not any(job.work for job in scheduler.jobs):
            return
        layout.prop(settings, "prompt", text="", placeholder="Prompt, such as mossy stone")
        column = labelled_column(layout)
        model_choice.draw_model(column, context)
        draw_option(column, settings, "density" if settings.use_density else "size")
        draw_option(column, settings, "seed")
        column.prop(settings, "region")
        if settings.region in ("group", "mask"):
            column.prop(settings, settings.region, text=" ")
        draw_option(column, settings, "strength")
        words.draw(layout, context)
        buttons = layout.split(factor=0.6, align=True)
        buttons.scale_y, buttons.enabled = 1.6, not any(job.active for job in scheduler.jobs)
        buttons.operator(GESSO_OT_generate.bl_idname, icon="BRUSH_DATA")
        buttons.operator(GESSO_OT_generate.bl_idname, text=f"{settings.takes} Drafts").drafts = True
        if buttons.enabled and (reason := GESSO_OT_generate.why_disabled(context)):
            paragraph(layout, reason, "INFO")
        job_status.draw(layout, "texture")
        if scheduler.backend.running and not scheduler.backend.busy:
            layout.operator(backend_box.GESSO_OT_free_gpu.bl_idname, icon="MEMORY")


class GESSO_PT_maps(Section, Panel):
    bl_label = "Maps"
    bl_order = 2

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso, labelled_column(self.layout, heading="Add")
        for name in ("pbr", "normal_map", "occlusion", "uv", "density"):
            draw_option(column, settings, name)


class GESSO_PT_texture_advanced(Section, Panel):
    bl_label = "Advanced"
    bl_order = 3

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso, labelled_column(self.layout)
        for name in ("negative_prompt", "views", "steps", "guidance", "quality", "method", "sync", "pose", "refine"):
            if name != "sync" or settings.method == "synced":
                draw_option(column, settings, name)
        column.prop(settings, "takes")


CLASSES = (GESSO_OT_generate, GESSO_PT_texture, GESSO_PT_maps, GESSO_PT_texture_advanced)
