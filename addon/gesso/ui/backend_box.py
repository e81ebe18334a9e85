"""The backend's buttons: Set Up, Repair, Remove, Free GPU and Doctor."""

from bpy.props import StringProperty
from bpy.types import Context, Event, Operator, UILayout

from gesso import backend
from gesso.client.process import outside_interpreter
from gesso.client.setup import builds, installing
from gesso.client.setup.environment import Environment
from gesso.jobs import scheduler
from gesso.ui import prefs, status
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import DIALOG_WIDTH, paragraph
from gesso_backend.core.device import last_device
from gesso_backend.core.errors import GessoError


def draw_needs(layout: UILayout) -> bool:
    """What stands between the user and a working backend. Returns whether anything does."""
    status.draw_task(layout, backend.SETUP)
    if scheduler.busy_with(backend.SETUP):
        return True
    try:
        problem = None if outside_interpreter() else Environment().problem()
    except GessoError as error:
        paragraph(layout, str(error), "ERROR")
        return True
    if problem:
        paragraph(layout, problem.cause, "INFO")
        online, button = status.draw_online_switch(layout), layout.row()
        button.scale_y, button.enabled = 1.6, online
        button.operator(GESSO_OT_set_up.bl_idname, text=problem.button, icon="IMPORT")
    return bool(problem)


def draw(layout: UILayout) -> None:
    """For the preferences."""
    if not draw_needs(layout):
        if python := outside_interpreter():
            paragraph(layout, f"The backend runs on {python}.", "CHECKMARK")
        elif backend.SETUP not in scheduler.tasks:
            paragraph(layout, f"Ready{f', on {device}' if (device := last_device()) else ''}.", "CHECKMARK")
    row = layout.row()
    row.enabled = not scheduler.busy_with(backend.SETUP)
    if state := Environment().state():
        switching = _chosen_build() not in (builds.AUTO, state.build)
        row.operator(GESSO_OT_set_up.bl_idname, text="Switch Build" if switching else "Repair", icon="FILE_REFRESH")
        row.operator(GESSO_OT_remove_backend.bl_idname, icon="TRASH")
    draw_free_gpu(row)
    row.operator(GESSO_OT_doctor.bl_idname, icon="VIEWZOOM")
    status.draw_task(layout, backend.DOCTOR)
    if (task := scheduler.tasks.get(backend.DOCTOR)) and task.outcome:
        layout.operator(GESSO_OT_copy_report.bl_idname, icon="COPYDOWN")


def draw_free_gpu(layout: UILayout) -> None:
    if scheduler.backend.running and not (scheduler.backend.busy or scheduler.any_job_active()):
        layout.operator(GESSO_OT_free_gpu.bl_idname, icon="MEMORY")


def _chosen_build() -> str:
    return chosen.build if (chosen := prefs.preferences()) else builds.AUTO


class GESSO_OT_set_up(GessoOperator, Operator):
    bl_label = "Set Up Gesso's Backend"
    bl_description = "Install or mend PyTorch and the diffusion libraries, in a folder of their own. It asks first"
    __annotations__ = {"build": StringProperty(options={"HIDDEN", "SKIP_SAVE"})}

    def invoke(self, context: Context, event: Event) -> set[str]:
        try:
            self._plan = installing.plan(_chosen_build())
        except GessoError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.build = self._plan.build.name
        confirm = "Set Up Anyway" if self._plan.warning else "Download" if self._plan.needs_torch else "Go On"
        return context.window_manager.invoke_props_dialog(self, width=DIALOG_WIDTH, confirm_text=confirm)

    def draw(self, context: Context) -> None:
        if self._plan.warning:
            paragraph(self.layout, self._plan.warning, "ERROR", width=DIALOG_WIDTH)
        paragraph(self.layout, str(self._plan), "IMPORT", width=DIALOG_WIDTH)

    def act(self, context: Context) -> None:
        backend.set_up(self.build or _chosen_build(), wait=False)


class GESSO_OT_remove_backend(GessoOperator, Operator):
    bl_label = "Remove"
    bl_description = "Delete the backend's environment. The models stay"

    def invoke(self, context: Context, event: Event) -> set[str]:
        message = "Set Up would have to download it again. The models stay."
        return context.window_manager.invoke_confirm(
            self, event, title="Remove the backend?", message=message, confirm_text="Remove"
        )

    def act(self, context: Context) -> None:
        backend.remove(wait=False)


class GESSO_OT_free_gpu(GessoOperator, Operator):
    bl_label = "Free GPU"
    bl_description = "Unload the model and give all of its memory back. The next job loads it again"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("A job is running" if scheduler.backend.busy else "Gesso holds no memory")
        return scheduler.backend.running and not scheduler.backend.busy

    def act(self, context: Context) -> None:
        backend.free_gpu()


class GESSO_OT_doctor(GessoOperator, Operator):
    bl_label = "Doctor"
    bl_description = "Check the installation, paint a tiny job, and write a report that holds no secret"

    def act(self, context: Context) -> None:
        backend.doctor(wait=False)


class GESSO_OT_copy_report(GessoOperator, Operator):
    bl_label = "Copy Report"
    bl_description = "Put the report on the clipboard"

    def act(self, context: Context) -> None:
        context.window_manager.clipboard = str(scheduler.tasks[backend.DOCTOR].outcome)
