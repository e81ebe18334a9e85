"""How a running job reports, and learns that it was cancelled."""

import threading
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Event, Preview, Progress

REPORT_INTERVAL = 1.0  # seconds of silence, after which `check_cancelled` reports too
_PREVIEW_INTERVAL = 0.4  # seconds, at the least
_PREVIEW_SHARE = 0.04  # of the job's time, at the most


class Reporter:
    """Counts a job's work. Every call is also a point at which a cancelled job stops."""

    def __init__(
        self, emit: Callable[[Event], None] = lambda _: None, cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        self._emit, self.cancelled = emit, cancelled
        self._stage, self._latest, self._lock = "", Progress(""), threading.Lock()
        self._done = self._total = self._head_start = self._started = self._reported = self._next_preview = 0.0

    def stage(self, name: str) -> None:
        self._stage = name
        self.advance(0)

    def expect(self, work: float, done: float = 0.0) -> None:
        """Start the clock on this much work, in any unit that takes a steady time."""
        self._total, self._done, self._head_start, self._started = work, done, done, time.monotonic()

    def advance(self, work: float, unit: float = 1.0) -> None:
        if self.cancelled():
            raise GessoError(Code.CANCELLED, "The job was cancelled.")
        self._done = min(self._done + work * unit, self._total)
        self._reported, timed = time.monotonic(), self._done - self._head_start
        seconds_left = (self._reported - self._started) * (self._total - self._done) / timed if timed > 0 else None
        self._latest = Progress(self._stage, self._done / self._total if self._total else 0.0, seconds_left)
        self.repeat()

    def repeat(self) -> None:
        """Sends the latest progress. Any thread may call it."""
        with self._lock:
            self._emit(self._latest)

    @property
    def silent_seconds(self) -> float:
        """Since the job itself last reported."""
        return time.monotonic() - self._reported

    def count(self, work: float) -> None:
        """An `advance` for work that comes in too many pieces to report each."""
        self._done += work
        self.check_cancelled()

    def check_cancelled(self) -> None:
        """Cheap enough for any loop. Its reports tell a slow job from a hung one."""
        if self.cancelled() or self.silent_seconds > REPORT_INTERVAL:
            self.advance(0)

    def preview(self, draw: Callable[[], NDArray[np.uint8]]) -> None:
        """Send what `draw` makes, unless the last preview is too recent to be worth the time."""
        if (start := time.monotonic()) >= self._next_preview:
            self._emit(Preview(draw()))
            self._next_preview = start + max(_PREVIEW_INTERVAL, (time.monotonic() - start) / _PREVIEW_SHARE)
