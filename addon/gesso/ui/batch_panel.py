"""The Batch tab: a queue of jobs, or a spreadsheet, and how each row is doing."""

import json
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Object, Operator, Panel, PropertyGroup, UILayout

from gesso.api.feature import features
from gesso.batching import api as batch_api
from gesso.batching.batch import Batch
from gesso.batching.rows import Row, RowState
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso.ui import status
from gesso.ui.operators import GessoOperator, PolledOperator, UndoOperator
from gesso.ui.properties import PATH_OPTIONS, settings_for
from gesso.ui.sidebar import Tab, labelled_column, paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Refers

_ICONS = dict(zip(RowState, ("TIME", "PLAY", "CHECKMARK", "CHECKMARK", "ERROR", "CANCEL"), strict=True))
_MOST_ROWS = 60  # to draw


class GessoQueuedJob(PropertyGroup):
    __annotations__ = {"kind": StringProperty(), "settings": StringProperty(), "object": PointerProperty(type=Object)}

    def job(self) -> dict[str, Any]:
        """For `gesso.batch`."""
        given = {"input": [self.object]} if self.object or features()[self.kind].kind.needs_input else {}
        return json.loads(self.settings) | {"kind": self.kind} | given


class GessoBatchSettings(PropertyGroup):
    __annotations__ = {
        "queue": CollectionProperty(type=GessoQueuedJob),
        "sheet": StringProperty(
            name="Spreadsheet",
            description="Jobs in a CSV, tab-separated or .xlsx file, to run instead of the queue",
            subtype="FILE_PATH",
            options=PATH_OPTIONS,
        ),
        "output": StringProperty(
            name="Folder", description="For the results", subtype="DIR_PATH", options=PATH_OPTIONS
        ),
    }


def _batch() -> Batch | None:
    task = scheduler.tasks.get(scheduler.BATCH)
    return task if isinstance(task, Batch) else None


class GESSO_OT_enqueue(UndoOperator, Operator):
    bl_label = "Add to the Queue"
    __annotations__ = {"kind": StringProperty()}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        feature = features()[properties.kind]
        subject = "a job for each selected mesh" if feature.kind.edits_input else "a job"
        return f"Queue {subject}, with the settings that the {feature.label} tab has now"

    def act(self, context: Context) -> None:
        settings, feature = settings_for(context.scene, self.kind), features()[self.kind]
        unused = ("takes", *settings.options.referring(Refers.INPUT))
        keywords = {name: value for name, value in settings.keywords().items() if name not in unused}
        settings.options(**keywords)  # which checks them
        selected = context.selected_objects if feature.kind.edits_input else []
        for obj in (
            targets.mesh_objects(selected) if feature.kind.needs_input or targets.meshes_among(selected) else [None]
        ):
            queued = context.scene.gesso_batch.queue.add()
            queued.kind, queued.object = self.kind, obj
            queued.settings = json.dumps(feature.inherited([obj], keywords))
        if not scheduler.busy_with(scheduler.BATCH):  # so that the panel shows the queue again
            scheduler.tasks.pop(scheduler.BATCH, None)


class GESSO_OT_dequeue(UndoOperator, Operator):
    bl_label = "Remove from the Queue"
    bl_description = "Its file stays, if it has one"
    __annotations__ = {"index": IntProperty()}

    def act(self, context: Context) -> None:
        context.scene.gesso_batch.queue.remove(self.index)


class GESSO_OT_run_batch(PolledOperator, Operator):
    bl_label = "Run"
    __annotations__ = {"only_check": BoolProperty(options={"HIDDEN", "SKIP_SAVE"})}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return "List each job's problems" if properties.only_check else "Make each job's file, unless it is up to date"

    @classmethod
    def require(cls, context: Context) -> None:
        settings = context.scene.gesso_batch
        if not (settings.queue or settings.sheet):
            raise GessoError(Code.INPUT, "There are no jobs.", "Add some, or choose a spreadsheet.")
        if not settings.output or (settings.output.startswith("//") and not bpy.data.filepath):
            raise GessoError(Code.INPUT, "Choose a folder for the results.")

    def act(self, context: Context) -> None:
        settings = context.scene.gesso_batch
        jobs = settings.sheet or [queued.job() for queued in settings.queue]
        batch_api.batch(jobs, settings.output, wait=False, check=self.only_check)


class GESSO_OT_cancel_row(GessoOperator, Operator):
    bl_label = "Cancel This Job"
    bl_description = "The others go on"
    __annotations__ = {"index": IntProperty()}

    def act(self, context: Context) -> None:
        if batch := _batch():
            batch.rows[self.index].cancel()


class GESSO_OT_retry(GessoOperator, Operator):
    bl_label = "Retry"
    __annotations__ = {"redo": StringProperty(options={"SKIP_SAVE"})}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return "Make this one again, with another seed" if properties.redo else "Run what failed or was cancelled"

    def act(self, context: Context) -> None:
        if batch := _batch():
            batch.again(redo=[self.redo] if self.redo else [])


class GESSO_PT_batch(Tab, Panel):
    tab, bl_label, tooltip = "batch", "Batch", "Queue many jobs, and write each result as a file"

    @classmethod
    def invitation(cls, context: Context) -> str:
        settings = context.scene.gesso_batch
        if not (settings.queue or settings.sheet):
            return "Add jobs, or a spreadsheet"
        return "Choose a folder for the results" if GESSO_OT_run_batch.why_disabled(context) else ""

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        if not (batch := _batch()):
            row.label(text=cls.invitation(context) or "Ready. Click Run", icon="DOCUMENTS")
        elif batch.active:
            status.progress_bar(row, batch.status)
            row.operator(GESSO_OT_stop_batch.bl_idname, text="", icon="CANCEL")
        else:
            if batch.page.is_file():
                row.operator("wm.path_open", text="Review", icon="URL").filepath = str(batch.page)
            if any(each.file is None for each in batch.rows):
                has_failed = any(each.error for each in batch.rows)
                row.operator(GESSO_OT_retry.bl_idname, text="Retry" if has_failed else "Run")
            row.operator(status.GESSO_OT_end_task.bl_idname, text="Close").subject = scheduler.BATCH

    def draw(self, context: Context) -> None:
        if batch := _batch():
            _draw_batch(self.layout, batch)
        else:
            _draw_queue(self.layout, context)


def _draw_queue(layout: UILayout, context: Context) -> None:
    settings, queue = context.scene.gesso_batch, layout.column()
    queue.active = not settings.sheet
    buttons = queue.grid_flow(row_major=True, columns=3, even_columns=True, align=True)
    for kind, feature in features().items():
        if feature.settings:
            buttons.operator(GESSO_OT_enqueue.bl_idname, text=f"+ {feature.label}").kind = kind
    lines = queue.box().column(align=True) if settings.queue else queue
    for index, queued in enumerate(settings.queue[:_MOST_ROWS]):
        line, feature = lines.row(), features()[queued.kind]
        words = queued.object and queued.object.name, feature.caption(json.loads(queued.settings))
        line.label(text=": ".join(filter(None, words)), icon=feature.icon, translate=False)
        line.operator(GESSO_OT_dequeue.bl_idname, text="", icon="X", emboss=False).index = index
    _draw_remainder(lines, len(settings.queue))
    column = labelled_column(layout)
    column.prop(settings, "sheet")
    column.prop(settings, "output")
    buttons = layout.split(factor=0.6, align=True)
    buttons.scale_y = 1.5
    buttons.operator(GESSO_OT_run_batch.bl_idname, icon="PLAY")
    buttons.operator(GESSO_OT_run_batch.bl_idname, text="Check").only_check = True


def _draw_batch(layout: UILayout, batch: Batch) -> None:
    if not batch.active:
        paragraph(layout, str(batch.error or batch.counts), "ERROR" if batch.error else "INFO")
    lines = layout.box().column(align=True)
    # Of a long batch, those that need attention.
    shown = sorted(enumerate(batch.rows), key=lambda pair: (pair[1].file is not None, pair[0]))[:_MOST_ROWS]
    for index, row in sorted(shown, key=lambda pair: pair[0]):
        _draw_row(lines, batch, index, row)
    _draw_remainder(lines, len(batch.rows))


def _draw_row(layout: UILayout, batch: Batch, index: int, row: Row) -> None:
    line = layout.row()
    text = f"{row.name}: {row.status.stage.lower()}" if row.state == RowState.RUNNING else row.name
    line.label(text=text, icon=_ICONS[row.state], translate=False)
    if batch.active and row.open:
        line.operator(GESSO_OT_cancel_row.bl_idname, text="", icon="X", emboss=False).index = index
    elif row.file and not batch.active:
        line.operator(GESSO_OT_retry.bl_idname, text="", icon="FILE_REFRESH", emboss=False).redo = row.name
    if row.state == RowState.FAILED:
        paragraph(layout, str(row.error))


def _draw_remainder(layout: UILayout, count: int) -> None:
    if count > _MOST_ROWS:
        layout.label(text=f"And {count - _MOST_ROWS:,} more")


class GESSO_OT_stop_batch(GessoOperator, Operator):
    bl_label = "Cancel the Batch"
    bl_description = "What has been made is kept, and Retry goes on from there"

    def act(self, context: Context) -> None:
        if batch := _batch():
            batch.cancel()
