"""Generating meshes, as a `Feature`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpy.types import Object

from gesso.api.calls import UNSET
from gesso.api.feature import Feature, Opened
from gesso.api.import_export import import_splats
from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.mesh.job import MeshSteps
from gesso.scene import targets
from gesso.scene.splats import objects as splat_objects
from gesso_backend.core import gltf
from gesso_backend.features.mesh.spec import KIND, GenerationOptions, MeshOptions
from gesso_backend.features.splats.spec import SplatOptions


class GenerationFeature(Feature):
    """What meshes and splats share."""

    def check_scene(self, objects: list[Object], options: GenerationOptions) -> None:
        super().check_scene(objects, options)
        mesh_inputs.require_pictures(options)
        if options.like:
            mesh_inputs.find_blockout(options.like)

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> Any:
        """An input that is None is not given."""
        absent = {name: UNSET for name in ("prompt", "image", "source") if given.get(name) is None}
        return super().options(objects, recipe, {**given, **absent})


class MeshFeature(GenerationFeature):
    kind, label, icon, settings = KIND, "Mesh", "MESH_MONKEY", "gesso_mesh"

    def steps(self, objects: list[Object], options: MeshOptions, previews: bool) -> MeshSteps:
        return MeshSteps(options, SplatOptions(**options.shared()) if options.splats else None)

    def check_scene(self, objects: list[Object], options: GenerationOptions) -> None:
        super().check_scene(objects, options)
        if options.source:
            splat_objects.among(targets.by_name(options.source))

    def open_input(self, path: Path, up: str) -> Opened:
        imported = import_splats(path, up=up)
        reads = gltf.Document.read(path).referred_to() if path.suffix.lower() == ".gltf" else []
        return Opened(imported.objects, None, [path, *reads], imported.notes)


FEATURE = MeshFeature()
