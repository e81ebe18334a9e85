"""Showing jobs in a panel: progress and Cancel, then the notes, the error or the offer of a held result."""

from bpy.props import IntProperty
from bpy.types import Context, Operator, UILayout

from gesso.jobs import scheduler
from gesso.jobs.job import Job, State
from gesso.jobs.terminal import time_left
from gesso.ui import viewports
from gesso.ui.text import paragraph
from gesso_backend.core.errors import GessoError


def draw(layout: UILayout) -> None:
    for index, job in enumerate(scheduler.jobs):
        if job.active:
            column = layout.column()
            column.scale_y = 1.3
            text = ", ".join(filter(None, [job.status.stage, time_left(job.status)]))
            column.progress(factor=job.status.fraction, text=text, translate=False)
            column.operator(GESSO_OT_cancel.bl_idname, icon="CANCEL").job = index
        elif job.state != State.CANCELLED:
            _draw_ending(layout.box(), job, index)


def _draw_ending(box: UILayout, job: Job, index: int) -> None:
    if job.error:
        paragraph(box, str(job.error), "ERROR")
    if job.state == State.HELD:
        row = box.row()
        row.operator(GESSO_OT_apply.bl_idname).job = index
        row.operator(GESSO_OT_cancel.bl_idname, text="Discard").job = index
    if job.outcome:
        paragraph(box, f"Painted with seed {job.outcome.seed}.", "CHECKMARK")
        for note in job.outcome.notes:
            paragraph(box, note, "DOT")


class GESSO_OT_cancel(Operator):
    bl_idname = "gesso.cancel"
    bl_label = "Cancel"
    bl_description = "End this job, and leave the scene as it is"
    bl_options = {"INTERNAL"}
    __annotations__ = {"job": IntProperty()}

    def execute(self, context: Context) -> set[str]:
        scheduler.jobs[self.job].cancel()
        viewports.update()
        return {"FINISHED"}


class GESSO_OT_apply(Operator):
    bl_idname = "gesso.apply"
    bl_label = "Apply Anyway"
    bl_description = "Put the finished textures on the meshes as they are now"
    bl_options = {"INTERNAL"}  # applying pushes its own undo step
    __annotations__ = {"job": IntProperty()}

    def execute(self, context: Context) -> set[str]:
        try:
            scheduler.jobs[self.job].apply()
        except GessoError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


CLASSES = (GESSO_OT_cancel, GESSO_OT_apply)
