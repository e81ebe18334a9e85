"""A feature's Generate button, and the panel around it."""

from dataclasses import replace
from typing import Any

from bpy.props import BoolProperty
from bpy.types import Context, Object, Operator, Panel, UILayout

from gesso import backend
from gesso.api.feature import Feature
from gesso.jobs import scheduler
from gesso.ui import status, viewports
from gesso.ui.operators import PolledOperator
from gesso.ui.properties import settings_for
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph


class GenerateOperator(PolledOperator):
    """Runs a job with the settings of the feature's panel."""

    bl_label = "Generate"
    bl_options = {"REGISTER"}
    __annotations__ = {"several": BoolProperty(options={"HIDDEN", "SKIP_SAVE"})}
    feature: Feature
    tooltips = "Add it at the 3D cursor", "Make several candidates, to choose one from"

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return cls.tooltips[properties.several]

    @classmethod
    def objects(cls, context: Context) -> list[Object]:
        return context.selected_objects if cls.feature.kind.edits_input else []

    @classmethod
    def job_options(cls, context: Context) -> Any:
        keywords = settings_for(context.scene, cls.feature.kind.name).keywords()
        return cls.feature.kind.options(**cls.feature.inherited(cls.objects(context), keywords))

    @classmethod
    def require(cls, context: Context) -> None:
        cls.feature.check(cls.objects(context), cls.job_options(context))

    def act(self: Operator, context: Context) -> None:
        options, settings = self.job_options(context), settings_for(context.scene, self.feature.kind.name)
        if hasattr(options, "takes"):
            options = replace(options, takes=settings.takes if self.several else None)
        job = scheduler.start(self.feature.steps(self.objects(context), options, previews=True))
        scheduler.tasks.pop(backend.SETUP, None)  # its "ready" has been seen
        if context.area:
            viewports.reveal_when_done(job, context.area)


class FeaturePanel(Section):
    """Every plain option, and the button. A feature with many options draws its own."""

    operator: type[GenerateOperator]

    def draw(self: Panel, context: Context) -> None:
        kind = self.operator.feature.kind.name
        settings, column = settings_for(context.scene, kind), labelled_column(self.layout)
        for name in settings.options.definitions():
            if hasattr(settings, name):
                draw_option(column, settings, name)
        if reason := draw_buttons(self.layout, context, self.operator):
            paragraph(self.layout, reason, "INFO")
        status.draw_jobs(self.layout, kind)


def draw_buttons(layout: UILayout, context: Context, operator: Any, several: str = "") -> str | None:
    """With a second one for takes, if `several` labels it. Returns why they are disabled, unless a job is running."""
    buttons = layout.split(factor=0.6 if several else 1, align=True)
    buttons.scale_y, buttons.enabled = 1.6, not scheduler.any_job_active()
    buttons.operator(operator.bl_idname, icon=operator.feature.icon)
    if several:
        buttons.operator(operator.bl_idname, text=several).several = True
    return operator.why_disabled(context) if buttons.enabled else None
