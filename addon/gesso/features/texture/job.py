"""The stages of a texture job."""

from collections.abc import Generator
from dataclasses import replace

from gesso.features.texture import applying, requesting
from gesso.features.texture.snapshot import TextureSnapshot
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update, scale_progress
from gesso.scene import modes, targets
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import MAX_SEED
from gesso_backend.features.texture.spec import TextureOptions, TextureResult


class TextureSteps(JobSteps):
    kind = "texture"

    def __init__(self, objects: targets.Objects, options: TextureOptions, previews: bool, draft: str = "") -> None:
        with modes.object_mode():
            places, notes = targets.placed(objects)
            self.snapshot = TextureSnapshot(places, options, draft)
        self.snapshot.notes += notes
        self._previews = previews
        self._results: list[TextureResult] = []

    def stages(self) -> Generator[Update, None, None]:
        if self.snapshot.needs_new_map:
            yield Progress("Unwrapping")
            yield from self.snapshot.unwrap()
        request = requesting.request(self.snapshot, self._previews)
        if not (count := request.options.takes):
            self._results.append((yield from scheduler.backend.run(request)))
            return
        seed = request.options.seed
        for number in range(count):
            draft = replace(request, options=replace(request.options, takes=1, seed=seed))
            stretch = number / count, (number + 1) / count, f"Draft {number + 1} of {count}"
            self._results.append((yield from scale_progress(scheduler.backend.run(draft), *stretch)))
            seed = (self._results[-1].recipe["options"]["seed"] + 1) % (MAX_SEED + 1)

    def stale_reason(self) -> str | None:
        return self.snapshot.stale_reason()

    def apply(self) -> Result:
        applied, first = applying.apply(self.snapshot, self._results), self._results[0]
        notes = first.notes + requesting.on_unseen(self.snapshot, first.unseen) + self.snapshot.notes + applied.notes
        recipe = first.recipe
        return Result(applied.objects, applied.images, recipe["options"]["seed"], notes, recipe, applied.takes)
