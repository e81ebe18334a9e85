"""Showing jobs in a panel: progress and Cancel, then the notes, the error or the offer of a held result."""

from bpy.props import IntProperty
from bpy.types import Context, Operator, UILayout

from gesso.jobs import scheduler
from gesso.jobs.job import Job, JobState
from gesso.ui.operators import GessoOperator
from gesso.ui.task_status import progress_bar
from gesso.ui.text import paragraph


def draw(layout: UILayout, *kinds: str) -> None:
    for index, job in enumerate(scheduler.jobs):
        if job.kind not in kinds:
            continue
        if job.active:
            column = layout.column()
            column.scale_y = 1.3
            progress_bar(column, job.status)
            column.operator(GESSO_OT_cancel.bl_idname, icon="CANCEL").job = index
        elif job.state != JobState.CANCELLED:
            _draw_ending(layout, job, index)


def _draw_ending(layout: UILayout, job: Job, index: int) -> None:
    if job.error:
        paragraph(box := layout.box(), str(job.error), "ERROR")
    if job.state == JobState.HELD:
        row = box.row()
        row.operator(GESSO_OT_apply.bl_idname).job = index
        row.operator(GESSO_OT_cancel.bl_idname, text="Discard").job = index
    if job.outcome:
        # Folded after drafts, whose thumbnails the notes would push off the screen.
        drafts = any(take.draft for take in job.outcome.takes)
        header, body = layout.panel("gesso_draft_notes" if drafts else "gesso_notes", default_closed=drafts)
        ending = f"{'Painted' if job.kind == 'texture' else 'Made'} with seed {job.outcome.seed}"
        header.label(text="Choose a draft below" if drafts else ending, icon="CHECKMARK")
        for note in job.outcome.notes if body else ():
            paragraph(body, note, "DOT")


class GESSO_OT_cancel(GessoOperator, Operator):
    bl_idname = "gesso.cancel"
    bl_label = "Cancel"
    bl_description = "End this job, and leave the scene as it is"
    __annotations__ = {"job": IntProperty()}

    def act(self, context: Context) -> None:
        scheduler.jobs[self.job].cancel()


class GESSO_OT_apply(GessoOperator, Operator):
    bl_idname = "gesso.apply"
    bl_label = "Apply Anyway"
    bl_description = "Put the finished textures on the meshes as they are now"
    bl_options = {"INTERNAL"}  # applying pushes its own undo step
    __annotations__ = {"job": IntProperty()}

    def act(self, context: Context) -> None:
        scheduler.jobs[self.job].apply()


CLASSES = (GESSO_OT_cancel, GESSO_OT_apply)
