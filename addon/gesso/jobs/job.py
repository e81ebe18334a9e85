"""A job: stages that never block, then a delivery into the scene."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

import bpy
from bpy.types import Image, Object

from gesso.client.task import POLL_SECONDS
from gesso.scene.history.material_takes import Take
from gesso.scene.modes import object_mode, why_not_now
from gesso_backend.core.errors import Code, GessoError, explained
from gesso_backend.core.messages import Preview, Progress

T = TypeVar("T")
Update = Progress | Preview | None


@dataclass(frozen=True)
class Result:
    objects: list[Object]
    images: list[Image]
    seed: int
    notes: list[str]
    recipe: dict[str, Any]
    takes: list[Take]  # one, or the drafts. The other fields describe the first, which is shown


class JobSteps(Protocol):
    """One kind of job."""

    kind: str  # "texture", "picture", "mesh" or "splats"

    def stages(self) -> Generator[Update, None, None]:
        """Yields news, or None when it has to wait."""

    def stale_reason(self) -> str | None:
        """Why the result may no longer fit the scene."""

    def apply(self) -> Result: ...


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


class JobState(Enum):
    RUNNING = auto()
    WAITING = auto()  # the result is ready, and Blender is not
    HELD = auto()  # the result is ready, but the scene has changed: it is the user's call
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class Job:
    """What `wait=False` returns."""

    def __init__(self, work: JobSteps, tick: Callable[[], None]) -> None:
        self.work: JobSteps | None = work  # dropped at the end, with its arrays
        self.state = JobState.RUNNING
        self.status = Progress("Starting")
        self.preview: Preview | None = None
        self.error: GessoError | None = None
        self.outcome: Result | None = None
        self.kind = work.kind
        self.on_done: Callable[[Result], None] = lambda _: None
        self._stages, self._tick = work.stages(), tick

    @property
    def active(self) -> bool:
        return self.state in (JobState.RUNNING, JobState.WAITING)

    @property
    def done(self) -> bool:
        """Whether the job has stopped running, for whatever reason. Asking moves it on, so a script may loop on it."""
        self._tick()
        return self.state != JobState.RUNNING

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        if bpy.app.background:  # where no timer fires
            self._tick()
        return self.status.fraction

    def result(self, on_progress: Callable[[Progress], None] = lambda _: None) -> Result:
        """Wait for the job. Raises GessoError if it failed, was cancelled or is held."""
        try:
            while not self.done:
                if obstacle := why_not_now():  # which cannot pass while this call holds the main thread
                    raise GessoError(Code.INPUT, f"{obstacle}.")
                on_progress(self.status)
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            self.cancel()
            raise
        if self.outcome is None:
            raise self.error or GessoError(Code.INPUT, f"{self.status.stage}.")
        return self.outcome

    def cancel(self) -> None:
        """Stop the job, or discard a held result. The scene stays as it was."""
        if self.work:
            self._end(JobState.CANCELLED, GessoError(Code.CANCELLED, "The job was cancelled."))

    def apply(self) -> Result:
        """Apply a held result to the scene as it is now."""
        if self.state == JobState.HELD and self.work:
            if obstacle := why_not_now():
                raise GessoError(Code.INPUT, f"{obstacle}.")
            with object_mode():
                self._apply(self.work)
        return self.result()

    def advance(self) -> None:
        """Do all that can be done without waiting."""
        try:
            while self.state == JobState.RUNNING and self._take_news():
                pass
            if self.state == JobState.WAITING and self.work:
                self._offer(self.work)
        except Exception as error:  # noqa: BLE001
            self._end(JobState.FAILED, explained(error))

    def _take_news(self) -> bool:
        try:
            update = next(self._stages)
        except StopIteration:
            self.state = JobState.WAITING
            return False
        if isinstance(update, Preview):
            self.preview = update
        elif update:
            self.status = update
        return update is not None

    def _offer(self, work: JobSteps) -> None:
        if obstacle := why_not_now():
            self.status = Progress(obstacle, 1.0)
            return
        with object_mode():
            if change := work.stale_reason():
                self.state, self.preview = JobState.HELD, None
                self.error = GessoError(Code.CHANGED, change, "The result is kept, and can still be applied.")
            else:
                self._apply(work)

    def _apply(self, work: JobSteps) -> None:
        self.outcome, self.status = work.apply(), Progress("Done", 1.0)
        self._end(JobState.DONE, None)
        self.on_done(self.outcome)

    def _end(self, state: JobState, error: GessoError | None) -> None:
        self._stages.close()
        self.state, self.error, self.work, self.preview = state, error, None, None
