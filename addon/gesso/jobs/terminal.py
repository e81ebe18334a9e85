"""Progress in a terminal. Blender's Python has no tqdm, and a blocking call needs a bar there too."""

import sys
from collections.abc import Callable
from typing import Self, TypeVar

from gesso.client.task import Task
from gesso_backend.core.messages import Progress

T = TypeVar("T")

_WIDTH = 24


def time_left(progress: Progress) -> str:
    return "" if progress.seconds_left is None else f"{duration(progress.seconds_left)} left"


def duration(seconds: float) -> str:
    return f"{max(round(seconds), 1)} s" if seconds < 99.5 else f"{round(seconds / 60)} min"


class ProgressBar:
    """Redraws one line on a terminal; in a log, writes one line for each stage."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._redraws = self._stream.isatty()
        self._line = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._redraws:
            self._write(f"\r{'':{len(self._line)}}\r")

    def show(self, progress: Progress) -> None:
        line = progress.stage
        if self._redraws:
            bar = "#" * round(_WIDTH * progress.fraction)
            line = f"{line:<28} [{bar:-<{_WIDTH}}] {progress.fraction:4.0%}  {time_left(progress):<13}"
        if line != self._line:
            self._write(f"\r{line}" if self._redraws else f"{line}\n")
            self._line = line

    def tell(self, line: str) -> None:
        """Above the bar."""
        self.__exit__()
        self._write(f"{line}\n")

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def wait_for(task: Task[T], show: Callable[[Progress], object] | None = None) -> T:
    """With a bar, unless `show` takes the progress."""
    try:
        with ProgressBar() as bar:
            return task.result(show or bar.show)
    finally:
        task.cancel()  # if it has not ended: a call that raised must change nothing later
