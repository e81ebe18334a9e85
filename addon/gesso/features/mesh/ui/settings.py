"""The Mesh tab's settings, which are saved with the scene."""

from collections.abc import Mapping
from typing import Any

from bpy.props import CollectionProperty, PointerProperty, StringProperty
from bpy.types import Context, Image, PropertyGroup

from gesso.features.mesh import inputs as mesh_inputs
from gesso.scene.images import input_images
from gesso.ui.properties import OptionSettings, about
from gesso_backend.features.mesh.spec import MeshOptions


def _mesh_names(_settings: object, context: Context, _typed: str) -> list[str]:
    return [obj.name for obj in context.scene.objects if obj.type == "MESH"]


class GessoPicture(PropertyGroup):
    __annotations__ = {"image": PointerProperty(type=Image, name="Picture")}


class GessoMeshSettings(OptionSettings, PropertyGroup):
    options = MeshOptions
    not_plain = ["blend_image"]
    first_values = {"steps": 30, "guidance": 6.0, "takes": 4, "height": 1.0, "resolution": 512}
    switch_labels = {"height": "In metres"}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        known = MeshOptions.definitions()
        return super().properties() | {
            "image": PointerProperty(type=Image, **about(known["image"])),
            "more_images": CollectionProperty(type=GessoPicture),
            "blend_image": PointerProperty(type=Image, **about(known["blend_image"])),
            "like": StringProperty(search=_mesh_names, **about(known["like"])),
        }

    def keywords(self) -> dict[str, Any]:
        pictures = [self.image, *(row.image for row in self.more_images)] if self.image else []
        return super().keywords() | {
            "image": [image.name for image in pictures if image],
            "blend": "" if self.blend_image else self.blend,
            "blend_image": self.blend_image.name if self.blend_image else "",
            "takes": None,
        }

    def refill(self, keywords: Mapping[str, Any]) -> None:
        options = MeshOptions.from_keywords(**keywords)
        mesh_inputs.require_pictures(options)
        self.set_plain_values(options)
        self.image, *others = [*map(input_images.loaded, options.image)] or [None]
        self.blend_image = input_images.loaded(options.blend_image) if options.blend_image else None
        self.more_images.clear()
        for image in others:
            self.more_images.add().image = image
