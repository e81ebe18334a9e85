"""The stages of a texture job."""

from collections.abc import Generator, Sequence

from bpy.types import Object

from gesso.jobs import scheduler
from gesso.jobs.job import Result
from gesso.scene import applying
from gesso.scene.snapshot import Snapshot
from gesso_backend.core.messages import Preview, Progress
from gesso_backend.core.options import TextureOptions
from gesso_backend.core.requests import TextureRequest, TextureResult


class TextureWork:
    def __init__(self, objects: Sequence[Object], options: TextureOptions, previews: bool) -> None:
        self.snapshot = Snapshot(objects, options.size)
        self._options, self._previews = options, previews
        self._result: TextureResult | None = None

    def stages(self) -> Generator[Progress | Preview | None, None, None]:
        if self.snapshot.needs_new_map:
            yield Progress("Unwrapping")
            yield from self.snapshot.unwrap()
        request = TextureRequest(self.snapshot.mesh(), self._options, self._previews)
        self._result = yield from scheduler.backend.run(request)

    def change(self) -> str | None:
        return self.snapshot.change()

    def deliver(self) -> Result:
        assert self._result
        objects, images, notes = applying.apply(self.snapshot, self._result)
        recipe, notes = self._result.recipe, self._result.notes + self.snapshot.notes + notes
        return Result(objects, images, recipe["options"]["seed"], notes, recipe)
