"""Requests on a backend process, each timed and under a limit."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

from gesso.client import logs
from gesso.client.backend import Backend
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import QUEUED, ProbeRequest, Progress
from gesso_backend.runtime.self_test import PEAK

DONE = "done"


@dataclass
class Timing:
    ending: str = "not run, for lack of time"
    seconds: float = 0.0
    stages: dict[str, float] = field(default_factory=dict)  # seconds
    peak_gb: float | None = None  # of the tensors on a CUDA or Intel GPU
    notes: list[str] = field(default_factory=list)
    log: list[str] = field(default_factory=list)  # its last lines, unless the job was done


@contextmanager
def backend_with(**variables: str) -> Iterator[Backend]:
    with mock.patch.dict(os.environ, variables):
        backend = Backend()
        try:
            yield backend
        finally:
            backend.stop()


def timed(backend: Backend, request: object, deadline: float) -> tuple[Timing, Any]:
    """With the result, or None. A job that is not done by the deadline is ended, with its process."""
    timing, result, start = Timing(), None, time.monotonic()
    if start >= deadline:
        return timing, None
    stages, log = defaultdict[str, float](float), None
    try:
        try:
            result = _finished(backend, request, deadline, stages)
        finally:
            timing.seconds = round(time.monotonic() - start, 2)
            log = max(logs.folder().glob("backend*"), key=os.path.getmtime, default=None)
        timing.ending, timing.notes = DONE, getattr(result, "notes", [])
        if peak := _finished(backend, ProbeRequest(), deadline + 5, defaultdict(float)).details.get(PEAK):
            timing.peak_gb = float(peak.removesuffix(" GB"))
    except GessoError as error:
        timing.ending = f"failed: {error}"
    except TimeoutError:
        timing.ending = "not finished in time"
        backend.stop()
    timing.stages = {stage: round(seconds, 2) for stage, seconds in stages.items()}
    if log and timing.ending != DONE:
        timing.log = logs.last_lines(log, 30)
    return timing, result


def _finished(backend: Backend, request: object, deadline: float, stages: defaultdict[str, float]) -> Any:
    """Adds to the seconds of each stage."""
    stage, then = QUEUED, time.monotonic()
    with closing(backend.run(request)) as job:
        while then < deadline:
            try:
                news = next(job)
            except StopIteration as end:
                return end.value
            if news is None:
                time.sleep(0.005)
            now = time.monotonic()
            stages[stage] += now - then
            stage, then = news.stage if isinstance(news, Progress) else stage, now
    raise TimeoutError
