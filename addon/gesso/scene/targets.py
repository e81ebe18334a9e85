"""Which objects a job is about, and finding them again later."""

from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Collection, Object

from gesso_backend.core.errors import Code, GessoError


def mesh_objects(objects: Object | Collection | Iterable[Object] | None) -> list[Object]:
    """The meshes among the objects, by name, so that the order of selecting cannot change a result."""
    if isinstance(objects, Collection):
        objects = objects.all_objects
    listed: list[Any] = list(objects) if isinstance(objects, Iterable) and not isinstance(objects, str) else [objects]
    if strangers := [entry for entry in listed if entry is not None and not isinstance(entry, Object)]:
        cause = f"Gesso paints objects, not a {type(strangers[0]).__name__}."
        raise GessoError(Code.INPUT, cause, "Pass an object, a list of objects or a collection.")
    try:
        meshes = sorted({obj for obj in listed if obj and obj.type == "MESH"}, key=lambda obj: obj.name_full)
    except ReferenceError:
        raise GessoError(Code.INPUT, "One of the objects has been deleted.") from None
    if not meshes:
        raise GessoError(Code.INPUT, "No mesh is selected.", "Select the meshes to paint.")
    for obj in meshes:
        if any(data.library or data.override_library for data in (obj, obj.data)):
            cause = f'"{obj.name}" is linked from a library, so its materials cannot be changed.'
            raise GessoError(Code.INPUT, cause, "Make it local first.")
    return meshes


def require_object_mode() -> None:
    if bpy.context.mode != "OBJECT":
        raise GessoError(Code.INPUT, "Gesso works in Object Mode.", "Switch to it first.")


def why_not_now() -> str | None:
    """What the user must finish before the scene can be changed safely."""
    if bpy.context.mode != "OBJECT":  # other modes keep their own undo history, and their own copy of the mesh
        return "Switch to Object Mode to receive the result"
    running = (operator for window in bpy.context.window_manager.windows for operator in window.modal_operators)
    if any(operator.bl_idname.startswith("TRANSFORM_OT") for operator in running) or bpy.app.is_job_running("RENDER"):
        return "Waiting for Blender"
    return None


def by_uid() -> dict[int, Object]:
    """A session_uid outlives renaming and undo, which names and Python references do not."""
    return {obj.session_uid: obj for obj in bpy.data.objects}
