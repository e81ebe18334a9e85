"""Operators that are one call of the API."""

from bpy.types import Context, Event, Operator

from gesso.ui import viewports
from gesso_backend.core.errors import GessoError


class GessoOperator:
    """Comes before `Operator` among the bases. A GessoError becomes Blender's usual message at the pointer."""

    bl_idname = ""
    bl_options = {"INTERNAL"}

    def __init_subclass__(cls) -> None:
        """GESSO_OT_generate is `bpy.ops.gesso.generate`."""
        cls.bl_idname = cls.__name__.lower().replace("_ot_", ".")

    def act(self, context: Context) -> None:
        raise NotImplementedError

    def tell(self: Operator, summary: str, notes: list[str]) -> None:
        self.report({"WARNING" if notes else "INFO"}, " ".join([summary, *notes]))

    def execute(self: Operator, context: Context) -> set[str]:
        try:
            self.act(context)
        except GessoError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        finally:
            viewports.update(everything=True)
        return {"FINISHED"}


class UndoOperator(GessoOperator):
    """It only changes settings, so Blender makes its undo step."""

    bl_options = {"INTERNAL", "UNDO"}


class FileBrowserOperator(GessoOperator):
    """It asks for a file first."""

    def invoke(self, context: Context, event: Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class DropOperator(FileBrowserOperator):
    """It asks for a file, unless one was dropped. Its `filepath` must have SKIP_SAVE."""

    def invoke(self: Operator, context: Context, event: Event) -> set[str]:
        return self.execute(context) if self.properties.is_property_set("filepath") else super().invoke(context, event)


class PolledOperator(GessoOperator):
    """It is disabled while `require` raises a GessoError, which its tooltip then gives as the reason."""

    @classmethod
    def require(cls, context: Context) -> None:
        raise NotImplementedError

    @classmethod
    def why_disabled(cls, context: Context) -> str | None:
        try:
            cls.require(context)
        except GessoError as error:
            return str(error)
        return None

    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        if reason := cls.why_disabled(context):
            cls.poll_message_set(reason)
        return not reason
