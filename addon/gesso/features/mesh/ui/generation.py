"""What the Mesh and Splats panels share: from a prompt or pictures to a new object."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.types import Context, Menu, Operator, Panel, UILayout

from gesso import api, models
from gesso.features.picture.feature import FEATURE as PICTURE
from gesso.features.picture.feature import PictureSteps
from gesso.jobs import scheduler
from gesso.scene import images
from gesso.scene.history import object_takes
from gesso.ui import model_choice, status, takes_box
from gesso.ui.generating import draw_buttons
from gesso.ui.library_box import GESSO_OT_get_model
from gesso.ui.operators import PolledOperator, UndoOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.mesh import shape_generators
from gesso_backend.features.mesh.spec import MAX_PICTURES, MeshOptions
from gesso_backend.features.picture.spec import PictureOptions


class GESSO_MT_shape_generators(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.SHAPE_GENERATOR, "gesso_mesh"


class GESSO_MT_mesh_image_models(model_choice.ModelMenu, Menu):
    task, settings, option = ModelTask.VIEW_DENOISER, "gesso_mesh", "painter"


class GESSO_OT_draw_picture(PolledOperator, Operator):
    bl_label = "Draw the Prompt"
    bl_description = "Let the image model draw a picture to generate from. Click again for another"

    @classmethod
    def require(cls, context: Context) -> None:
        PICTURE.check([], _picture_options(context))

    def act(self, context: Context) -> None:
        job = scheduler.start(PictureSteps(_picture_options(context)))
        job.on_done = _take_picture


def _picture_options(context: Context) -> PictureOptions:
    return PictureOptions(context.scene.gesso_mesh.prompt, context.scene.gesso_mesh.painter)


def _take_picture(result: api.Result) -> None:
    bpy.context.scene.gesso_mesh.image = result.images[0]
    result.images[0].use_fake_user = False  # so that those which are passed over are not saved


class GESSO_OT_add_picture(UndoOperator, Operator):
    bl_label = "Add Another Side"
    bl_description = "Add a further picture of the same object"

    def act(self, context: Context) -> None:
        context.scene.gesso_mesh.more_images.add()


def draw_generator(layout: UILayout, context: Context, operator: Any, budget: str) -> UILayout | None:
    """Returns the box that shows the latest result, if there is one."""
    settings, kind = context.scene.gesso_mesh, operator.feature.kind.name
    layout.prop(settings, "prompt", text="", placeholder="Prompt, such as a wooden chair")
    _draw_pictures(layout, settings)
    column = labelled_column(layout)
    model_choice.draw_model(column, context, GESSO_MT_shape_generators)
    draw_option(column, settings_for(context.scene, kind), budget)
    for name in ("height", "seed"):
        draw_option(column, settings, name)
    reason = draw_buttons(layout, context, operator, f"{settings.takes} Takes")
    if reason and not _offer_encoder(layout, settings):
        paragraph(layout, reason, "INFO")
    status.draw_jobs(layout, kind, "picture")
    if not (obj := object_takes.latest(context.visible_objects, kind)):
        return None
    box = layout.box()
    box.label(text=obj.name, icon="OBJECT_DATA", translate=False)
    takes_box.draw_takes(box, object_takes.of([obj]), obj.name)
    return box


def _draw_pictures(layout: UILayout, settings: Any) -> None:
    for holder in [settings, *settings.more_images] if settings.image else [settings]:
        if holder.image:
            layout.template_icon(holder.image.preview_ensure().icon_id, scale=6 if holder == settings else 3)
        labelled_column(layout).template_ID(holder, "image", open="image.open", text="" if holder.image else "Picture")
    if not settings.image or images.RECIPE in settings.image:
        layout.operator(GESSO_OT_draw_picture.bl_idname, icon="IMAGE_DATA")
    elif len(settings.more_images) + 1 < MAX_PICTURES and all(row.image for row in settings.more_images):
        layout.operator(GESSO_OT_add_picture.bl_idname, icon="ADD")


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
        label = "Blend" if settings.blend_image else "Or with"
        column.template_ID(settings, "blend_image", open="image.open", text=label)
        if settings.blend or settings.blend_image:
            column.prop(settings, "blend_weight", slider=True)


class AdvancedSection(Section):
    bl_label = "Advanced"

    def draw(self: Panel, context: Context) -> None:
        settings, column = context.scene.gesso_mesh, labelled_column(self.layout)
        model_choice.draw_model(column, context, GESSO_MT_mesh_image_models)
        for name in ("image_kind", "resolution", "steps", "guidance", "retries", "via_picture"):
            draw_option(column, settings, name)
        column.prop(settings, "takes")
