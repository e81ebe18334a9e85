"""The Project panel, with its settings."""

from collections.abc import Mapping
from typing import Any

from bpy.props import BoolProperty, PointerProperty, StringProperty
from bpy.types import Context, Image, Menu, Operator, Panel, PropertyGroup

from gesso.features.project.feature import FEATURE
from gesso.features.texture.ui.settings import camera_names
from gesso.scene import cameras
from gesso.scene.images import input_images
from gesso.ui import model_choice, status
from gesso.ui.generating import GenerateOperator, draw_buttons
from gesso.ui.properties import OptionSettings, about
from gesso.ui.sidebar import Section, draw_option, labelled_column, paragraph
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.project.spec import ProjectOptions


class GessoProjectSettings(OptionSettings, PropertyGroup):
    options = ProjectOptions
    not_plain = ["image"]
    first_values = {"detail": 1.0}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        known, shows = ProjectOptions.definitions(), "Draw the picture over the viewport, where it would land"
        return super().properties() | {
            "image": PointerProperty(type=Image, **about(known["image"])),
            "camera": StringProperty(search=camera_names, **about(known["camera"])),
            "show_picture": BoolProperty(name="Show in Viewport", description=shows, options=set()),
        }

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {"image": self.image.name if self.image else ""}

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """A viewport that has moved on is left to be aimed again."""
        input_images.require(keywords["image"])
        super().refill({**keywords, "camera": ""} if cameras.is_description(keywords.get("camera", "")) else keywords)
        self.image = input_images.loaded(keywords["image"])


class GESSO_MT_fill_models(model_choice.ModelMenu, Menu):
    task, settings = ModelTask.VIEW_DENOISER, FEATURE.settings


class GESSO_OT_project(GenerateOperator, Operator):
    bl_label = "Project"
    feature = FEATURE
    tooltips = "Lay the picture on the selected meshes, where the camera sees them", ""

    def act(self, context: Context) -> None:
        super().act(context)
        context.scene.gesso_project.show_picture = False  # or it would hide the result


class GESSO_PT_project(Section, Panel):
    bl_label, bl_order = "Project", 4

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, context.scene.gesso_project
        layout.template_ID(settings, "image", open="image.open")
        column = labelled_column(layout)
        column.prop(settings, "camera", icon="CAMERA_DATA", placeholder="This view")
        column.prop(settings, "scale")
        column.prop(settings, "show_picture")
        draw_option(column, settings, "size")
        column.prop(settings, "fill", placeholder="Keep the rest")
        if settings.fill.strip():
            model_choice.draw_model(column, context, GESSO_MT_fill_models)
            draw_option(column, settings, "seed")
            draw_option(column, settings, "detail")
        if reason := draw_buttons(layout, context, GESSO_OT_project):
            paragraph(layout, reason, "INFO")
        status.draw_jobs(layout, "project")
