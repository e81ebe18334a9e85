"""The background Blenders of a batch. Each has one row at a time, and sends its requests by way of the coordinator."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path

from gesso import headless
from gesso.batching import messages
from gesso.batching.messages import WorkerRequest, WorkerResult
from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Done, Failed, Outcome, Request

Serve = Callable[[Request], Generator[None, None, Outcome]]

_PATIENCE_SECONDS = 1800  # for opening, unwrapping or writing one row


class WorkerPool:
    def __init__(self, program: str) -> None:
        """See `headless.start`."""
        self._program = program
        self._idle: list[_Worker] = []

    def ask(self, worker_request: WorkerRequest, serve: Serve) -> Generator[None, None, WorkerResult]:
        """Raises the row's error. Closing it ends that Blender."""
        worker = self._idle.pop() if self._idle else _Worker(self._program)
        try:
            reply = yield from worker.ask(worker_request, serve)
        except BaseException:
            worker.stop()
            raise
        self._idle.append(worker)
        if reply.failure:
            raise reply.failure.error()
        return reply

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().stop()


class _Worker:
    def __init__(self, program: str) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="gesso-", ignore_cleanup_errors=True)
        self._folder = Path(self._temporary.name)
        self._process: subprocess.Popen[bytes] = headless.start(program, "gesso.batching.worker.main", self._folder)

    def ask(self, worker_request: WorkerRequest, serve: Serve) -> Generator[None, None, WorkerResult]:
        request, reply = self._folder / messages.REQUEST, self._folder / messages.REPLY
        reply.unlink(missing_ok=True)
        records.write(worker_request, self._folder / messages.ORDER)
        self._notify()
        waited, ticked = 0.0, time.monotonic()
        while not reply.exists():
            waited += min(time.monotonic() - ticked, 1)  # not while the machine sleeps
            ticked = time.monotonic()
            if request.exists():
                try:
                    ending: Done | Failed = Done((yield from serve(messages.take_frame(request))))
                except GessoError as error:
                    ending = Failed.of(error)
                messages.send_frame(ending, self._folder / messages.OUTCOME)
                self._notify()
            elif waited > _PATIENCE_SECONDS:
                cause = f"The background Blender did not finish in {_PATIENCE_SECONDS // 60} minutes, and was ended."
                raise GessoError(Code.INTERNAL, cause, "See whether the input opens in Blender.")
            elif self._process.poll() is not None:
                said = (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
                cause = f"The background Blender crashed, or ran out of memory ({said[-200:] or 'no reason given'})."
                raise GessoError(Code.INTERNAL, cause, "See whether the input opens in Blender.")
            yield
        return records.read(WorkerResult, reply)

    def stop(self) -> None:
        headless.stop(self._process)
        self._temporary.cleanup()

    def _notify(self) -> None:
        """It waits on its standard input, whose end also tells it that the coordinator has gone."""
        assert self._process.stdin
        with suppress(OSError):  # if it has died, `ask` finds out
            self._process.stdin.write(b"\n")
