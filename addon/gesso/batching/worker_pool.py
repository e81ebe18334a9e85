"""The background Blenders of a batch. Each has one row at a time, and sends its requests by way of the coordinator."""

from collections.abc import Generator
from typing import Any

from gesso.batching.messages import WorkerRequest
from gesso.headless import Blender, Serve
from gesso_backend.core.errors import GessoError

_PATIENCE_MINUTES = 30  # for opening, unwrapping or writing one row


class WorkerPool:
    def __init__(self, program: str) -> None:
        self._program, self._idle = program, list[Blender]()

    def call(self, function: str, request: WorkerRequest, serve: Serve | None = None) -> Generator[None, None, Any]:
        """A function of `batching.worker`. Raises the row's error. Closing it ends that Blender."""
        worker = self._idle.pop() if self._idle else Blender(self._program)
        try:
            result = yield from worker.call(f"{__package__}.worker.{function}", [request], serve, _PATIENCE_MINUTES)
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
