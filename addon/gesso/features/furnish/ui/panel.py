"""The Furnish tab. The selection says which floor is meant, and which pieces stay."""

from dataclasses import replace
from typing import Any

from bpy.props import StringProperty
from bpy.types import Context, Menu, Object, Operator, Panel, UILayout

from gesso.features.furnish import record
from gesso.features.furnish.feature import FEATURE
from gesso.features.furnish.names import FLOOR, class_of
from gesso.features.furnish.ui.settings import MARKERS
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso.scene.history import object_takes
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.operators import PolledOperator
from gesso.ui.sidebar import Section, draw_option, labelled_column
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.features.furnish.spec import ANYTHING, FurnishOptions


def _chosen(context: Context) -> list[Object]:
    """The selected meshes and rooms, or else the room that was furnished last."""

    def may_be_a_floor(obj: Object) -> bool:
        return class_of(obj) in (FLOOR, None) and bool(targets.meshes_among(obj))

    selected = [obj for obj in context.selected_objects if record.root_of(obj) or may_be_a_floor(obj)]
    return targets.listed(selected or object_takes.latest(context.visible_objects, FEATURE.kind.name))


def _kept(context: Context) -> list[Object]:
    return targets.listed(map(record.piece_of, context.selected_objects))


class GESSO_OT_furnish(GenerateOperator, Operator):
    bl_label, feature = "Furnish", FEATURE
    tooltips = "Place furniture on the selected floor. Selected pieces stay", "Make several layouts, to choose from"

    @classmethod
    def job_options(cls, context: Context) -> Any:
        if not (chosen := _chosen(context)):
            raise GessoError(Code.INPUT, "No floor is selected.", "Select a floor, or a whole room.")
        source = [obj.name for obj in targets.listed(record.root_of(obj) or obj for obj in chosen)]
        return replace(super().job_options(context), source=source, keep=[obj.name for obj in _kept(context)])


class GESSO_OT_add_piece(PolledOperator, Operator):
    bl_label = "Add One"
    bl_description = "Keep every piece, and add one more"
    __annotations__ = {"add": StringProperty(default=ANYTHING)}

    @classmethod
    def require(cls, context: Context) -> None:
        GESSO_OT_furnish.require(context)

    def act(self, context: Context) -> None:
        options: FurnishOptions = replace(GESSO_OT_furnish.job_options(context), add=self.add, keep=(), takes=None)
        scheduler.start(FEATURE.steps([], options, previews=True))


class GESSO_MT_add_piece(Menu):
    bl_label, bl_description = GESSO_OT_add_piece.bl_label, GESSO_OT_add_piece.bl_description

    def draw(self, context: Context) -> None:
        flow = self.layout.column_flow(columns=3)
        for name, text in {ANYTHING: "Anything", **{name: name.title() for name in CLASSES}}.items():
            flow.operator(GESSO_OT_add_piece.bl_idname, text=text).add = name


class GESSO_PT_furnish(FeaturePanel, Panel):
    bl_label, operator, several = "Furnish", GESSO_OT_furnish, "Layouts"

    @classmethod
    def invitation(cls, context: Context) -> str:
        return "" if _chosen(context) else "Select a floor to furnish"

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings, column = context.scene.gesso_furnish, labelled_column(layout)
        for name in ("room", "assets", "seed"):
            draw_option(column, settings, name)

    def draw_advice(self, layout: UILayout, context: Context, obstacle: str | None) -> None:
        super().draw_advice(layout, context, obstacle)
        if not obstacle and object_takes.latest(context.visible_objects, self.tab):
            count, row = len(_kept(context)), layout.split(factor=0.6)
            row.label(text=f"Keeps {count} selected" if count else "Select pieces to keep")
            (button := row.row()).enabled = not scheduler.any_job_active()
            button.menu(GESSO_MT_add_piece.__name__)


class GESSO_PT_furnish_advanced(Section, Panel):
    bl_label, bl_parent_id = "Advanced", "GESSO_PT_furnish"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_furnish, labelled_column(self.layout)
        for name in ("fullness", "parts", *MARKERS):
            draw_option(column, settings, name)
        column.prop(settings, "takes", text="Layouts")
