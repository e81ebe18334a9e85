"""The Mesh panel: from a prompt or pictures to a new object."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.props import BoolProperty
from bpy.types import Context, Operator, Panel, UILayout

from gesso import api, models
from gesso.jobs import scheduler
from gesso.jobs.mesh import MeshWork
from gesso.scene import images, shapes
from gesso.ui import backend_box, chore_status, job_status, model_choice, takes_panel, viewports
from gesso.ui.library_box import GESSO_OT_get_model
from gesso.ui.reporting import Action, Guarded
from gesso.ui.sidebar import Section, Sidebar, draw_option, labelled_column
from gesso.ui.text import paragraph
from gesso_backend.core.errors import GessoError
from gesso_backend.core.library import sculptors
from gesso_backend.core.mesh_options import MAX_PICTURES, MeshOptions
from gesso_backend.core.options import TextureOptions


class GESSO_OT_generate_mesh(Guarded, Operator):
    bl_idname = "gesso.generate_mesh"
    bl_label = "Generate"
    bl_options = {"REGISTER"}
    __annotations__ = {"several": BoolProperty(options={"HIDDEN", "SKIP_SAVE"})}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return "Make several candidates, to choose one from" if properties.several else "Add a mesh at the 3D cursor"

    @classmethod
    def require(cls, context: Context) -> None:
        api.check_mesh(MeshOptions(**context.scene.gesso_mesh.keywords()))

    def act(self, context: Context) -> None:
        settings = context.scene.gesso_mesh
        job = scheduler.start(
            MeshWork(MeshOptions(**settings.keywords() | {"takes": settings.takes if self.several else None}))
        )
        if context.area:
            viewports.reveal_when_done(job, context.area)


class GESSO_OT_draw_picture(Guarded, Operator):
    bl_idname = "gesso.draw_picture"
    bl_label = "Draw the Prompt"
    bl_description = "Let the painter draw a picture to sculpt from. Click again for another"

    @classmethod
    def require(cls, context: Context) -> None:
        api.check_picture(TextureOptions(context.scene.gesso_mesh.prompt, context.scene.gesso_mesh.painter))

    def act(self, context: Context) -> None:
        job = api.picture(context.scene.gesso_mesh.prompt, context.scene.gesso_mesh.painter, wait=False)
        assert isinstance(job, api.Job)
        job.on_done = _take_picture


def _take_picture(result: api.Result) -> None:
    bpy.context.scene.gesso_mesh.image = result.images[0]
    result.images[0].use_fake_user = False  # so that those which are passed over are not saved


class GESSO_OT_add_picture(Action, Operator):
    bl_idname = "gesso.add_picture"
    bl_label = "Add Another Side"
    bl_description = "Add a further picture of the same object"
    bl_options = {"INTERNAL", "UNDO"}

    def act(self, context: Context) -> None:
        context.scene.gesso_mesh.more_images.add()


class GESSO_OT_retexture(Action, Operator):
    bl_idname = "gesso.retexture"
    bl_label = "Retexture"
    bl_description = "Select this mesh and paint it anew, with the Paint panel's settings and prompt, or else its own"

    def act(self, context: Context) -> None:
        obj, settings = _subject(context), context.scene.gesso
        for other in {obj, *context.selected_objects}:
            other.select_set(other == obj)
        context.view_layer.objects.active = obj
        if not settings.prompt.strip():
            settings.prompt = shapes.takes_of([obj])[0].recipe["options"]["prompt"]
        options = api.for_these(obj, settings.keywords())
        options["takes"] = None
        api.texture(obj, wait=False, **options)


def _subject(context: Context) -> Any:
    """The generated object that is selected, or else the latest, since a new one does not take the selection."""
    generated = [obj for obj in context.visible_objects if shapes.latest_key(obj)]
    return max(generated, key=lambda obj: (obj.select_get(), shapes.latest_key(obj)), default=None)


class GESSO_PT_mesh(Sidebar, Panel):
    bl_label = "Mesh"
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_box.ready()

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso_mesh
        layout.prop(settings, "prompt", text="", placeholder="Prompt, such as a wooden chair")
        _draw_pictures(layout, settings)
        column = labelled_column(layout)
        model_choice.draw_model(column, context, "sculptor")
        for name in ("triangles", "height", "seed"):
            draw_option(column, settings, name)
        buttons = layout.split(factor=0.6, align=True)
        buttons.scale_y, buttons.enabled = 1.6, not any(job.active for job in scheduler.jobs)
        buttons.operator(GESSO_OT_generate_mesh.bl_idname, icon="MESH_MONKEY")
        buttons.operator(GESSO_OT_generate_mesh.bl_idname, text=f"{settings.takes} Takes").several = True
        reason = buttons.enabled and GESSO_OT_generate_mesh.why_disabled(context)
        if reason and not _offer_encoder(layout, settings):
            paragraph(layout, reason, "INFO")
        job_status.draw(layout, painting=False)
        if obj := _subject(context):
            box = layout.box()
            box.label(text=obj.name, icon="OBJECT_DATA", translate=False)
            takes_panel.draw_takes(box, shapes.takes_of([obj]), obj.name)
            row = box.row()
            row.enabled = buttons.enabled
            row.operator(GESSO_OT_retexture.bl_idname, icon="BRUSH_DATA")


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
        if encoder := sculptors.lacking_encoder(MeshOptions(**settings.keywords())):
            size = sum(source.megabytes for source in encoder.sources)
            paragraph(layout, "The starter sculptor needs an encoder to read this.", "INFO")
            chore_status.draw_online_switch(layout)
            text = f"Download {encoder.label} ({size:.0f} MB)"
            layout.operator(GESSO_OT_get_model.bl_idname, text=text, icon="IMPORT").name = encoder.name
            chore_status.draw(layout, models.subject(encoder.name))
            return True
    return False


class _MeshSection(Section):
    bl_parent_id = "GESSO_PT_mesh"


class GESSO_PT_mesh_shape(_MeshSection, Panel):
    bl_label = "Shape"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_mesh, labelled_column(self.layout)
        column.prop(settings, "like", icon="OBJECT_DATA")
        if not settings.blend_image:
            column.prop(settings, "blend", placeholder="A second prompt")
        column.template_ID(
            settings, "blend_image", open="image.open", text="Blend" if settings.blend_image else "Or with"
        )
        if settings.blend or settings.blend_image:
            column.prop(settings, "blend_weight", slider=True)


class GESSO_PT_mesh_output(_MeshSection, Panel):
    bl_label = "Output"

    def draw(self, context: Context) -> None:
        column = labelled_column(self.layout)
        for name in ("size", "lods", "quads", "collider"):
            draw_option(column, context.scene.gesso_mesh, name)


class GESSO_PT_mesh_advanced(_MeshSection, Panel):
    bl_label = "Advanced"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_mesh, labelled_column(self.layout)
        model_choice.draw_model(column, context, "mesh_painter")
        for name in ("image_kind", "steps", "guidance", "via_picture"):
            draw_option(column, settings, name)
        column.prop(settings, "takes")


CLASSES = (
    *(GESSO_OT_generate_mesh, GESSO_OT_draw_picture, GESSO_OT_add_picture, GESSO_OT_retexture),
    *(GESSO_PT_mesh, GESSO_PT_mesh_shape, GESSO_PT_mesh_output, GESSO_PT_mesh_advanced),
)
