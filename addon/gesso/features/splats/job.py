"""The stages of a job that makes splats."""

from collections.abc import Generator

from gesso.features.mesh.job import MeshSteps
from gesso.features.mesh.objects import add_splats
from gesso.features.splats import sources
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes, targets
from gesso.scene.history import object_takes
from gesso.scene.splats import fallback
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest, SplatResult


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
