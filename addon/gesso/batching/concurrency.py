"""Working on several rows at once, without threads."""

from collections import deque
from collections.abc import Callable, Collection, Generator
from typing import Any

from gesso.batching.messages import WorkerRequest
from gesso.batching.rows import Row
from gesso.headless import Blender, Serve
from gesso_backend.core.errors import GessoError, explained
from gesso_backend.core.messages import Progress

RowSteps = Generator[None, None, None]  # yields whenever it has to wait

_TIMEOUT_MINUTES = 30  # for opening, unwrapping or writing one row


class WorkerPool:
    """A batch's background Blenders. Each has one row at a time, and sends its requests through the coordinator."""

    def __init__(self, program: str) -> None:
        self._program, self._idle = program, list[Blender]()

    def call(self, function: str, request: WorkerRequest, serve: Serve | None = None) -> Generator[None, None, Any]:
        """A function of `batching.worker`. Raises the row's error. Closing it ends that Blender."""
        worker = self._idle.pop() if self._idle else Blender(self._program)
        try:
            result = yield from worker.call(f"{__package__}.worker.{function}", [request], serve, _TIMEOUT_MINUTES)
        except BaseException:
            worker.close()
            raise
        self._idle.append(worker)
        if isinstance(result, GessoError):
            raise result
        return result

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().close()


def run_concurrently(
    rows: list[Row], work: Callable[[Row], RowSteps], at_once: int, progress: Callable[[int, Collection[Row]], Progress]
) -> Generator[Progress | None, None, None]:
    """Works on that many rows at a time. An error ends only its own row.

    `progress` is told how many have ended, and which are running.
    """
    waiting, running = deque(rows), dict[Row, RowSteps]()
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                row = waiting.popleft()
                running[row] = work(row)
            before = len(running)
            for row, steps in list(running.items()):
                if not _step(row, steps):
                    running.pop(row).close()
            yield progress(len(rows) - len(waiting) - len(running), running)
            if len(running) == before:
                yield None
    finally:
        for steps in running.values():
            steps.close()


def _step(row: Row, steps: RowSteps) -> bool:
    """Whether there is more to do."""
    try:
        return row.open and next(steps, False) is None
    except Exception as error:  # noqa: BLE001
        row.fail(explained(error))
    return False
