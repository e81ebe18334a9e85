"""The Project tab, with its settings."""

from collections.abc import Mapping
from typing import Any

from bpy.props import BoolProperty, PointerProperty, StringProperty
from bpy.types import Context, Image, Menu, Operator, Panel, PropertyGroup, UILayout

from gesso.features.project.feature import FEATURE
from gesso.features.texture.ui.settings import camera_names
from gesso.scene import cameras
from gesso.scene.images import input_images
from gesso.ui import model_choice
from gesso.ui.generating import FeaturePanel, GenerateOperator
from gesso.ui.inputs import pictures, prompts, style
from gesso.ui.properties import OptionSettings, about
from gesso.ui.sidebar import Section, draw_option, labelled_column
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


class GESSO_PT_project(FeaturePanel, Panel):
    bl_label, operator, tooltip = "Project", GESSO_OT_project, "Lay a decal or concept art on the selected meshes"
    prompt, request = "fill", "Choose or drop a picture"

    def draw_inputs(self, layout: UILayout, context: Context) -> None:
        settings = context.scene.gesso_project
        beside = pictures.draw(layout, settings, "image", "Picture")
        if settings.image:
            beside.prop(settings, "show_picture")
        prompts.draw(layout, settings, "Prompt for the rest, if it is to change", "fill")
        column = labelled_column(layout)
        column.prop(settings, "camera", icon="CAMERA_DATA", placeholder="This view")
        column.prop(settings, "scale")
        draw_option(column, settings, "size")


class GESSO_PT_project_style(style.StyleSection, Panel):
    bl_parent_id = "GESSO_PT_project"


class GESSO_PT_project_fill(Section, Panel):
    bl_label, bl_parent_id = "Fill", "GESSO_PT_project"

    def draw(self, context: Context) -> None:
        settings, column = context.scene.gesso_project, labelled_column(self.layout)
        column.active = bool(settings.fill.strip())
        model_choice.draw_model(column, context, GESSO_MT_fill_models)
        for name in ("seed", "detail"):
            draw_option(column, settings, name)
