"""A feature's Generate button, and the tab around it."""

from dataclasses import replace
from typing import Any

from bpy.props import BoolProperty
from bpy.types import Context, Object, Operator, Panel, UILayout

from gesso import backend
from gesso.api.feature import Feature
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso.ui import files_panel, takes_box, viewports
from gesso.ui.inputs import prompts, style
from gesso.ui.operators import PolledOperator
from gesso.ui.properties import STYLE, settings_for
from gesso.ui.sidebar import Tab, current_tab, draw_option, labelled_column, paragraph


class GenerateOperator(PolledOperator):
    """Runs a job with the settings of the feature's tab."""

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
        prompts.remember(options)
        scheduler.tasks.pop(backend.SETUP, None)  # its "ready" has been seen
        if context.area:
            viewports.reveal_when_done(job, context.area)


class FeaturePanel(Tab):
    """A feature's tab: its inputs, the button, and its takes. A feature with many options draws its own inputs."""

    operator: type[GenerateOperator]
    example = ""  # of a prompt
    request = ""  # the `invitation` while it has neither a prompt nor a picture
    several = ""  # what the button for several takes calls them, if it has one

    def __init_subclass__(cls) -> None:
        if "operator" in vars(cls):
            feature = cls.operator.feature
            cls.tab, cls.icon = feature.kind.name, feature.icon
            cls.tooltip = cls.tooltip or feature.kind.summary.capitalize()
        super().__init_subclass__()

    @classmethod
    def inputs(cls, context: Context) -> Any:
        return settings_for(context.scene, cls.tab)

    @classmethod
    def invitation(cls, context: Context) -> str:
        kind, settings = cls.operator.feature.kind, cls.inputs(context)
        if kind.needs_input and not targets.meshes_among(context.selected_objects):
            return f"Select a mesh to {kind.verb}"
        is_given = any(getattr(settings, name, None) for name in ("prompt", "prompts", "image"))
        return "" if is_given or not cls.operator.why_disabled(context) else cls.request

    @classmethod
    def draw_next_step(cls, row: UILayout, context: Context) -> None:
        takes, owner = takes_box.of_current_tab(context)
        if owner and not context.scene.objects[owner].select_get():
            takes_box.draw_select_button(row, owner)
        elif any(take.shown and take.kind == cls.tab for take in takes):
            cls.draw_export_button(row, context)
        else:
            is_ready = not cls.operator.why_disabled(context)
            usual = f"Ready. Click {cls.operator.bl_label}" if is_ready else "One more step, below"
            row.label(text=cls.invitation(context) or usual, icon=cls.icon)

    @classmethod
    def draw_export_button(cls, row: UILayout, context: Context) -> None:
        files_panel.draw_export_button(row, context)

    def draw(self: Panel, context: Context) -> None:
        self.draw_inputs(self.layout, context)
        several = f"{self.inputs(context).takes} {self.several}" if self.several else ""
        self.draw_advice(self.layout, context, draw_buttons(self.layout, context, self.operator, several))
        self.draw_takes(self.layout, context)

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        """The prompt, and every plain option."""
        settings = self.inputs(context)
        if hasattr(settings, "prompt"):
            prompts.draw(layout, settings, self.example)
        column, drawn = labelled_column(layout), {"prompt", *(STYLE if settings.has_style() else ())}
        for name in settings.options.definitions():
            if hasattr(settings, name) and name not in drawn:
                draw_option(column, settings, name)
        if settings.has_style():
            style.draw(layout, settings)

    def draw_advice(self, layout: UILayout, context: Context, obstacle: str | None) -> None:
        """Under the button."""
        if obstacle:
            paragraph(layout, obstacle, "INFO")

    def draw_takes(self, layout: UILayout, context: Context) -> None:
        takes_box.draw_takes(layout, *takes_box.of_current_tab(context))


def draw_buttons(layout: UILayout, context: Context, operator: Any, several: str = "") -> str | None:
    """With a second one for takes, if `several` labels it. Returns why they are disabled, unless the top says so."""
    buttons = layout.split(factor=0.6 if several else 1, align=True)
    buttons.scale_y, buttons.enabled = 1.5, not scheduler.any_job_active()
    buttons.operator(operator.bl_idname, icon=operator.feature.icon)
    if several:
        buttons.operator(operator.bl_idname, text=several).several = True
    is_explained = not buttons.enabled or current_tab(context).invitation(context)
    return None if is_explained else operator.why_disabled(context)
