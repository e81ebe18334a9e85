"""The backend as its users see it: submit a request, poll, and read its events."""

import itertools
import time
from collections import deque

from gesso.client.connection import Connection
from gesso.client.process import BackendProcess
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Cancel, Event, Failed, Preview, Progress, Submit
from gesso_backend.core.requests import TextureRequest

_START_SECONDS = 60.0


class Backend:
    """Starts its process when there is work, and again after that process has died."""

    def __init__(self) -> None:
        self.process: BackendProcess | None = None
        self._connection: Connection | None = None
        self._start_deadline = 0.0
        self._numbers = itertools.count(1)
        self._unsent: dict[int, TextureRequest] = {}
        self._inboxes: dict[int, deque[Event]] = {}

    @property
    def sending(self) -> bool:
        """Whether `poll` is still needed though no job is: a cancellation may be queued behind a large request."""
        return bool(self._connection and self._connection.sending)

    def submit(self, request: TextureRequest) -> tuple[int, deque[Event]]:
        """The job's number, and the queue that `poll` fills with its events."""
        self.poll()  # a backend that died while idle must not fail this job
        if self.process is None:
            self.process, self._start_deadline = BackendProcess(), time.monotonic() + _START_SECONDS
        number = next(self._numbers)
        self._unsent[number], self._inboxes[number] = request, deque()
        return number, self._inboxes[number]

    def cancel(self, number: int) -> None:
        """Stop a job, if it has not ended, and drop whatever else it reports."""
        if self._inboxes.pop(number, None) is not None and self._unsent.pop(number, None) is None and self._connection:
            self._connection.send(Cancel(number))
            self.poll()

    def poll(self) -> None:
        if self.process is None:
            return
        try:
            self._exchange(self.process)
        except GessoError as error:
            self.stop(error)
        except OSError:
            if not self._connection and (reason := self.process.last_words()):
                self.stop(GessoError(Code.BACKEND, f"The backend could not start: {reason}", "Check GESSO_PYTHON."))
            else:
                remedy = f"Try again; if it recurs, see {self.process.log}."
                self.stop(GessoError(Code.BACKEND, "The backend stopped unexpectedly.", remedy))

    def stop(self, reason: GessoError | None = None) -> None:
        reason = reason or GessoError(Code.BACKEND, "The backend was stopped.")
        for inbox in self._inboxes.values():
            inbox.append(Failed(reason.code, reason.cause, reason.remedy))
        self._inboxes.clear()
        self._unsent.clear()
        if self._connection:
            self._connection.close()
        if self.process:
            self.process.stop()
        self.process = self._connection = None

    def _exchange(self, process: BackendProcess) -> None:
        if not process.running:
            raise ConnectionResetError
        if self._connection is None:
            if (port := process.port()) is None:
                if time.monotonic() > self._start_deadline:
                    raise GessoError(Code.BACKEND, "The backend did not start in time.", f"See {process.log}.")
                return
            self._connection = Connection(port, process.secret)
            process.forget_port()
        if self._connection.welcomed:
            for number in list(self._unsent):
                self._connection.send(Submit(number, self._unsent.pop(number)))
        for report in self._connection.exchange():
            if report.job in self._inboxes:
                self._inboxes[report.job].append(report.event)
                if not isinstance(report.event, Progress | Preview):
                    del self._inboxes[report.job]
