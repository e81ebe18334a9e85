"""The one backend, the jobs under way and the one timer that drives them."""

import atexit
from collections.abc import Callable, Generator

import bpy

from gesso.client.backend import Backend
from gesso.jobs.job import POLL_SECONDS, Job, State, Work
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import Done, Failed, Preview, Progress
from gesso_backend.core.requests import TextureRequest, TextureResult

backend = Backend()
jobs: list[Job] = []  # those that are active or held, and those that have ended since the last one started
observers: list[Callable[[], None]] = []  # called on every tick


def start(work: Work) -> Job:
    if _forget_jobs not in bpy.app.handlers.load_pre:
        bpy.app.handlers.load_pre.append(_forget_jobs)
        atexit.register(shut_down)
    # Without a window timers never fire, and one that is registered keeps bpy 4.5 from exiting.
    if not bpy.app.background and not bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.register(_on_timer, persistent=True)
    jobs[:] = [job for job in jobs if job.active or job.state == State.HELD]
    jobs.append(job := Job(work, tick))
    job.advance()
    return job


def run_on_backend(request: TextureRequest) -> Generator[Progress | Preview | None, None, TextureResult]:
    """A stage of a job. Closing it cancels the request."""
    number, events = backend.submit(request)
    try:
        while True:
            match events.popleft() if events else None:
                case Done(result):
                    return result
                case Failed(code, cause, remedy):
                    raise GessoError(code, cause, remedy)
                case Progress() | Preview() | None as news:
                    yield news
    finally:
        backend.cancel(number)


def tick() -> None:
    backend.poll()
    for job in list(jobs):
        job.advance()
    for observer in observers:
        observer()


def shut_down() -> None:
    atexit.unregister(shut_down)
    _forget_jobs()
    backend.stop()
    if _forget_jobs in bpy.app.handlers.load_pre:
        bpy.app.handlers.load_pre.remove(_forget_jobs)
    if bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.unregister(_on_timer)


def _on_timer() -> float | None:
    tick()
    return POLL_SECONDS if any(job.active for job in jobs) or backend.sending else None


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _forget_jobs(*_: object) -> None:
    """Another file is about to be opened, and the jobs' objects go with this one."""
    for job in jobs:
        job.cancel()
    jobs.clear()
