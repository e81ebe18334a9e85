"""One client's connection: the handshake, then jobs until it leaves."""

import asyncio
import logging
import secrets
from contextlib import closing, suppress
from functools import partial
from typing import get_args

from gesso_backend.core import framing, job_kinds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import (
    PROTOCOL_VERSION,
    Cancel,
    Done,
    Event,
    Failed,
    Hello,
    JobEvent,
    Preview,
    Progress,
    Refused,
    ServiceRequest,
    Submit,
    Welcome,
)
from gesso_backend.server.ray.cluster import Cluster
from gesso_backend.server.runner import unknown_request
from gesso_backend.server.worker import QueuedRequest, Worker

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 5.0
_HANDSHAKE_BYTES = 1024  # all that a stranger can make the server hold
_BACKLOG_BYTES = 2**20
_BLOCK_BYTES = 2**20  # written at a time. asyncio copies what it is given, and macOS refuses over 2 GiB at once


class Session:
    def __init__(self, worker: Worker | Cluster, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._worker, self._reader, self._writer = worker, reader, writer
        self._decoder = framing.Decoder(_HANDSHAKE_BYTES)
        self._loop = asyncio.get_running_loop()
        self._tasks: dict[int, QueuedRequest] = {}
        self._outbox: asyncio.Queue[memoryview | None] = asyncio.Queue()  # None ends it
        self._unsent_bytes = 0

    async def serve(self, secret: str) -> None:
        writing = asyncio.create_task(self._write())
        try:
            await self._greet(secret)
            while True:
                self._handle(await self._receive())
        except GessoError as error:
            log.warning("Refused a connection: %s", error)
            self._send(Refused(error.cause, error.remedy))
        except (EOFError, ConnectionError):
            log.info("A client left")
        finally:
            for task in self._tasks.values():
                task.cancel()
            self._outbox.put_nowait(None)
            await writing

    async def _greet(self, secret: str) -> None:
        try:
            hello = await asyncio.wait_for(self._receive(), HANDSHAKE_SECONDS)
        except TimeoutError:
            raise GessoError(Code.PROTOCOL, "The handshake took too long.") from None
        offered = ascii(hello.secret) if isinstance(hello, Hello) else ""
        if not isinstance(hello, Hello) or not secrets.compare_digest(offered, ascii(secret)):
            raise GessoError(Code.PROTOCOL, "The backend refused the connection, because the secret is wrong.")
        if hello.protocol != PROTOCOL_VERSION:
            cause = f"The backend speaks protocol {PROTOCOL_VERSION}, and the add-on {hello.protocol}."
            raise GessoError(Code.PROTOCOL, cause, "Restart Blender.")
        self._decoder.limit = framing.MAX_REQUEST_BYTES
        self._send(Welcome())

    def _handle(self, message: object) -> None:
        match message:
            case Submit(int(job), request) if job not in self._tasks:
                if type(request) not in (*get_args(ServiceRequest), *job_kinds.runners()):
                    raise unknown_request(request)
                self._tasks[job] = QueuedRequest(request, partial(self._report_from_any_thread, job))
                self._worker.submit(self._tasks[job])
            case Cancel(int(job)):
                if job in self._tasks:  # else it has just ended
                    self._tasks[job].cancel()
            case _:
                raise GessoError(Code.PROTOCOL, f"The backend did not expect this {type(message).__name__} message.")

    def _report_from_any_thread(self, job: int, event: Event) -> None:
        self._loop.call_soon_threadsafe(self._report, job, event)

    def _report(self, job: int, event: Event) -> None:
        if not isinstance(event, Progress | Preview):
            del self._tasks[job]
        elif self._unsent_bytes > _BACKLOG_BYTES:
            return  # Blender is busy, and later news will replace this
        try:
            self._send(JobEvent(job, event))
        except GessoError as error:
            log.warning("A message was not sent: %s", error)
            if isinstance(event, Done):
                self._send(JobEvent(job, Failed.of(framing.too_large("result", error))))

    async def _receive(self) -> object:
        while (message := self._decoder.take()) is None:
            if not (data := await self._reader.read(2**20)):
                raise EOFError
            self._decoder.feed(data)
        return message

    def _send(self, message: object) -> None:
        for piece in framing.encode(message):
            self._unsent_bytes += len(piece)
            self._outbox.put_nowait(piece)

    async def _write(self) -> None:
        with closing(self._writer), suppress(OSError):  # `serve` hears of a client that has left
            while (piece := await self._outbox.get()) is not None:
                for start in range(0, len(piece), _BLOCK_BYTES):
                    self._writer.write(piece[start : start + _BLOCK_BYTES])
                    await self._writer.drain()
                self._unsent_bytes -= len(piece)
                del piece  # which would keep a texture in memory until the next message
