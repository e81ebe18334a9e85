"""How a running job reports, and learns that it was cancelled."""

import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Event, Preview, Progress

_PREVIEW_INTERVAL = 0.4  # seconds, at the least
_PREVIEW_SHARE = 0.1  # of the job's time, at the most


class Reporter:
    """Counts a job's work. Every call is also a point at which a cancelled job stops."""

    def __init__(
        self, emit: Callable[[Event], None] = lambda _: None, cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        self._emit, self._cancelled = emit, cancelled
        self._stage = ""
        self._done = self._total = self._started = self._next_preview = 0.0

    def stage(self, name: str) -> None:
        self._stage = name
        self.advance(0)

    def expect(self, work: float) -> None:
        """Start the clock on this much work, in any unit that takes a steady time."""
        self._done, self._total, self._started = 0.0, work, time.monotonic()

    def advance(self, work: float) -> None:
        self.checkpoint()
        self._done += work
        fraction = min(self._done / self._total, 1.0) if self._total else 0.0
        seconds_left = (time.monotonic() - self._started) * (1 - fraction) / fraction if fraction else None
        self._emit(Progress(self._stage, fraction, seconds_left))

    def checkpoint(self) -> None:
        if self._cancelled():
            raise GessoError(Code.CANCELLED, "The job was cancelled.")

    def preview(self, draw: Callable[[], NDArray[np.uint8]]) -> None:
        """Send what `draw` makes, unless the last preview is too recent to be worth the time."""
        if (start := time.monotonic()) >= self._next_preview:
            self._emit(Preview(draw()))
            self._next_preview = start + max(_PREVIEW_INTERVAL, (time.monotonic() - start) / _PREVIEW_SHARE)
