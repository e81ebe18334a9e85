"""Long work as a generator that never blocks: a job, a batch, Set Up or a download."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from types import GenericAlias
from typing import Any, Generic, TypeVar

from gesso_backend.core.errors import Code, GessoError, explained
from gesso_backend.core.messages import Progress

T = TypeVar("T")

POLL_SECONDS = 0.03
_SLICE_SECONDS = 0.02  # of Blender's main thread


@dataclass(frozen=True)
class Summary:
    """What a task has to say at its end."""

    text: str
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.text, *self.notes])


Steps = Generator[Progress | None, None, Summary]  # yields progress, or None when it has to wait


class Task(Generic[T]):
    """What `wait=False` returns."""

    # `typing` would keep `Task[Result]` in a cache, and so bpy, which in 4.5 then hangs at exit.
    __class_getitem__: Any = classmethod(GenericAlias)
    _cancelling_errors: type[BaseException] = BaseException  # when they interrupt `result`

    def __init__(self, steps: Generator[Progress | None, None, T]) -> None:
        self._generator = steps
        self.status = Progress("Starting")
        self.outcome: T | None = None
        self.error: GessoError | None = None

    @property
    def active(self) -> bool:
        return self.outcome is None and self.error is None

    @property
    def cancelled(self) -> bool:
        return bool(self.error and self.error.code == Code.CANCELLED)

    @property
    def done(self) -> bool:
        """Asking moves it on, so a script may loop on it."""
        self.advance()
        return not self.active

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        self.advance()
        return self.status.fraction

    def result(self, on_progress: Callable[[Progress], Any] = lambda _: None) -> T:
        """Wait for the end. Raises GessoError if it failed or was cancelled."""
        try:
            while not self.done:
                on_progress(self.status)
                time.sleep(POLL_SECONDS)
        except self._cancelling_errors:
            self.cancel()
            raise
        if self.outcome is None:
            raise self.error or GessoError(Code.INPUT, f"{self.status.stage}.")
        return self.outcome

    def cancel(self) -> None:
        """A job leaves the scene as it was. Of a download or a batch, what has arrived is kept for the next try."""
        if self.active:
            self._generator.close()
            self.error = GessoError(Code.CANCELLED, "It was cancelled.")

    def advance(self) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            while self.active and time.monotonic() < deadline and (update := next(self._generator)):
                self.status = update
        except StopIteration as end:
            self.outcome, self.status = end.value, Progress("Done", 1.0)
        except Exception as error:  # noqa: BLE001
            self.error = explained(error)
