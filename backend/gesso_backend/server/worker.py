"""The queue, and the one thread that runs its jobs in turn."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from gesso_backend.core.messages import QUEUED, Cancelled, Event, Progress
from gesso_backend.core.progress import Reporter
from gesso_backend.server.runner import JobRunner

log = logging.getLogger(__name__)


@dataclass
class QueuedRequest:
    request: object
    emit: Callable[[Event], None]  # callable from any thread
    cancelled: threading.Event = field(default_factory=threading.Event)
    # Taken by a worker to run the task, or by `cancel` to end it while it still waits.
    claim: threading.Lock = field(default_factory=threading.Lock)

    def cancel(self) -> None:
        self.cancelled.set()
        if self.claim.acquire(blocking=False):
            self.emit(Cancelled())


class Worker:
    def __init__(self, runner: JobRunner, idle_seconds: float | None, preload: bool) -> None:
        self._runner, self._idle_seconds = runner, idle_seconds
        self._queue: SimpleQueue[QueuedRequest] = SimpleQueue()
        threading.Thread(target=self._serve, args=(preload,), name="jobs", daemon=True).start()

    def submit(self, task: QueuedRequest) -> None:
        task.emit(Progress(QUEUED))
        self._queue.put(task)

    def _serve(self, preload: bool) -> None:
        if preload:
            self._runner.preload()
        try:
            while True:
                self._perform(self._queue.get(timeout=self._idle_seconds))
        except Empty:
            log.info("Leaving, for lack of work")
            os._exit(0)  # the only way to give back all of a GPU: its driver keeps hundreds of megabytes for a process

    def _perform(self, task: QueuedRequest) -> None:
        if task.claim.acquire(blocking=False):
            task.emit(self._runner.ending(task.request, Reporter(task.emit, task.cancelled.is_set)))
