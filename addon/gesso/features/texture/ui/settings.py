"""The Paint tab's settings, which are saved with the scene."""

from collections.abc import Iterable, Mapping
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Context, PropertyGroup

from gesso.features.texture import part_prompts
from gesso.scene import images, targets
from gesso.ui.properties import OptionSettings, about, text_property
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import PAINTING_TASKS, TextureOptions

_REGIONS = [
    ("all", "Everything", "Paint the whole of the meshes", 0),
    ("faces", "Selected Faces", "Repaint the faces that are selected in Edit Mode, and keep the rest", 1),
    ("group", "Vertex Group", "Repaint where a vertex group has weight, and keep the rest", 2),
    ("mask", "Mask", "Repaint where you have brushed, or where an image or a colour attribute is white", 3),
]


def _part_names(_part: object, context: Context, _typed: str) -> list[str]:
    return part_prompts.part_names(targets.meshes_among(context.selected_objects))


def _group_names(_settings: object, context: Context, _typed: str) -> set[str]:
    return {group.name for obj in targets.meshes_among(context.selected_objects) for group in obj.vertex_groups}


def _mask_names(_settings: object, context: Context, _typed: str) -> set[str]:
    meshes = targets.meshes_among(context.selected_objects)
    pictures = {image.name for image in bpy.data.images if image.type != "RENDER_RESULT" and images.RECIPE not in image}
    return pictures | {attribute.name for obj in meshes for attribute in obj.data.color_attributes}


def camera_names(_settings: object, context: Context, _typed: str) -> list[str]:
    return [obj.name for obj in context.scene.objects if obj.type == "CAMERA"]


class GessoCamera(PropertyGroup):
    __annotations__ = {"camera": StringProperty(name="Camera", search=camera_names, options=set())}


class GessoPart(PropertyGroup):
    __annotations__ = {
        "part": StringProperty(name="Part", description="A material or an object", search=_part_names, options=set()),
        "prompt": text_property(name="Prompt", description="It takes this instead of the main one"),
    }


class GessoSettings(OptionSettings, PropertyGroup):
    options = TextureOptions
    not_plain = ["faces"]
    first_values = {
        "views": 8,
        "steps": 30,
        "guidance": 6.0,
        "strength": 0.5,
        "takes": 4,
        "density": 512.0,
        "detail": 1.0,
    }
    switch_labels = {"strength": "From its colours", "density": "Per metre"}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        found, known = super().properties(), TextureOptions.definitions()
        return found | {
            "region": EnumProperty(name="Paint", items=_REGIONS, options=set()),  # which stands for "faces"
            "prompts": CollectionProperty(type=GessoPart, **about(known["prompts"])),
            "cameras": CollectionProperty(type=GessoCamera, **about(known["cameras"])),
            "use_cameras": BoolProperty(**about(known["cameras"]) | {"name": "Paint from These Cameras"}),
            "active_camera": IntProperty(name="Camera", options=set()),
            "group": StringProperty(search=_group_names, **about(known["group"])),
            "mask": StringProperty(search=_mask_names, **about(known["mask"])),
        }

    def keywords(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "prompts": {part.part: part.prompt for part in self.prompts if part.part},
            "cameras": [each.camera for each in self.cameras if self.use_cameras],
            "faces": "selected" if self.region == "faces" else "all",
        }
        return super().keywords() | found | {name: "" for name in ("group", "mask") if self.region != name}

    def set_cameras(self, names: Iterable[str]) -> None:
        self.cameras.clear()
        for name in names:
            self.cameras.add().camera = name

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """From a recipe's options. What was the model's own default is left to the model again."""
        options = TextureOptions.from_keywords(**{"prompt": "-", **keywords})
        model = catalogue.able_to(*PAINTING_TASKS).get(options.model)
        self.set_plain_values(options, vars(model.settings) if model else {})
        self.region = "mask" if options.mask else "group" if options.group else "faces" if options.regional else "all"
        self.use_cameras = bool(options.cameras)
        self.set_cameras(options.cameras)
        self.prompts.clear()
        for name, prompt in options.prompts:
            part = self.prompts.add()
            part.part, part.prompt = name, prompt
