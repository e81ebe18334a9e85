"""Tileable materials: the stages of their job, and their `Feature`."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import PureWindowsPath

from bpy.types import Object

from gesso.api.feature import Feature
from gesso.features.material import assets
from gesso.features.material.covering import Covering
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import images, modes, targets
from gesso.scene.history.takes import Take
from gesso.scene.images import input_images, picture_files
from gesso_backend.core.data import COLOUR
from gesso_backend.core.errors import GessoError
from gesso_backend.features.material.spec import KIND, MaterialOptions, MaterialRequest, MaterialResult

_NAME_LENGTH = 40


class MaterialSteps(JobSteps):
    """The maps depend on no mesh, so the meshes may be edited, moved or deleted while it runs."""

    kind = "material"

    def __init__(self, objects: list[Object], options: MaterialOptions) -> None:
        self._uids, self._options = [obj.session_uid for obj in objects], options
        with modes.object_mode():
            self._covering()  # so that a mesh that cannot take it costs no painting
        photograph = input_images.read(options.image[0]) if options.image else None
        self._request = MaterialRequest(options, photograph, picture_files.read_picture(options.reference))
        self._result: MaterialResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def stale_reason(self) -> str | None:
        try:
            self._covering()
        except GessoError as error:
            return str(error)
        return None

    def apply(self) -> Result:
        covering, options, recipe = self._covering(), self._options, self._result.recipe
        text = options.prompt.strip() or PureWindowsPath([*options.image, options.reference][0]).stem
        name = " ".join(text.split())[:_NAME_LENGTH]
        maps = {}
        for kind, file in self._result.maps.items():
            label, encoding = name if kind == COLOUR else f"{name[:24]}_{kind}", images.Encoding(is_data=kind != COLOUR)
            maps[kind] = images.new_result(label, {images.PLAIN: file}, recipe, encoding)
        take = replace(Take.new(recipe, self._result.thumbnail, 0), shown=True)
        material = assets.new_asset(name, maps, take, options)
        covering.apply(maps, take)
        modes.push_undo_step("Material")
        notes = self._result.notes + covering.notes
        return Result(covering.objects, [*maps.values()], recipe["options"]["seed"], notes, recipe, [take], material)

    def _covering(self) -> Covering:
        present = targets.by_uid()
        return Covering([present[uid] for uid in self._uids if uid in present], self._options)


class MaterialFeature(Feature):
    kind, label, icon, settings = KIND, "Material", "MATERIAL", "gesso_material"

    def steps(self, objects: list[Object], options: MaterialOptions, previews: bool) -> MaterialSteps:
        return MaterialSteps(objects, options)

    def check_scene(self, objects: list[Object], options: MaterialOptions) -> None:
        super().check_scene(objects, options)
        if objects:
            targets.mesh_objects(objects)
        for name in options.image:
            input_images.require(name)

    def for_file(self, result: Result) -> Result:
        if result.objects:
            return result
        return replace(result, objects=[assets.sample_plane(result.material, result.recipe["options"]["scale"])])


FEATURE = MaterialFeature()
