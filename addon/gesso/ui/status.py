"""Showing tasks and jobs: progress and Cancel, then the notes, the error or the offer of a held result."""

import bpy
from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Operator, UILayout

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.jobs.job import Job
from gesso.jobs.terminal import time_left
from gesso.ui.operators import GessoOperator
from gesso.ui.sidebar import paragraph
from gesso_backend.core.messages import Progress

_MOST_NOTES = 20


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


def draw_jobs(layout: UILayout, *kinds: str) -> None:
    for index, job in enumerate(scheduler.jobs):
        if job.kind not in kinds:
            continue
        if job.active:
            column = layout.column()
            column.scale_y = 1.3
            progress_bar(column, job.status)
            column.operator(GESSO_OT_cancel.bl_idname, icon="CANCEL").job = index
        elif not job.cancelled:
            _draw_ending(layout, job, index)


def _draw_ending(layout: UILayout, job: Job, index: int) -> None:
    if job.error:
        paragraph(box := layout.box(), str(job.error), "ERROR")
    if job.held:
        row = box.row()
        row.operator(GESSO_OT_apply.bl_idname).job = index
        row.operator(GESSO_OT_cancel.bl_idname, text="Discard").job = index
    if job.outcome:
        # Folded after drafts, whose thumbnails the notes would push off the screen.
        drafts = any(take.draft for take in job.outcome.takes)
        header, body = layout.panel("gesso_draft_notes" if drafts else "gesso_notes", default_closed=drafts)
        ending = features()[job.kind].past_tense if job.outcome.recipe else "Done"
        ending += f" with seed {job.outcome.seed}" if job.outcome.recipe.get("models") else ""
        header.label(text="Choose a draft below" if drafts else ending, icon="CHECKMARK")
        for note in job.outcome.notes if body else ():
            paragraph(body, note, "DOT")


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
