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
News = Progress | Preview | None


@dataclass(frozen=True)
class Result:
    objects: list[Object]
    images: list[Image]
    seed: int
    notes: list[str]
    recipe: dict[str, Any]
    takes: list[Take]  # one, or the drafts. The other fields describe the first, which is shown


class Work(Protocol):
    """One kind of job."""

    kind: str  # "texture", "picture", "mesh" or "splats"

    def stages(self) -> Generator[News, None, None]:
        """Yields news, or None when it has to wait."""

    def change(self) -> str | None:
        """Why the result may no longer fit the scene."""

    def deliver(self) -> Result: ...


def portion(stages: Generator[News, None, T], start: float, end: float, title: str = "") -> Generator[News, None, T]:
    """With their progress as that stretch of the whole job's."""
    with closing(stages):
        while True:
            try:
                news = next(stages)
            except StopIteration as stop:
                return stop.value
            if isinstance(news, Progress):
                done = start + news.fraction * (end - start)
                left = news.seconds_left * (1 - done) / (end - done) if news.seconds_left and done < end else None
                news = Progress(f"{title}: {news.stage.lower()}" if title else news.stage, done, left)
            yield news


class State(Enum):
    RUNNING = auto()
    WAITING = auto()  # the result is ready, and Blender is not
    HELD = auto()  # the result is ready, but the scene has changed: it is the user's call
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class Job:
    """What `wait=False` returns."""

    def __init__(self, work: Work, tick: Callable[[], None]) -> None:
        self.work: Work | None = work  # dropped at the end, with its arrays
        self.state = State.RUNNING
        self.status = Progress("Starting")
        self.preview: Preview | None = None
        self.error: GessoError | None = None
        self.outcome: Result | None = None
        self.kind = work.kind
        self.on_done: Callable[[Result], None] = lambda _: None
        self._stages, self._tick = work.stages(), tick

    @property
    def active(self) -> bool:
        return self.state in (State.RUNNING, State.WAITING)

    @property
    def done(self) -> bool:
        """Whether the job has stopped running, for whatever reason. Asking moves it on, so a script may loop on it."""
        self._tick()
        return self.state != State.RUNNING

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
            self._end(State.CANCELLED, GessoError(Code.CANCELLED, "The job was cancelled."))

    def apply(self) -> Result:
        """Apply a held result to the scene as it is now."""
        if self.state == State.HELD and self.work:
            if obstacle := why_not_now():
                raise GessoError(Code.INPUT, f"{obstacle}.")
            with object_mode():
                self._deliver(self.work)
        return self.result()

    def advance(self) -> None:
        """Do all that can be done without waiting."""
        try:
            while self.state == State.RUNNING and self._take_news():
                pass
            if self.state == State.WAITING and self.work:
                self._offer(self.work)
        except Exception as error:  # noqa: BLE001
            self._end(State.FAILED, explained(error))

    def _take_news(self) -> bool:
        try:
            news = next(self._stages)
        except StopIteration:
            self.state = State.WAITING
            return False
        if isinstance(news, Preview):
            self.preview = news
        elif news:
            self.status = news
        return news is not None

    def _offer(self, work: Work) -> None:
        if obstacle := why_not_now():
            self.status = Progress(obstacle, 1.0)
            return
        with object_mode():
            if change := work.change():
                self.state, self.preview = State.HELD, None
                self.error = GessoError(Code.CHANGED, change, "The result is kept, and can still be applied.")
            else:
                self._deliver(work)

    def _deliver(self, work: Work) -> None:
        self.outcome, self.status = work.deliver(), Progress("Done", 1.0)
        self._end(State.DONE, None)
        self.on_done(self.outcome)

    def _end(self, state: State, error: GessoError | None) -> None:
        self._stages.close()
        self.state, self.error, self.work, self.preview = state, error, None, None
