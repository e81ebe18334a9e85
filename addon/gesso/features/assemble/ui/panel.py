"""The Parts tab."""

from typing import Any

import bpy
from bpy.types import Context, Menu, Object, Operator, Panel, UILayout

from gesso.features.assemble import api, record
from gesso.features.assemble.feature import FEATURE, AssembleSteps
from gesso.features.assemble.record import ShapeRecord
from gesso.features.assemble.ui import sliders
from gesso.jobs import scheduler
from gesso.scene import modes
from gesso.scene.history import child_takes, object_takes
from gesso.ui import model_choice, takes_box
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.operators import PolledOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.assemble.spec import EVERY_PART, SIDES, AssembleOptions


def _shape(context: Context) -> Object | None:
    """The one that is selected, or has a part selected, or else the newest."""
    chosen = sorted(context.selected_objects, key=lambda obj: obj != context.active_object)
    return next(filter(None, map(record.root_of, chosen)), None) or record.root_of(
        object_takes.latest(context.visible_objects, "assemble")
    )


def _required_shape(context: Context) -> Object:
    if not (root := _shape(context)):
        raise GessoError(Code.INPUT, "Select a shape, or some of its parts.")
    return root


def _selected_parts(context: Context) -> list[Object]:
    root = _shape(context)
    return [obj for obj in context.selected_objects if root and obj.parent == root and record.LINE in obj]


def _own_meshes(context: Context) -> list[Object]:
    return [obj for obj in context.selected_objects if obj.type in ("MESH", "EMPTY") and not record.root_of(obj)]


def _are_locked(context: Context) -> bool:
    parts = _selected_parts(context)
    return bool(parts) and {obj[record.LINE] for obj in parts} <= set(ShapeRecord.of(parts[0].parent).locked)


class GESSO_MT_part_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.PART_GENERATOR, FEATURE.settings


class GESSO_OT_generate_parts(GenerateOperator, Operator):
    feature = FEATURE
    tooltips = "Add a piece of furniture at the 3D cursor", "Make several candidates, to choose one from"


class SourceOperator(PolledOperator):
    """Runs a job on what is selected. Of the tab's settings, it takes only the model."""

    bl_options = {"REGISTER"}

    @classmethod
    def keywords(cls, context: Context) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def job_options(cls, context: Context) -> AssembleOptions:
        return AssembleOptions(model=context.scene.gesso_assemble.model, **cls.keywords(context))

    @classmethod
    def require(cls, context: Context) -> None:
        if scheduler.any_job_active():
            raise GessoError(Code.INPUT, "A job is running.")
        FEATURE.check([], cls.job_options(context))

    def act(self, context: Context) -> None:
        scheduler.start(AssembleSteps(self.job_options(context), beside=True))


class GESSO_OT_make_editable(SourceOperator, Operator):
    bl_label = "Make Editable"
    bl_description = "Add a copy of the selected meshes beside them, with named parts and sliders"

    @classmethod
    def keywords(cls, context: Context) -> dict[str, Any]:
        if not (own := _own_meshes(context)):
            raise GessoError(Code.INPUT, "Select a mesh of your own that has loose parts.")
        return {"source": [obj.name for obj in own]}


class GESSO_OT_reroll_parts(SourceOperator, Operator):
    bl_label = "Re-roll"
    bl_description = "Make the selected parts anew, as a new take. With none selected, all that are not locked"

    @classmethod
    def keywords(cls, context: Context) -> dict[str, Any]:
        if _are_locked(context):
            raise GessoError(Code.INPUT, "The selected parts are locked.")
        names = sorted({f"{obj[record.LINE]}." for obj in _selected_parts(context)})
        return {"source": _required_shape(context).name, "reroll": ", ".join(names) or EVERY_PART}


class GESSO_OT_complete_shape(SourceOperator, Operator):
    bl_label = "Complete"
    bl_description = "Add the parts that a shape or your own mesh lacks, such as those that you have deleted"

    @classmethod
    def keywords(cls, context: Context) -> dict[str, Any]:
        return {"source": [obj.name for obj in _own_meshes(context) or [_required_shape(context)]], "complete": True}


class GESSO_OT_lock_parts(PolledOperator, Operator):
    bl_label = "Lock"
    bl_description = "Keep the selected parts as they are in a re-roll, or let them change again"

    @classmethod
    def require(cls, context: Context) -> None:
        if not _selected_parts(context):
            raise GessoError(Code.INPUT, "Select some of the shape's parts.")

    def act(self, context: Context) -> None:
        api.lock_parts(_selected_parts(context), not _are_locked(context))


class GESSO_OT_swap_part(PolledOperator, Operator):
    bl_label = "Swap"
    bl_description = "Put a copy of your own selected mesh in place of the selected part and its twins"

    @classmethod
    def require(cls, context: Context) -> None:
        lines = {obj[record.LINE] for obj in _selected_parts(context)}
        if len(lines) != 1 or [obj.type for obj in _own_meshes(context)] != ["MESH"]:
            raise GessoError(Code.INPUT, "Select one part, and with Shift one mesh of your own.")

    def act(self, context: Context) -> None:
        api.swap_part(_selected_parts(context)[0], _own_meshes(context)[0])


class GESSO_OT_select_shape(PolledOperator, Operator):
    bl_label = "Select the Result"
    bl_description = "Select the shape with all its parts, to move it, paint it or export it"
    bl_options = {"INTERNAL", "UNDO"}

    @classmethod
    def require(cls, context: Context) -> None:
        _required_shape(context)

    def act(self, context: Context) -> None:
        takes_box.select_alone(context, root := _required_shape(context))
        for obj in set(child_takes.members(root)) & set(context.selectable_objects):
            obj.select_set(True)


class GESSO_OT_show_program(PolledOperator, Operator):
    bl_label = "Write the Program as Text"
    bl_description = (
        "Add a text that lists the shape's boxes, mirrors, rows and attachments. Read it in the Text Editor"
    )

    @classmethod
    def require(cls, context: Context) -> None:
        _required_shape(context)

    def act(self, context: Context) -> None:
        program = api.shape_program(root := _required_shape(context))
        (text := bpy.data.texts.new(f"{root.name}.txt")).write(program)
        modes.push_undo_step("Write Program")
        self.tell(f'The program is in the text "{text.name}".', [])


class GESSO_PT_assemble(FeaturePanel, Panel):
    bl_label, operator, several = "Parts", GESSO_OT_generate_parts, "Takes"

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        if not (root := _shape(context)):
            super().draw_next_step(row, context)
        elif root.select_get() and _selected_parts(context):
            cls.draw_export_button(row, context)
        else:
            row.operator(GESSO_OT_select_shape.bl_idname, icon="RESTRICT_SELECT_OFF")

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        draw_option(labelled_column(layout), context.scene.gesso_assemble, "furniture")

    def draw_takes(self, layout: UILayout, context: Context) -> None:
        row = layout.split(factor=0.6, align=True)
        row.operator(GESSO_OT_make_editable.bl_idname, icon="MOD_EXPLODE")
        row.operator(GESSO_OT_complete_shape.bl_idname)
        if not (root := _shape(context)):
            return
        box = layout.box()
        try:
            _draw_shape(box, context, root)
        except GessoError as error:
            paragraph(box, str(error), "ERROR")
        takes_box.draw_takes(layout, object_takes.of([root]), root.name)


def _draw_shape(layout: UILayout, context: Context, root: Object) -> None:
    locked = ShapeRecord.of(root).locked
    sliders.draw(layout, root)
    row = layout.row(align=True)
    row.operator(GESSO_OT_reroll_parts.bl_idname)
    row.operator(GESSO_OT_lock_parts.bl_idname, text="Unlock" if _are_locked(context) else "Lock")
    row.operator(GESSO_OT_swap_part.bl_idname)
    if locked:
        paragraph(layout, ", ".join(locked), "LOCKED")


class GESSO_PT_assemble_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_assemble"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_assemble, labelled_column(self.layout)
        model_choice.draw_model(column, context, GESSO_MT_part_models)
        for name in (*SIDES, "seed"):
            draw_option(column, settings, name)
        column.prop(settings, "takes")
        self.layout.operator(GESSO_OT_show_program.bl_idname, icon="TEXT")
