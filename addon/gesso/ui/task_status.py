"""Showing a task: progress and Cancel, then what it has to say."""

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Operator, UILayout

from gesso.jobs import scheduler
from gesso.jobs.terminal import time_left
from gesso.ui.operators import GessoOperator
from gesso.ui.text import paragraph
from gesso_backend.core.errors import Code
from gesso_backend.core.messages import Progress

_MOST_NOTES = 20


def progress_bar(layout: UILayout, status: Progress) -> None:
    text = ", ".join(filter(None, [status.stage, time_left(status)]))
    layout.progress(factor=status.fraction, text=text, translate=False)


def draw(layout: UILayout, subject: str) -> None:
    if not (task := scheduler.tasks.get(subject)) or (task.error and task.error.code == Code.CANCELLED):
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


class GESSO_OT_end_task(GessoOperator, Operator):
    bl_idname = "gesso.end_task"
    bl_label = "Cancel or Close"
    bl_description = "What has been downloaded is kept, so that it can be resumed"
    __annotations__ = {"subject": StringProperty()}

    def act(self, context: Context) -> None:
        if task := scheduler.tasks.pop(self.subject, None):
            task.cancel()


CLASSES = (GESSO_OT_end_task,)
