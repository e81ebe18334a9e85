"""The settings of the Mesh and Splats panels, which are saved with the scene. The two share their inputs."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.props import CollectionProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Image, Object, PropertyGroup, Scene

from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.splats.api import BUDGET
from gesso.ui.properties import OptionSettings, about, plain_properties
from gesso_backend.core.splats.cloud import MAX_SPLATS
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions
from gesso_backend.features.splats.spec import SplatOptions

_SHARED = tuple(GenerationOptions.definitions())


def _mesh_names(_settings: object, context: Context, _typed: str) -> list[str]:
    return [obj.name for obj in context.scene.objects if obj.type == "MESH"]


def _loaded(name: str) -> Image:
    if not (file := mesh_inputs.picture_file(name)):
        return bpy.data.images[name]
    return bpy.data.images.load(str(file), check_existing=True)


class GessoPicture(PropertyGroup):
    __annotations__ = {"image": PointerProperty(type=Image, name="Picture")}


class GessoMeshSettings(OptionSettings, PropertyGroup):
    options = MeshOptions
    __annotations__ = plain_properties(MeshOptions) | {
        "image": PointerProperty(type=Image, **about(MeshOptions.definitions()["image"])),
        "more_images": CollectionProperty(type=GessoPicture),
        "blend_image": PointerProperty(type=Image, **about(MeshOptions.definitions()["blend_image"])),
        "like": StringProperty(search=_mesh_names, **about(MeshOptions.definitions()["like"])),
    }

    def keywords(self) -> dict[str, Any]:
        """For `MeshOptions`."""
        pictures = [self.image, *(row.image for row in self.more_images)] if self.image else []
        return self.with_plain_values(
            {
                "image": [image.name for image in pictures if image],
                "blend": "" if self.blend_image else self.blend,
                "blend_image": self.blend_image.name if self.blend_image else "",
                "takes": None,
                "source": None,
            }
        )

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """From a recipe's options."""
        options = MeshOptions.from_keywords(**keywords)
        mesh_inputs.require_pictures(options)
        self.set_plain_values(options, {}, but=["blend_image"])
        self.image, *others = [*map(_loaded, options.image)] or [None]
        self.blend_image = _loaded(options.blend_image) if options.blend_image else None
        self.more_images.clear()
        for image in others:
            self.more_images.add().image = image


class GessoSplatSettings(OptionSettings, PropertyGroup):
    options = SplatOptions
    __annotations__ = plain_properties(SplatOptions, but=_SHARED) | {
        "box": PointerProperty(type=Object, name="Box", description="The object whose bounds to crop to"),
        "budget": IntProperty(default=BUDGET.default, min=1, max=MAX_SPLATS, **about(BUDGET)),
    }

    def keywords(self) -> dict[str, Any]:
        """For `SplatOptions`."""
        inputs = self.id_data.gesso_mesh.keywords()
        return self.with_plain_values({name: inputs.get(name) for name in _SHARED})

    def refill(self, keywords: Mapping[str, Any]) -> None:
        options, inputs = SplatOptions.from_keywords(**keywords), self.id_data.gesso_mesh
        inputs.refill(inputs.keywords() | options.shared() | ({"splats": False} if options.source else {}))
        self.set_plain_values(options, {}, but=_SHARED)


def settings_for(scene: Scene, kind: str) -> Any:
    return {"texture": scene.gesso, "mesh": scene.gesso_mesh, "splats": scene.gesso_splats}[kind]


CLASSES = (GessoPicture, GessoMeshSettings, GessoSplatSettings)
