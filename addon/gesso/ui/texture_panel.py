"""The Paint panel and its Generate button."""

from bpy.types import Context, Operator, Panel, UILayout

from gesso import api, backend
from gesso.jobs import scheduler
from gesso.ui import backend_box, job_status, model_choice, viewports, words
from gesso.ui.reporting import Action
from gesso.ui.settings import GessoSettings, switch_for
from gesso.ui.text import paragraph
from gesso_backend.core.errors import GessoError
from gesso_backend.core.options import TextureOptions


def why_disabled(context: Context) -> str | None:
    try:
        api.check_texture(context.selected_objects, TextureOptions(**context.scene.gesso.keywords()))
    except GessoError as error:
        return str(error)
    return None


class GESSO_OT_generate(Action, Operator):
    bl_idname = "gesso.generate"
    bl_label = "Generate"
    bl_description = "Paint the selected meshes from the prompt"
    bl_options = {"REGISTER"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if reason := why_disabled(context):
            cls.poll_message_set(reason)
        return not reason

    def act(self, context: Context) -> None:
        job = api.texture(context.selected_objects, wait=False, **context.scene.gesso.keywords())
        scheduler.chores.pop(backend.SETUP, None)  # its "ready" has been seen
        if context.area:
            viewports.reveal_when_done(job, context.area)


class _Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Gesso"


class GESSO_PT_texture(_Sidebar, Panel):
    bl_label = "Paint"

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        if backend_box.draw_needs(layout) and not any(job.work for job in scheduler.jobs):
            return
        layout.prop(settings, "prompt", text="", placeholder="Prompt, such as mossy stone")
        column = _labelled_column(layout)
        model_choice.draw_model(column, context)
        for name in ("size", "seed"):
            _draw_option(column, settings, name)
        words.draw(layout, context)
        if not any(job.active for job in scheduler.jobs):
            button = layout.row()
            button.scale_y = 1.6
            button.operator(GESSO_OT_generate.bl_idname, icon="BRUSH_DATA")
            if reason := why_disabled(context):
                paragraph(layout, reason, "INFO")
        job_status.draw(layout)
        if scheduler.backend.running and not scheduler.backend.busy:
            layout.operator(backend_box.GESSO_OT_free_gpu.bl_idname, icon="MEMORY")


class GESSO_PT_texture_advanced(_Sidebar, Panel):
    bl_label = "Advanced"
    bl_parent_id = GESSO_PT_texture.__name__
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_box.ready()

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso, _labelled_column(self.layout)
        for name in ("negative_prompt", "views", "steps", "guidance", "method", "sync", "refine"):
            if name != "sync" or settings.method == "synced":
                _draw_option(column, settings, name)
        model_choice.draw_loras(self.layout, context)


def _labelled_column(layout: UILayout) -> UILayout:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column


def _draw_option(layout: UILayout, settings: GessoSettings, name: str) -> None:
    option = TextureOptions.definitions()[name]
    if option.default is not None:
        layout.prop(settings, name)
        return
    row = layout.row(heading=option.label.removesuffix(" prompt"))
    if getattr(settings, switch_for(name)):
        row.prop(settings, switch_for(name), text="")
        row.prop(settings, name, text="")
    else:
        row.prop(settings, switch_for(name), text="Fixed" if name == "seed" else "Custom")


CLASSES = (GESSO_OT_generate, GESSO_PT_texture, GESSO_PT_texture_advanced)
