"""The Furnish panel's settings, which are saved with the scene."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.props import PointerProperty
from bpy.types import Collection, PropertyGroup

from gesso.scene import targets
from gesso.ui.properties import OptionSettings, about
from gesso_backend.features.furnish.spec import FurnishOptions

MARKERS = ("doors", "windows")


class GessoFurnishSettings(OptionSettings, PropertyGroup):
    options = FurnishOptions
    not_plain = ["assets", "add", "width", "depth"]
    first_values = {"takes": 4}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        known = cls.options.definitions()
        found = super().properties() | {"assets": PointerProperty(type=Collection, **about(known["assets"]))}
        for name in MARKERS:
            description = f"Objects that mark {name}, besides holes in the walls and objects with such names"
            found[name] = PointerProperty(type=Collection, **about(known[name]) | {"description": description})
        return found

    def keywords(self) -> dict[str, Any]:
        markers = {name: [obj.name for obj in targets.listed(getattr(self, name))] for name in MARKERS}
        return super().keywords() | markers | {"assets": self.assets.name if self.assets else ""}

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """The doors and the windows stay as they are chosen."""
        super().refill(keywords)
        self.assets = bpy.data.collections.get(keywords.get("assets", ""))
