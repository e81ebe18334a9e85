"""What the Mesh and Splats tabs share: from a prompt or pictures to a new object."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso import api, models
from gesso.features.picture.feature import FEATURE as PICTURE
from gesso.features.picture.feature import PictureSteps
from gesso.jobs import scheduler
from gesso.scene import images
from gesso.ui import model_choice, status
from gesso.ui.generating import FeaturePanel
from gesso.ui.inputs import pictures, prompts
from gesso.ui.library_box import GESSO_OT_get_model
from gesso.ui.operators import PolledOperator, UndoOperator
from gesso.ui.properties import STYLE, settings_for
from gesso.ui.sidebar import Section, draw_option, labelled_column, labelled_row, paragraph
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.mesh import shape_generators
from gesso_backend.features.mesh.spec import MAX_PICTURES, MeshOptions
from gesso_backend.features.picture.spec import PictureOptions


class GESSO_MT_shape_generators(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.SHAPE_GENERATOR, "gesso_mesh"
    bl_label = "Shape Generator"


class GESSO_MT_mesh_image_models(model_choice.ModelMenu, Menu):
    task, settings, option = ModelTask.VIEW_DENOISER, "gesso_mesh", "painter"
    bl_label = "Painter"
    other_tasks = (ModelTask.MULTI_VIEW_GENERATOR,)


class GESSO_OT_draw_picture(PolledOperator, Operator):
    bl_label = "Draw the Prompt"
    bl_description = "Let the image model draw a picture to generate from. Click again for another"

    @classmethod
    def require(cls, context: Context) -> None:
        PICTURE.check([], _picture_options(context))

    def act(self, context: Context) -> None:
        job = scheduler.start(PictureSteps(_picture_options(context)))
        job.on_done = _take_picture
        prompts.remember(_picture_options(context))


def _picture_options(context: Context) -> PictureOptions:
    given = context.scene.gesso_mesh.keywords()
    chosen = {name: given[name] for name in ("prompt", *STYLE) if name in given} | {"model": given["painter"]}
    return PictureOptions(**PictureOptions.inheritable(chosen, {}))  # which takes MV-Adapter for the model it runs on


def _take_picture(result: api.Result) -> None:
    bpy.context.scene.gesso_mesh.image = result.images[0]
    result.images[0].use_fake_user = False  # so that those which are passed over are not saved


class GESSO_OT_add_picture(UndoOperator, Operator):
    bl_label = "Add Another Side"
    bl_description = "Add a further picture of the same object"

    def act(self, context: Context) -> None:
        context.scene.gesso_mesh.more_images.add()


class GeneratorPanel(FeaturePanel):
    budget: str  # the option that limits the result's size
    example, request, several = "Prompt, such as a wooden chair", "Add a prompt or a picture", "Takes"

    @classmethod
    def inputs(cls, context: Context) -> Any:
        return context.scene.gesso_mesh

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings = self.inputs(context)
        prompts.draw(layout, settings, self.example)
        _draw_pictures(layout, settings)
        column = labelled_column(layout)
        model_choice.draw_model(column, context, GESSO_MT_shape_generators)
        draw_option(column, settings_for(context.scene, self.tab), self.budget)
        for name in ("height", *(["seed"] if settings.use_seed else ())):
            draw_option(column, settings, name)

    def draw_advice(self, layout: UILayout, context: Context, obstacle: str | None) -> None:
        if obstacle and not _offer_encoder(layout, self.inputs(context)):
            super().draw_advice(layout, context, obstacle)


def _draw_pictures(layout: UILayout, settings: Any) -> None:
    beside = pictures.draw(layout, settings, "image", "Picture")
    if not settings.image or images.RECIPE in settings.image:
        beside.operator(GESSO_OT_draw_picture.bl_idname, icon="IMAGE_DATA")
    elif len(settings.more_images) + 1 < MAX_PICTURES and all(row.image for row in settings.more_images):
        beside.operator(GESSO_OT_add_picture.bl_idname, icon="ADD")
    for row in settings.more_images if settings.image else ():
        pictures.draw(layout, row, "image", "Another side")


def _offer_encoder(layout: UILayout, settings: Any) -> bool:
    with suppress(GessoError):  # which the Generate button explains
        options = MeshOptions(**settings.keywords())
        if encoder := shape_generators.lacking_encoder(options.model, options.inputs):
            size = sum(source.megabytes for source in encoder.sources)
            paragraph(layout, "The starter shape generator needs an encoder to read this.", "INFO")
            status.draw_online_switch(layout)
            text = f"Download {encoder.label} ({size:.0f} MB)"
            layout.operator(GESSO_OT_get_model.bl_idname, text=text, icon="IMPORT").name = encoder.name
            status.draw_task(layout, models.subject(encoder.name))
            return True
    return False


class ShapeSection(Section):
    bl_label = "Shape"

    def draw(self: Panel, context: Context) -> None:
        settings, column = context.scene.gesso_mesh, labelled_column(self.layout)
        column.prop(settings, "like", icon="OBJECT_DATA")
        if not settings.blend_image:
            column.prop(settings, "blend", placeholder="A second prompt")
        place = labelled_row(column, "Blend" if settings.blend_image else "")
        pictures.draw(place, settings, "blend_image", "A second picture")
        if settings.blend or settings.blend_image:
            column.prop(settings, "blend_weight", slider=True)


class AdvancedSection(Section):
    bl_label = "Advanced"

    def draw(self: Panel, context: Context) -> None:
        settings, column = context.scene.gesso_mesh, labelled_column(self.layout)
        model_choice.draw_model(column, context, GESSO_MT_mesh_image_models)
        for name in ("seed", "image_kind", "resolution", "steps", "guidance", "retries", "via_picture"):
            draw_option(column, settings, name)
        column.prop(settings, "takes")
