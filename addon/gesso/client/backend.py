"""The backend as its users see it: submit a request, poll, and read its events."""

import itertools
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from gesso.client.connection import Connection
from gesso.client.process import BackendProcess, Launch
from gesso_backend.core import framing
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import QUEUED, Cancel, Done, Event, Failed, JobEvent, Preview, Progress, Submit

SILENCE_SECONDS = 300.0  # a job that moves on reports every second, so this is a hang
CANCEL_SECONDS = 10.0


@dataclass
class _PendingRequest:
    request: object | None  # dropped once the job has begun; until then, another process can take it over
    events: deque[Event] = field(default_factory=deque)
    sent: bool = False
    tries_left: int = 2
    cancelled_at: float | None = None


class Backend:
    """Starts a process when there is work. One that crashes or hangs takes only its running job with it."""

    def __init__(self, launch: Launch | None = None) -> None:
        self.launch = launch or Launch()
        self.process: BackendProcess | None = None
        self._connection: Connection | None = None
        self._numbers = itertools.count(1)
        self._pending: dict[int, _PendingRequest] = {}
        # Seconds of watching. Time without polls, as when Blender renders or the machine sleeps, does not count.
        self._clock = self._heard_at = self._polled_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return bool(self.process and self.process.running)

    @property
    def busy(self) -> bool:
        """Whether `poll` is needed, if only to see a cancellation through."""
        return bool(self._pending)

    def warm_up(self) -> None:
        """A job with models is likely, so a process imports their libraries meanwhile. The job reports any failure."""
        if not self.running:
            self.poll()
            with suppress(GessoError):
                self.process = self.process or BackendProcess(self.launch, preload=True)

    def run(self, request: object, quietly: bool = False) -> Generator[Any, None, Any]:
        """Yields updates, or None while there are none, and returns the result. Closing it cancels the request."""
        number, events = self.submit(request)
        try:
            while True:
                if not events:
                    self.poll()
                match events.popleft() if events else None:
                    case Done(result):
                        return result
                    case Failed() as failure:
                        raise failure.error()
                    case Progress() | Preview() | None as update if not (update and quietly):
                        yield update
        finally:
            self.cancel(number)

    def submit(self, request: object) -> tuple[int, deque[Event]]:
        """The job's number, and the queue that `poll` fills with its events."""
        self.poll()
        self.process = self.process or BackendProcess(self.launch)
        number = next(self._numbers)
        self._pending[number] = _PendingRequest(request)
        return number, self._pending[number].events

    def cancel(self, number: int) -> None:
        if not (pending := self._pending.get(number)) or pending.cancelled_at is not None:
            return
        if pending.sent and self._connection:
            pending.cancelled_at, pending.request = self._clock, None
            self._connection.send(Cancel(number))
            self.poll()
        else:
            del self._pending[number]

    def poll(self) -> None:
        now = time.monotonic()
        self._clock, self._polled_at = self._clock + min(now - self._polled_at, 1), now
        if not self._pending or self.process is None:
            self._heard_at = self._clock
        if self.process is None:
            return
        try:
            self._exchange(self.process)
            self._watch(self.process)
        except GessoError as error:
            self._replace(error)
        except OSError:
            self._replace(self.process.exit_error(answered=self._connection is not None))

    def stop(self, reason: GessoError | None = None) -> None:
        for number in list(self._pending):
            self._fail(number, reason or GessoError(Code.BACKEND, "The backend was stopped."))
        self._end_process()

    def _exchange(self, process: BackendProcess) -> None:
        if self._connection is None:
            if not process.running:
                raise ConnectionResetError
            if (port := process.port()) is None:
                return
            self._connection = Connection(port, process.secret)
            process.forget_port()
        for number, pending in list(self._pending.items()):
            if self._connection.welcomed and pending.request and not pending.sent:
                try:
                    self._connection.send(Submit(number, pending.request))
                    pending.sent = True
                except GessoError as error:
                    self._fail(number, framing.too_large("job", error))
        for report in self._connection.exchange():
            self._receive(report)

    def _receive(self, report: JobEvent) -> None:
        pending, event, self._heard_at = self._pending[report.job], report.event, self._clock
        if event != Progress(QUEUED):
            pending.request = None
        if isinstance(event, Failed) and event.code == Code.BACKEND:  # a lost device or a half-done import
            raise event.error()
        pending.events.append(event)
        if not isinstance(event, Progress | Preview):
            del self._pending[report.job]

    def _watch(self, process: BackendProcess) -> None:
        if self._clock > self._heard_at + SILENCE_SECONDS:
            cause = f"The backend gave no sign of life for {SILENCE_SECONDS:.0f} seconds, and was ended."
            raise GessoError(Code.BACKEND, cause, f"Try again; if it recurs, see {process.log}.")
        cancels = [pending.cancelled_at for pending in self._pending.values() if pending.cancelled_at is not None]
        if cancels and self._clock > min(cancels) + CANCEL_SECONDS:
            raise GessoError(Code.BACKEND, "The backend ignored a cancellation, and was ended.")

    def _replace(self, reason: GessoError) -> None:
        """Jobs that had not begun go to a new process, unless this one never got as far as a handshake."""
        worked = self._connection is not None and self._connection.welcomed
        blameless = any(pending.request is None for pending in self._pending.values())
        self._end_process()
        for number, pending in list(self._pending.items()):
            pending.sent, pending.tries_left = False, pending.tries_left - (not blameless)
            if not (worked and pending.request and pending.tries_left):
                self._fail(number, reason)
        if self._pending:
            try:
                self.process = BackendProcess(self.launch)
            except GessoError as error:
                self.stop(error)

    def _fail(self, number: int, reason: GessoError) -> None:
        self._pending.pop(number).events.append(Failed.of(reason))

    def _end_process(self) -> None:
        if self._connection:
            self._connection.close()
        if self.process:
            self.process.stop()
        self.process, self._connection, self._heard_at = None, None, self._clock


def run_alone(request: object, launch: Launch | None = None, quietly: bool = False) -> Generator[Any, None, Any]:
    """On a process of its own, so that it neither waits for the artist's jobs nor holds them up."""
    with Backend(launch) as backend:
        return (yield from backend.run(request, quietly))
