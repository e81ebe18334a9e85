"""Long work that has nothing to do with the scene, such as Set Up or a download. It outlives the open file."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from gesso_backend.core.errors import Code, GessoError, explained
from gesso_backend.core.messages import Progress

POLL_SECONDS = 0.03
_SLICE_SECONDS = 0.02  # of Blender's main thread


@dataclass(frozen=True)
class Summary:
    """What a task has to say at its end."""

    text: str
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.text, *self.notes])


Steps = Generator[Progress | None, None, Summary]  # yields news, or None when it has to wait


class Task:
    """What `wait=False` returns for such work."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self.status = Progress("Starting")
        self.outcome: Summary | None = None
        self.error: GessoError | None = None

    @property
    def active(self) -> bool:
        return self.outcome is None and self.error is None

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

    def result(self, on_progress: Callable[[Progress], Any] = lambda _: None) -> Summary:
        """Wait for the end. Raises GessoError if it failed or was cancelled."""
        try:
            while not self.done:
                on_progress(self.status)
                time.sleep(POLL_SECONDS)
        finally:
            self.cancel()
        if self.error:
            raise self.error
        assert self.outcome
        return self.outcome

    def cancel(self) -> None:
        """What has arrived so far is kept for the next try."""
        if self.active:
            self._steps.close()
            self.error = GessoError(Code.CANCELLED, "It was cancelled.")

    def advance(self) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            while self.active and time.monotonic() < deadline and (update := next(self._steps)):
                self.status = update
        except StopIteration as end:
            self.outcome, self.status = end.value, Progress("Done", 1.0)
        except Exception as error:  # noqa: BLE001
            self.error = explained(error)
