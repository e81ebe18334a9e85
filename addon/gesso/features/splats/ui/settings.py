"""The Splats tab's settings, which are saved with the scene. Its inputs are those of the Mesh tab."""

from collections.abc import Mapping
from typing import Any

from bpy.props import IntProperty, PointerProperty
from bpy.types import Object, PropertyGroup

from gesso.features.splats.api import BUDGET
from gesso.ui.properties import OptionSettings, about
from gesso_backend.core.splats.cloud import MAX_SPLATS
from gesso_backend.features.mesh.spec import GenerationOptions
from gesso_backend.features.splats.spec import FITTED, SplatOptions


class GessoSplatSettings(OptionSettings, PropertyGroup):
    options = SplatOptions
    not_plain = tuple(GenerationOptions.definitions())
    first_values = {"count": FITTED, "light": 0.6}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        return super().properties() | {
            "box": PointerProperty(type=Object, name="Box", description="The object whose bounds to crop to"),
            "budget": IntProperty(default=BUDGET.default, min=1, max=MAX_SPLATS, **about(BUDGET)),
        }

    @property
    def takes(self) -> int:
        return self.id_data.gesso_mesh.takes

    def keywords(self) -> dict[str, Any]:
        inputs = self.id_data.gesso_mesh.keywords()
        return super().keywords() | {name: inputs.get(name) for name in self.not_plain}

    def refill(self, keywords: Mapping[str, Any]) -> None:
        options, inputs = SplatOptions.from_keywords(**keywords), self.id_data.gesso_mesh
        inputs.refill(inputs.keywords() | options.shared() | ({"splats": False} if options.source else {}))
        self.set_plain_values(options)
