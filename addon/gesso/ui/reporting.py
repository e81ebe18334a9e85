"""Operators that are one call of the API."""

from bpy.types import Context, Operator

from gesso.ui import viewports
from gesso_backend.core.errors import GessoError


class Action:
    """Comes before `Operator` among the bases. A GessoError becomes Blender's usual message at the pointer."""

    bl_options = {"INTERNAL"}

    def act(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self: Operator, context: Context) -> set[str]:
        try:
            self.act(context)
        except GessoError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        finally:
            viewports.update(everything=True)
        return {"FINISHED"}
