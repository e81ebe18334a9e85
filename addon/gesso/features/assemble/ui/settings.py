"""The Parts panel's settings, which are saved with the scene."""

from typing import Any

from bpy.props import EnumProperty, IntProperty
from bpy.types import PropertyGroup

from gesso.ui.properties import OptionSettings, about
from gesso_backend.features.assemble.spec import AssembleOptions


class GessoAssembleSettings(OptionSettings, PropertyGroup):
    options = AssembleOptions
    not_plain = ["thickness", "reroll", "complete", "takes"]
    first_values = {"width": 1.0, "depth": 0.5, "height": 0.8}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        found = super().properties()
        return found | {
            "furniture": EnumProperty(**found["furniture"].keywords | {"default": "chair"}),
            "takes": IntProperty(default=4, min=2, max=8, **about(cls.options.definitions()["takes"])),
        }
