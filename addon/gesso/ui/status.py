"""Showing tasks and jobs: progress and Cancel, then the notes, the error or the offer of a held result."""

import bpy
from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Operator, Panel, UILayout

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.jobs.job import Job
from gesso.jobs.terminal import time_left
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import current_tab, paragraph
from gesso_backend.core.messages import Progress

_MOST_NOTES = 20
_NOTES_WIDTH = 320


def progress_bar(layout: UILayout, status: Progress) -> None:
    text = ", ".join(filter(None, [status.stage, time_left(status)]))
    layout.progress(factor=status.fraction, text=text, translate=False)


def draw_task(layout: UILayout, subject: str) -> None:
    if not (task := scheduler.tasks.get(subject)) or task.cancelled:
        return
    row = layout.row(align=task.active)
    if task.active:
        row.scale_y = 1.3
        progress_bar(row, task.status)
    elif task.outcome:
        column, notes = row.column(), task.outcome.notes
        paragraph(column, task.outcome.text, "INFO", margin=30)
        for note in notes[:_MOST_NOTES]:
            paragraph(column, note, "DOT", margin=30)
        if len(notes) > _MOST_NOTES:
            paragraph(column, f"And {len(notes) - _MOST_NOTES} more.")
    else:
        paragraph(row, str(task.error), "ERROR", margin=30)
    row.operator(GESSO_OT_end_task.bl_idname, text="", icon="X", emboss=task.active).subject = subject


def draw_online_switch(layout: UILayout) -> bool:
    """Whether downloads are allowed."""
    if not bpy.app.online_access:
        paragraph(layout, "Downloads need Blender's online access, which is off.", "INTERNET_OFFLINE")
        if not bpy.app.online_access_override:
            layout.prop(bpy.context.preferences.system, "use_online_access", text="Allow Online Access", toggle=True)
    return bpy.app.online_access


def draw_progress(row: UILayout) -> bool:
    """Of the job that has run longest. Returns whether there is one."""
    for index, job in enumerate(scheduler.jobs):
        if job.active:
            progress_bar(row, job.status)
            row.operator(GESSO_OT_cancel.bl_idname, text="", icon="CANCEL").job = index
            return True
    return False


def draw_notes_button(row: UILayout, context: Context) -> None:
    if (job := _last_finished(context)) and job.outcome and (job.outcome.notes or job.outcome.recipe):
        button = row.row(align=True)
        button.ui_units_x = 2.9
        button.popover(GESSO_PT_notes.__name__, text=str(len(job.outcome.notes) or " "), icon="INFO")


def draw_failures(layout: UILayout) -> None:
    for index, job in enumerate(scheduler.jobs):
        if not job.error or job.cancelled:
            continue
        paragraph(box := layout.box(), str(job.error), "ERROR")
        if job.held:
            row = box.row()
            row.operator(GESSO_OT_apply.bl_idname).job = index
            row.operator(GESSO_OT_cancel.bl_idname, text="Discard").job = index
        else:
            box.operator(GESSO_OT_dismiss.bl_idname).job = index


def _last_finished(context: Context) -> Job | None:
    """Of the current tab's kind."""
    return next((job for job in scheduler.jobs[::-1] if job.outcome and job.kind == current_tab(context).tab), None)


class GESSO_PT_notes(Panel):
    bl_space_type, bl_region_type, bl_ui_units_x = "VIEW_3D", "HEADER", _NOTES_WIDTH // 20  # so only as a popover
    bl_label, bl_description = "Notes", "What the last job did, and what it had to leave out"

    def draw(self, context: Context) -> None:
        if not ((job := _last_finished(context)) and job.outcome):
            return
        ending = features()[job.kind].past_tense if job.outcome.recipe else "Done"
        ending += f" with seed {job.outcome.seed}" if job.outcome.recipe.get("models") else ""
        self.layout.label(text=ending, icon="CHECKMARK")
        for note in job.outcome.notes:
            paragraph(self.layout, note, "DOT", width=_NOTES_WIDTH)


class GESSO_OT_end_task(GessoOperator, Operator):
    bl_label = "Cancel or Close"
    bl_description = "What has been downloaded is kept, so that it can be resumed"
    __annotations__ = {"subject": StringProperty()}

    def act(self, context: Context) -> None:
        if task := scheduler.tasks.pop(self.subject, None):
            task.cancel()


class GESSO_OT_cancel(GessoOperator, Operator):
    bl_label = "Cancel"
    bl_description = "End this job, and leave the scene as it is"
    __annotations__ = {"job": IntProperty()}

    def act(self, context: Context) -> None:
        scheduler.jobs[self.job].cancel()


class GESSO_OT_apply(GessoOperator, Operator):
    bl_label = "Apply Anyway"
    bl_description = "Put the finished result into the scene as it is now"
    __annotations__ = {"job": IntProperty()}

    def act(self, context: Context) -> None:
        scheduler.jobs[self.job].apply()


class GESSO_OT_dismiss(GessoOperator, Operator):
    bl_label = "Close"
    bl_description = "Put this message away"
    __annotations__ = {"job": IntProperty()}

    def act(self, context: Context) -> None:
        del scheduler.jobs[self.job]
