"""When the scene can be read and changed."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy

from gesso_backend.core.errors import Code, GessoError

# The others keep their own undo history, which leaving them for a moment would break.
_MODES = ("OBJECT", "EDIT_MESH")
_EDITING = ("TRANSFORM_OT", "MESH_OT", "UV_OT", "VIEW3D_OT_select", "VIEW3D_OT_edit_mesh", "GIZMOGROUP_OT")


def require_mode() -> None:
    if bpy.context.mode not in _MODES:
        raise GessoError(
            Code.INPUT, "Gesso works in Object Mode and a mesh's Edit Mode.", "Switch to Object Mode first."
        )


def why_not_now() -> str | None:
    """What the user must finish before the scene can be changed safely."""
    if bpy.context.mode not in _MODES:
        return "Switch to Object Mode to receive the result"
    running = (operator for window in bpy.context.window_manager.windows for operator in window.modal_operators)
    if any(operator.bl_idname.startswith(_EDITING) for operator in running) or bpy.app.is_job_running("RENDER"):
        return "Waiting for Blender"
    return None


@contextmanager
def object_mode() -> Iterator[None]:
    """Edit Mode works on its own copy of a mesh, so it is left for the moment, with nothing drawn in between."""
    bpy.context.view_layer.update()  # a script may just have moved something
    if bpy.context.mode != "EDIT_MESH":
        yield
        return
    objects = bpy.context.view_layer.objects
    edited, selected = {obj for obj in objects if obj.mode == "EDIT"}, set(objects.selected)
    with bpy.context.temp_override(window=bpy.context.window or bpy.context.window_manager.windows[0]):
        bpy.ops.object.mode_set(mode="OBJECT")
        try:
            yield
        finally:
            edited, selected = edited & set(objects), selected & set(objects)  # a take may have replaced some
            for obj in edited ^ selected:  # since the selection decides which objects enter it
                obj.select_set(obj in edited)
            if objects.active in edited:
                bpy.ops.object.mode_set(mode="EDIT")
            for obj in edited ^ selected:
                obj.select_set(obj in selected)


def push_undo_step(name: str) -> None:
    # The console and the text editor push a step when their script ends; with two, one undo would do nothing.
    area = bpy.context.area
    if not (area and area.type in ("CONSOLE", "TEXT_EDITOR")):
        bpy.ops.ed.undo_push(message=f"Gesso: {name}")
