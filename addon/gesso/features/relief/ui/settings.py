"""The Relief tab's settings, which are saved with the scene."""

from collections.abc import Mapping
from typing import Any

from bpy.props import PointerProperty
from bpy.types import Image, PropertyGroup

from gesso.scene.images import input_images
from gesso.ui.properties import OptionSettings, about
from gesso_backend.features.relief.spec import ReliefOptions


class GessoReliefSettings(OptionSettings, PropertyGroup):
    options = ReliefOptions
    not_plain = ["seed"]  # which changes nothing
    first_values = {"fov": 60.0}
    switch_labels = {"fov": "In degrees"}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        return super().properties() | {
            "image": PointerProperty(type=Image, **about(cls.options.definitions()["image"]))
        }

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {"image": [self.image.name] if self.image else []}

    def refill(self, keywords: Mapping[str, Any]) -> None:
        options = ReliefOptions.from_keywords(**keywords)
        input_images.require(options.image[0])
        self.set_plain_values(options)
        self.image = input_images.loaded(options.image[0])
