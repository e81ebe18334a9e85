"""A job: stages that never block, then a change to the scene."""

import textwrap
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import bpy
from bpy.types import Image, Material, Object

from gesso.client.task import Task
from gesso.scene.history.takes import Take
from gesso.scene.modes import object_mode, why_not_now
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.messages import Preview, Progress

T = TypeVar("T")
Update = Progress | Preview | None

_NOTE_WIDTH = 120


@dataclass(frozen=True)
class Result:
    objects: list[Object]
    images: list[Image]
    seed: int
    notes: list[str]
    recipe: dict[str, Any]
    takes: list[Take]  # one, or the drafts. The other fields describe the first, which is shown
    material: Material | None = None  # of a job that makes one as an asset

    def __repr__(self) -> str:
        """Short, since the console prints it."""
        counts = {"image": self.images, "take": self.takes, "note": self.notes}
        held = [f"{len(each)} {word}{'s' * (len(each) > 1)}" for word, each in counts.items() if each]
        try:
            subject = listing([each.name for each in self.objects or [self.material] if each])
        except ReferenceError:  # as after an undo
            subject = "objects that are gone"
        head = f"<gesso.Result: {', '.join(filter(None, [subject, f'seed {self.seed}', *held]))}>"
        return "\n".join([head, *(f"  {textwrap.shorten(note, _NOTE_WIDTH)}" for note in self.notes[:2])])


class JobSteps:
    """What one job does. Making it reads the scene."""

    kind: ClassVar[str]

    def stages(self) -> Generator[Update, None, None]:
        """Yields updates, or None when it has to wait."""
        raise NotImplementedError

    def stale_reason(self) -> str | None:
        """Why the result may no longer fit the scene. One that only adds fits any."""
        return None

    def apply(self) -> Result:
        """As one undo step."""
        raise NotImplementedError


def scale_progress(
    stages: Generator[Update, None, T], start: float, end: float, title: str = ""
) -> Generator[Update, None, T]:
    """With their progress as that stretch of the whole job's."""
    with closing(stages):
        while True:
            try:
                update = next(stages)
            except StopIteration as stop:
                return stop.value
            if isinstance(update, Progress):
                done = start + update.fraction * (end - start)
                left = update.seconds_left * (1 - done) / (end - done) if update.seconds_left and done < end else None
                update = Progress(f"{title}: {update.stage.lower()}" if title else update.stage, done, left)
            yield update


class Job(Task[Result]):
    """A task that ends by changing the scene."""

    _cancelling_errors = KeyboardInterrupt

    def __init__(self, steps: JobSteps, tick: Callable[[], None]) -> None:
        self.steps: JobSteps | None = steps  # dropped at the end, with its arrays, unless the result is held
        self.kind, self._tick, self._result_is_ready = steps.kind, tick, False
        self.preview: Preview | None = None
        self.on_done: Callable[[Result], None] = lambda _: None
        super().__init__(self._run(steps))

    @property
    def held(self) -> bool:
        """Its result is ready, but the scene has changed, so the user decides."""
        return bool(self.steps and self.error)

    @property
    def done(self) -> bool:
        """Whether the job has stopped running, for whatever reason. Asking moves it on, so a script may loop on it."""
        self._tick()
        return self._result_is_ready or not self.active

    @property
    def progress(self) -> float:
        if bpy.app.background:  # where no timer fires
            self._tick()
        return self.status.fraction

    def result(self, on_progress: Callable[[Progress], Any] = lambda _: None) -> Result:
        """Wait for the job. Raises GessoError if it failed, was cancelled or is held."""
        if not self.done:
            _require_free_scene()  # since nothing can free it while this call holds the main thread
        return super().result(on_progress)

    def cancel(self) -> None:
        """Stop the job, or discard a held result."""
        if self.steps:
            super().cancel()
            self.steps, self.error = None, GessoError(Code.CANCELLED, "The job was cancelled.")

    def apply(self) -> Result:
        """Apply a held result to the scene as it is now."""
        if self.steps and self.held:
            _require_free_scene()
            with object_mode():
                self.outcome, self.error, self.steps = self.steps.apply(), None, None
                self.status = Progress("Done", 1.0)
                self.on_done(self.outcome)
        return self.result()

    def _run(self, steps: JobSteps) -> Generator[Progress | None, None, Result]:
        reason = None
        try:
            with closing(steps.stages()) as updates:
                for update in updates:
                    if isinstance(update, Preview):
                        self.preview = update
                    else:
                        yield update
            self._result_is_ready = True
            while obstacle := why_not_now():
                self.status = Progress(obstacle, 1.0)
                yield None
            with object_mode():
                if reason := steps.stale_reason():
                    raise GessoError(Code.CHANGED, reason, "The result is kept, and can still be applied.")
                self.on_done(result := steps.apply())
            return result
        finally:
            self.steps, self.preview = steps if reason else None, None


def _require_free_scene() -> None:
    if obstacle := why_not_now():
        raise GessoError(Code.INPUT, f"{obstacle}.")
