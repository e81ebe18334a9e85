"""A worker on Ray. Requests and results travel as frames, so it needs no file of the coordinator's."""

import hashlib
import os
from functools import cache

from gesso_backend.core import framing, paths
from gesso_backend.core.messages import QUEUED, Event, Progress
from gesso_backend.core.progress import Reporter
from gesso_backend.server.runner import JobRunner


@cache
def code_digest() -> str:
    texts = sorted(file.read_text(encoding="utf-8") for file in paths.PACKAGE.rglob("*.py"))
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class RemoteWorker:
    """`poll` is called on another thread, while `run` works."""

    def __init__(self) -> None:
        os.environ.update(HF_HUB_OFFLINE="1", TQDM_DISABLE="1")
        self._runner = JobRunner()
        self._job, self._cancelled = 0, False
        self._reports, self._latest = 0, Progress(QUEUED)

    def greet(self) -> str:
        return code_digest()

    def run(self, frame: bytes, job: int, cancelled: bool) -> bytes:
        self._job, self._cancelled, self._reports = job, cancelled, 0
        ending = self._runner.ending(framing.decode(frame), Reporter(self._note, lambda: self._cancelled))
        return b"".join(framing.encode(ending))

    def poll(self, job: int, cancelled: bool) -> tuple[int, bytes]:
        """How many reports the job has made, and the latest."""
        self._cancelled |= cancelled and job == self._job
        return self._reports * (job == self._job), b"".join(framing.encode(self._latest))

    def _note(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._reports, self._latest = self._reports + 1, event
