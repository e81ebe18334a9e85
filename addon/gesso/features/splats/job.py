"""The job that turns meshes into splats."""

from collections.abc import Generator

from gesso.jobs import scheduler
from gesso.jobs.job import Result, Update
from gesso.scene import modes, targets
from gesso.scene.history import object_takes
from gesso.scene.splats import fallback, sources
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest, SplatResult


class FitSteps:
    kind = "splats"

    def __init__(self, options: SplatOptions) -> None:
        with modes.object_mode():
            subject, self._place, self._notes = sources.textured_mesh(targets.by_name(options.source))
        self._request = SplatRequest(options, subject)
        self._result: SplatResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def stale_reason(self) -> None:
        """It only adds, so it fits any scene."""

    def apply(self) -> Result:
        obj, recipe = object_takes.add_splats([self._result], self._place, None), self._result.recipe
        notes = self._notes + fallback.let_cycles_through()
        modes.push_undo_step("Splats")
        return Result([obj], [], recipe["options"]["seed"], notes, recipe, object_takes.takes_of([obj]))
