"""Generating splats: the stages of its jobs, and its `Feature`."""

from collections.abc import Generator

from bpy.types import Object

from gesso.api.import_export import write_splats
from gesso.features.mesh.feature import GenerationFeature
from gesso.features.mesh.job import MeshSteps
from gesso.features.mesh.objects import add_splats
from gesso.features.splats import sources
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes, targets
from gesso.scene.history import object_takes
from gesso.scene.io import files
from gesso.scene.splats import fallback
from gesso_backend.core.splats.files import FORMATS
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions
from gesso_backend.features.splats.spec import KIND, SplatOptions, SplatRequest, SplatResult


class SplatSteps(MeshSteps):
    """From a prompt or pictures. A mesh is made only if the model makes no splats, and is not kept."""

    kind, keeps_mesh = "splats", False


class FitSteps(JobSteps):
    """From meshes."""

    kind = "splats"

    def __init__(self, options: SplatOptions) -> None:
        with modes.object_mode():
            subject, self._place, self._notes = sources.textured_mesh(targets.by_name(options.source))
        self._request = SplatRequest(options, subject)
        self._result: SplatResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def apply(self) -> Result:
        obj, recipe = add_splats([self._result], self._place, None), self._result.recipe
        notes = self._notes + fallback.let_cycles_through()
        modes.push_undo_step("Splats")
        return Result([obj], [], recipe["options"]["seed"], notes, recipe, object_takes.of([obj]))


class SplatsFeature(GenerationFeature):
    kind, label, icon, settings = KIND, "Splats", "OUTLINER_OB_POINTCLOUD", "gesso_splats"

    def steps(self, objects: list[Object], options: SplatOptions, previews: bool) -> JobSteps:
        return FitSteps(options) if options.source else SplatSteps(MeshOptions(**options.shared()), options)

    def check_scene(self, objects: list[Object], options: GenerationOptions) -> None:
        super().check_scene(objects, options)
        if options.source:
            sources.meshes_among(targets.by_name(options.source))

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        return write_splats(result, target, up) if target.path.suffix.lower() in FORMATS else files.add_to(target)


FEATURE = SplatsFeature()
