"""The Cameras section: the artist's own cameras, and those that Gesso plans."""

from typing import Any

import bpy
from bpy.types import Context, Operator, Panel, UILayout, UIList

from gesso import api
from gesso.features.texture import api as texture_api
from gesso.features.texture.feature import FEATURE
from gesso.jobs import scheduler
from gesso.scene import cameras, targets
from gesso.ui.operators import PolledOperator, UndoOperator
from gesso.ui.sidebar import Section
from gesso_backend.core.errors import Code, GessoError


class GESSO_UL_cameras(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Any, icon: int, active_data: Any, active_name: str
    ) -> None:
        is_there = item.camera in bpy.data.objects or cameras.is_description(item.camera)
        layout.label(text=item.camera, icon="CAMERA_DATA" if is_there else "ERROR", translate=False)


class GESSO_PT_cameras(Section, Panel):
    bl_label, bl_parent_id, bl_order = "Cameras", "GESSO_PT_texture", 2

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso
        row = layout.row(align=True)
        row.operator(GESSO_OT_camera_from_view.bl_idname)
        row.operator(GESSO_OT_show_cameras.bl_idname)
        row = layout.row()
        row.active = settings.use_cameras
        row.template_list(GESSO_UL_cameras.__name__, "", settings, "cameras", settings, "active_camera", rows=3)
        column = row.column(align=True)
        column.operator(GESSO_OT_add_cameras.bl_idname, text="", icon="ADD")
        column.operator(GESSO_OT_drop_camera.bl_idname, text="", icon="REMOVE")
        layout.prop(settings, "use_cameras")


def _use(context: Context, names: list[str]) -> None:
    """Cameras that were only being shown make way for them."""
    settings = context.scene.gesso
    settings.set_cameras(dict.fromkeys([*settings.keywords()["cameras"], *names]))
    settings.use_cameras = True


class GESSO_OT_camera_from_view(UndoOperator, Operator):
    bl_label = "From This View"
    bl_description = "Add a camera that sees what the viewport shows, and paint from it"

    def act(self, context: Context) -> None:
        if cameras.is_description(name := cameras.current()):
            targets.link(obj := cameras.new_object("View", cameras.read(name)))
            name = obj.name
        _use(context, [name])


class GESSO_OT_add_cameras(UndoOperator, Operator):
    bl_label = "Add Cameras"
    bl_description = "Paint from the selected cameras, or else from the scene's"

    def act(self, context: Context) -> None:
        chosen = [obj for obj in context.selected_objects if obj.type == "CAMERA"] or [context.scene.camera]
        if not chosen[0]:
            raise GessoError(Code.INPUT, "No camera is selected.", "Select some, or add one with From This View.")
        _use(context, [obj.name for obj in chosen])


class GESSO_OT_drop_camera(UndoOperator, Operator):
    bl_label = "Remove Camera"
    bl_description = "Paint without this camera. It stays in the scene"

    def act(self, context: Context) -> None:
        settings = context.scene.gesso
        settings.cameras.remove(settings.active_camera)
        settings.active_camera = max(min(settings.active_camera, len(settings.cameras) - 1), 0)
        settings.use_cameras = settings.use_cameras and bool(settings.cameras)


class GESSO_OT_show_cameras(PolledOperator, Operator):
    bl_label = "Show Cameras"
    bl_description = "Add the cameras that Gesso would choose for the selected meshes, to move and to paint from"

    @classmethod
    def require(cls, context: Context) -> None:
        targets.mesh_objects(context.selected_objects)
        if scheduler.any_job_active():
            raise GessoError(Code.INPUT, "A job is running.")

    def act(self, context: Context) -> None:
        keywords = FEATURE.inherited(context.selected_objects, context.scene.gesso.keywords()) | {"takes": None}
        job = texture_api.plan_cameras(context.selected_objects, wait=False, **keywords)
        job.on_done = _list_planned


def _list_planned(result: api.Result) -> None:
    settings = bpy.context.scene.gesso
    settings.set_cameras(obj.name for obj in result.objects)
    settings.use_cameras = False
