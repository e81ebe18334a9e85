"""In place of the one worker thread: the queue is handed to a pool of Ray's actors, one for each GPU."""

import logging
import os
import secrets
import sys
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from gesso_backend.core import framing, paths
from gesso_backend.core.errors import Code, GessoError, summary
from gesso_backend.core.messages import QUEUED, Cancelled, CountRequest, Done, Event, Failed, Progress
from gesso_backend.server.ray.remote import RemoteWorker, code_digest
from gesso_backend.server.worker import QueuedRequest

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.02
_POLL_SECONDS = 0.5
_TRIES = 3  # workers that one job may lose
_START_SECONDS = 120


@dataclass
class _Assignment:
    task: QueuedRequest
    tries_left: int = _TRIES
    actor: Any = None
    poll: Any = None  # a pending answer of that actor's
    asked_at: float = 0.0
    reports: int = 0  # of that actor's, which have been passed on


class Cluster:
    """All that touches Ray happens on one thread, since its pool is not made for more."""

    def __init__(self, address: str, workers: int) -> None:
        """With 0 workers, there is one for each GPU."""
        self._address, self._count = address, workers
        self._inbox: SimpleQueue[QueuedRequest] = SimpleQueue()
        self._running: dict[Any, _Assignment] = {}  # by the reference to its ending
        self._starting: dict[Any, Any] = {}  # actors, by the reference to their greeting
        self._lost: set[Any] = set()
        threading.Thread(target=self._serve, name="cluster", daemon=True).start()

    def submit(self, task: QueuedRequest) -> None:
        task.emit(Progress(QUEUED))
        self._inbox.put(task)

    def _serve(self) -> None:
        try:
            self._connect()
            while True:
                self._admit()
                self._collect()
        except Exception as error:
            log.exception("The cluster failed")
            failure = _explained(error, self._address)
        for job in self._running.values():
            job.task.emit(failure)
        while True:
            self._inbox.get().emit(failure)

    def _connect(self) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        (empty := paths.home() / "ray" / f"{zlib.crc32(bytes(paths.PACKAGE)):x}").mkdir(parents=True, exist_ok=True)
        os.chdir(empty)  # Ray puts this folder on its workers' sys.path
        options = {}
        if self._address == "local":
            # Ray runs any code that it is sent, and by default listens on every interface.
            os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_MODE="token", PYTHONPATH=str(empty))
            os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
            Path(empty, "gesso_backend.py").write_text(paths.import_shim())  # for local workers
            options = {"include_dashboard": False, "num_cpus": max(os.cpu_count() or 1, self._count)}
        import ray

        ray.init(self._address, log_to_driver=False, **options)
        resources, nodes = ray.cluster_resources(), [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cores = [int(node.get("CPU", 0)) for node in nodes]
        gpus = int(resources.get("GPU", 0))
        self._count = self._count or gpus or sum(min(each, 2) for each in cores)
        if not 0 < self._count <= (gpus or sum(cores)):
            cause = (
                f"The cluster has {gpus} GPUs and {sum(cores)} cores, which is too few for {self._count or 1} workers."
            )
            raise GessoError(Code.BACKEND, cause)
        share = {"num_gpus": 1} if gpus else {"num_cpus": max(min(sum(cores) // self._count, *filter(None, cores)), 1)}
        self._ray, self._pool = ray, ray.util.ActorPool([])
        self._actor_class = ray.remote(max_concurrency=3, **share)(RemoteWorker)
        for _ in range(self._count):
            self._start_actor()
        ready, _ = ray.wait(list(self._starting), num_returns=self._count, timeout=_START_SECONDS)
        if not ready:
            raise GessoError(Code.BACKEND, "None of the cluster's workers started.", "Something else may be using it.")
        for greeting in ready:
            _require_same_code(ray.get(greeting))

    def _start_actor(self) -> None:
        actor = self._actor_class.remote()
        self._starting[actor.greet.remote()] = actor

    def _admit(self) -> None:
        for greeting in self._ready(self._starting):
            actor = self._starting.pop(greeting)
            with suppress(self._ray.exceptions.RayError, GessoError):  # the others can go on without it
                _require_same_code(self._ray.get(greeting))
                self._pool.push(actor)
        while not self._inbox.empty():
            if isinstance((task := self._inbox.get()).request, CountRequest):
                task.emit(Done(self._count))
            else:
                self._pool.submit(self._send, _Assignment(task))

    def _send(self, actor: Any, job: _Assignment) -> Any:
        job.actor, job.poll, job.reports = actor, None, 0
        ending = actor.run.remote(b"".join(framing.encode(job.task.request)), id(job), job.task.cancelled.is_set())
        if job.task.claim.acquire(blocking=False):  # else it was cancelled while it waited, and ends at once
            self._running[ending] = job
        return ending

    def _collect(self) -> None:
        if self._pool.has_next():
            with suppress(TimeoutError, self._ray.exceptions.RayError):  # it only frees the actor
                self._pool.get_next_unordered(timeout=_TICK_SECONDS)
        else:
            time.sleep(_TICK_SECONDS)
        for ending in self._ready(self._running):
            self._settle(ending, self._running.pop(ending))
        for job in self._running.values():
            self._follow(job)

    def _settle(self, ending: Any, job: _Assignment) -> None:
        try:
            event = framing.decode(self._ray.get(ending))
        except self._ray.exceptions.RayError as error:
            log.warning("A worker was lost: %s", error)
            event = Failed(Code.BACKEND, "Its worker was lost.", "The job may need too much memory.")
        if not (isinstance(event, Failed) and event.code == Code.BACKEND):  # which a new process may mend
            job.task.emit(event)
            return
        self._ray.kill(job.actor)
        if job.actor not in self._lost:  # the pool can hand a dead actor several jobs before it notices
            self._lost.add(job.actor)
            self._start_actor()
        job.tries_left -= 1
        if job.task.cancelled.is_set():
            job.task.emit(Cancelled())
        elif job.tries_left:
            job.task.claim.release()
            self._pool.submit(self._send, job)
        else:  # under another code, or the client would end the whole cluster
            job.task.emit(Failed(Code.INTERNAL, f"It failed on {_TRIES} workers. {event.cause}", event.remedy))

    def _follow(self, job: _Assignment) -> None:
        if job.poll and self._ready([job.poll]):
            with suppress(self._ray.exceptions.RayError):  # its ending will tell
                reports, progress = self._ray.get(job.poll)
                if reports > job.reports:  # or a hung worker would seem alive
                    job.reports = reports
                    job.task.emit(framing.decode(progress))
            job.poll = None
        if not job.poll and time.monotonic() > job.asked_at + _POLL_SECONDS:
            job.poll, job.asked_at = job.actor.poll.remote(id(job), job.task.cancelled.is_set()), time.monotonic()

    def _ready(self, references: Any) -> list[Any]:
        return self._ray.wait(list(references), num_returns=len(references), timeout=0)[0] if references else []


def _require_same_code(digest: str) -> None:
    if digest != code_digest():
        raise GessoError(Code.BACKEND, "A worker has another version of Gesso.", "Install this one on every machine.")


def _explained(error: Exception, address: str) -> Event:
    if isinstance(error, GessoError):
        return Failed.of(error)
    if isinstance(error, ModuleNotFoundError):
        cause = f"The backend's Python, {sys.executable}, lacks the package {error.name}."
        return Failed(Code.BACKEND, cause, "Install Gesso's `ray` extra there.")
    remedy = "Check that it is running, and that every machine has Gesso and the same Python and Ray."
    return Failed(Code.BACKEND, f"The Ray cluster at {address} failed ({summary(error)}).", remedy)
