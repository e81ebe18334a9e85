"""The Material tab's settings, which are saved with the scene."""

from collections.abc import Mapping
from typing import Any

from bpy.props import PointerProperty
from bpy.types import Image, PropertyGroup

from gesso.scene.images import input_images
from gesso.ui.properties import OptionSettings, about
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.material.spec import MaterialOptions


class GessoMaterialSettings(OptionSettings, PropertyGroup):
    options = MaterialOptions
    first_values = {"relief": 0.02, "steps": 30, "guidance": 6.0}
    switch_labels = {"relief": "In metres"}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        image = PointerProperty(type=Image, **about(MaterialOptions.definitions()["image"]))
        return super().properties() | {"image": image}

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {"image": [self.image.name] if self.image else []}

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """What was the model's own default is left to the model again."""
        options = MaterialOptions.from_keywords(**keywords)
        for name in options.image:
            input_images.require(name)
        model = catalogue.able_to(ModelTask.VIEW_DENOISER).get(options.model)
        self.set_plain_values(options, vars(model.settings) if model else {})
        self.image = input_images.loaded(options.image[0]) if options.image else None
