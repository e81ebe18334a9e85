"""The queue, and the one thread that runs its jobs in turn."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Cancelled, Done, Event, Failed, Progress
from gesso_backend.core.progress import Reporter
from gesso_backend.core.requests import TextureRequest, TextureResult

log = logging.getLogger(__name__)

Runner = Callable[[TextureRequest, Reporter], TextureResult]


@dataclass
class Task:
    request: TextureRequest
    emit: Callable[[Event], None]  # callable from any thread
    cancelled: threading.Event = field(default_factory=threading.Event)
    # Taken once and never released: by the worker to run the task, or by `cancel` to end it while it still waits.
    claim: threading.Lock = field(default_factory=threading.Lock)

    def cancel(self) -> None:
        self.cancelled.set()
        if self.claim.acquire(blocking=False):
            self.emit(Cancelled())


class Worker:
    def __init__(self, run: Runner) -> None:
        self._run = run
        self._queue: SimpleQueue[Task] = SimpleQueue()
        threading.Thread(target=self._serve, name="jobs", daemon=True).start()

    def submit(self, task: Task) -> None:
        task.emit(Progress("Queued"))
        self._queue.put(task)

    def _serve(self) -> None:
        while True:
            self._perform(self._queue.get())

    def _perform(self, task: Task) -> None:
        if not task.claim.acquire(blocking=False):
            return
        try:
            task.emit(Done(self._run(task.request, Reporter(task.emit, task.cancelled.is_set))))
        except GessoError as error:
            log.info("A job ended early", exc_info=True)
            task.emit(Cancelled() if error.code == Code.CANCELLED else Failed(error.code, error.cause, error.remedy))
        except Exception as error:
            log.exception("A job failed")
            summary = f"{type(error).__name__}: {error}".splitlines()[0][:200]
            task.emit(
                Failed(Code.INTERNAL, f"The backend hit an error ({summary}).", "Please report it, with the log.")
            )
