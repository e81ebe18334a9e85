"""The Paint tab, with its Generate and Drafts buttons."""

from typing import Any

from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso import api
from gesso.features.texture import api as texture_api
from gesso.features.texture import expectation
from gesso.features.texture.feature import FEATURE
from gesso.features.texture.ui import masking, words
from gesso.jobs import scheduler
from gesso.ui import model_choice, takes_box, viewports
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.inputs import prompts, style
from gesso.ui.operators import GessoOperator, UndoOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column, labelled_row, paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.texture.spec import TextureOptions


class GESSO_MT_image_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.VIEW_DENOISER, FEATURE.settings
    other_tasks = ModelTask.MULTI_VIEW_GENERATOR, ModelTask.TEXTURE_GENERATOR


class GESSO_OT_generate(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Paint the selected meshes at full quality", "Paint several quick takes, to choose one from and finish"

    @classmethod
    def job_options(cls, context: Context) -> Any:
        settings = context.scene.gesso
        if settings.region in ("group", "mask") and not getattr(settings, settings.region):
            label = TextureOptions.definitions()[settings.region].label.lower()
            raise GessoError(Code.OPTION, f"Choose the {label}{', or paint one' if settings.region == 'mask' else ''}.")
        return FEATURE.options([], {}, FEATURE.inherited(context.selected_objects, settings.keywords()))

    @classmethod
    def require(cls, context: Context) -> None:
        if masking.is_on(context):  # whose mode it leaves by itself
            cls.job_options(context).models(installed=True)
        else:
            super().require(context)

    def act(self, context: Context) -> None:
        masking.stop(context)
        super().require(context)
        super().act(context)
        words.fold_explanation(context)


class GESSO_OT_finish(GessoOperator, Operator):
    bl_label = "Finish This Draft"
    bl_description = "Paint it again at full quality, keeping its look, with the size and the maps that are set below"
    __annotations__ = takes_box.take_properties()

    def act(self, context: Context) -> None:
        chosen = context.scene.gesso.keywords()
        output = {name: chosen.get(name) for name in ("size", "density", "detail", "pbr", "normal_map", "occlusion")}
        job = texture_api.finish(*takes_box.take_of_button(context, self), wait=False, **output)
        if context.area and isinstance(job, api.Job):
            viewports.reveal_when_done(job, context.area)


class GESSO_OT_use_faces(UndoOperator, Operator):
    bl_label = "Paint Only the Selected Faces"
    bl_description = "Let Generate repaint the faces that are selected, and keep the rest"

    def act(self, context: Context) -> None:
        context.scene.gesso.region = "faces"


def _faces_to_offer(context: Context) -> int:
    """How many are selected, unless that is all of them or they are being used already."""
    if context.mode != "EDIT_MESH" or context.scene.gesso.region == "faces":
        return 0
    edited = [obj.data for obj in context.objects_in_mode_unique_data]
    count = sum(mesh.total_face_sel for mesh in edited)
    return 0 if count == sum(len(mesh.polygons) for mesh in edited) else count


class GESSO_PT_texture(FeaturePanel, Panel):
    bl_label, operator, tooltip = "Paint", GESSO_OT_generate, "Paint the selected meshes from a prompt"
    example, request, several = "Prompt, such as mossy stone", "Describe the surface", "Drafts"

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        takes = takes_box.of_current_tab(context)[0]
        if masking.is_on(context):
            row.label(text="Brush a spot, then Generate", icon="MOD_MASK")
        elif count := _faces_to_offer(context):
            text = "Paint Only This Face" if count == 1 else f"Paint Only These {count:,} Faces"
            row.operator(GESSO_OT_use_faces.bl_idname, text=text, icon="FACESEL")
        elif (shown := takes_box.shown_among(takes)) and shown.draft:
            text = f"Finish {takes_box.title(shown, takes)}"
            takes_box.take_button(row, GESSO_OT_finish, shown.key, text=text, icon="BRUSH_DATA")
        else:
            super().draw_next_step(row, context)

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings, limited = context.scene.gesso, words.limited_model(context)
        prompts.draw(layout, settings, self.example)
        if limited:
            words.draw(layout, context, limited)
        if (holder := settings.style_in_use()).reference_image or holder.reference or not limited:
            style.draw_reference(layout, holder)
        column = labelled_column(layout)
        model_choice.draw_model(column, context, GESSO_MT_image_models)
        draw_option(column, settings, "density" if settings.use_density else "size")
        for name in ("seed", "strength"):  # which have their places below, but must not be forgotten while they are set
            if getattr(settings, f"use_{name}"):
                draw_option(column, settings, name)
        _draw_region(column, context)

    def draw_advice(self, layout: UILayout, context: Context, obstacle: str | None) -> None:
        super().draw_advice(layout, context, obstacle)
        if scheduler.any_job_active() or self.operator.why_disabled(context):
            return
        try:
            expected = expectation.expected(context.selected_objects, self.operator.job_options(context))
        except GessoError as error:
            paragraph(layout, str(error), "ERROR")
        else:
            paragraph(layout, expected, "TIME")


def _draw_region(column: UILayout, context: Context) -> None:
    settings = context.scene.gesso
    labelled_row(column, "Paint").prop(settings, "region", text="")
    if settings.region in ("group", "mask") and not masking.is_on(context):
        column.prop(settings, settings.region, text=" ")
    if settings.region != "all":
        column.prop(settings, "feather", slider=True)
    if settings.region in ("all", "mask"):
        masking.draw_buttons(labelled_row(column, ""), context)


class GESSO_PT_texture_style(style.StyleSection, Panel):
    bl_parent_id = "GESSO_PT_texture"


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
        sampling = ("steps", "guidance", "quality", "method", "sync")
        for name in ("seed", "negative_prompt", "views", *sampling, "pose", "refine"):
            if name != "sync" or settings.method == "synced":
                draw_option(column, settings, name)
        column.prop(settings, "takes")
