"""Painting, as a `Feature`."""

from collections.abc import Iterator, Mapping
from typing import Any

from bpy.types import Object

from gesso.api.calls import UNSET
from gesso.api.feature import Feature
from gesso.features.texture import part_prompts, regions
from gesso.features.texture.job import TextureSteps
from gesso.scene import modes, targets
from gesso.scene.images import picture_files
from gesso_backend.features.texture.spec import KIND, TextureOptions


class TextureFeature(Feature):
    kind, label, icon, settings, past_tense = KIND, "Paint", "BRUSH_DATA", "gesso", "Painted"

    def steps(self, objects: list[Object], options: TextureOptions, previews: bool) -> TextureSteps:
        return TextureSteps(objects, options, previews)

    def check_scene(self, objects: list[Object], options: TextureOptions) -> None:
        meshes = targets.mesh_objects(objects)
        modes.require_mode()
        part_prompts.require_parts(meshes, options)
        if options.reference:
            picture_files.require_picture(options.reference, "reference picture")

    def inherited(self, objects: list[Object], options: dict[str, Any]) -> dict[str, Any]:
        """Without the prompts for parts that the objects lack."""
        if not options.get("prompts"):
            return options
        known = part_prompts.part_names(targets.meshes_among(objects))
        return options | {"prompts": {name: text for name, text in dict(options["prompts"]).items() if name in known}}

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> Any:
        """A size that is given wins over a recipe's density."""
        has_size = given.get("size", UNSET) is not UNSET
        return super().options(objects, recipe | {"density": None} if has_size else recipe, given)

    def input_facts(self, obj: Object, options: TextureOptions) -> Iterator[Any]:
        if options.group or options.faces == "selected":
            yield regions.on_corners(obj, options, "")


FEATURE = TextureFeature()
