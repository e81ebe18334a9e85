"""A socket to the backend that never blocks: `exchange` moves what it can and returns."""

import select
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from gesso_backend.core import framing
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import LOOPBACK, PROTOCOL_VERSION, Hello, JobEvent, Refused, Welcome

_SLICE_SECONDS = 0.01  # of Blender's main thread, for each direction
_BLOCK = 2**20


class Connection:
    def __init__(self, port: int, secret: str) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), timeout=1)  # at once, since the port is listening
        self._socket.setblocking(False)
        self._decoder = framing.Decoder()
        self._outbox: deque[memoryview] = deque()
        self.welcomed = False
        self.send(Hello(PROTOCOL_VERSION, secret))

    def send(self, message: object) -> None:
        self._outbox.extend(framing.encode(message, framing.MAX_REQUEST_BYTES))

    def exchange(self) -> Iterator[JobEvent]:
        """Raises ConnectionError once the backend has gone."""
        self._write()
        for data in self._read():
            self._decoder.feed(data)
            for message in iter(self._decoder.take, None):
                match message:
                    case Welcome():
                        self.welcomed = True
                    case Refused(cause, remedy):
                        raise GessoError(Code.PROTOCOL, cause, remedy)
                    case JobEvent():
                        yield message

    def close(self) -> None:
        self._socket.close()

    def _write(self) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        while self._outbox and (left := deadline - time.monotonic()) > 0:
            select.select([], [self._socket], [], left)
            with suppress(BlockingIOError):
                sent = self._socket.send(self._outbox[0][:_BLOCK])
                if rest := self._outbox.popleft()[sent:]:
                    self._outbox.appendleft(rest)

    def _read(self) -> Iterator[bytes]:
        deadline = time.monotonic() + _SLICE_SECONDS
        with suppress(BlockingIOError):
            while time.monotonic() < deadline:
                if not (data := self._socket.recv(_BLOCK)):
                    raise ConnectionResetError
                yield data
