"""Exporting the maps of materials."""

from gesso.api.calls import File, local_path
from gesso.scene import targets
from gesso.scene.io import files, map_files
from gesso.scene.io.map_files import Exported
from gesso.scene.io.outputs import Outputs
from gesso.scene.targets import Objects


def export_textures(
    objects: Objects, folder: File, preset: str = "gltf", template: str | None = None, *, overwrite: bool = False
) -> Exported:
    """Write the maps that the objects' materials show, packed and named for an engine: gltf, unreal or unity.

    They replace only an earlier export of the same materials, unless `overwrite` is set.
    """
    with Outputs(files.referred_to(), overwrite) as outputs:
        return map_files.export(targets.meshes_among(objects), local_path(folder), preset, template, outputs)
