"""The one backend, the jobs and tasks under way, and the one timer that drives them."""

import atexit
from collections.abc import Callable
from typing import Any, TypeVar

import bpy

from gesso.client.backend import Backend
from gesso.client.task import POLL_SECONDS, Summary, Task
from gesso.jobs.job import Job, JobSteps, Result
from gesso.jobs.terminal import wait_for
from gesso_backend.core.errors import Code, GessoError

T = TypeVar("T")

BATCH = "the batch"  # as a task's subject

backend = Backend()
jobs: list[Job] = []  # those that are active or held, and those that have ended since the last one started
tasks: dict[str, Task[Any]] = {}  # the latest on each subject
observers: list[Callable[[], None]] = []  # called on every tick


def start(steps: JobSteps) -> Job:
    _wake()
    jobs[:] = [job for job in jobs if job.active or job.held]
    jobs.append(job := Job(steps, tick))
    job.advance()
    return job


def run(steps: JobSteps, wait: bool) -> Result | Job:
    return _wait(start(steps)) if wait else start(steps)


def require_idle(subject: str) -> None:
    if busy_with(subject):
        raise GessoError(Code.INPUT, f"Gesso is still at work on {subject}.", "Wait for it, or cancel it.")


def start_task(subject: str, task: Task[Any], wait: bool) -> Task[Summary]:
    require_idle(subject)
    _wake()
    tasks[subject] = task
    if wait:
        _wait(task)
    return task


def in_console() -> bool:
    """Where all that goes to standard error is red."""
    return bool(bpy.context.area and bpy.context.area.type == "CONSOLE")


def any_job_active() -> bool:
    return any(job.active for job in jobs)


def busy_with(subject: str) -> bool:
    return subject in tasks and tasks[subject].active


def expect_job() -> None:
    """Starts the backend early, so that its imports are done by the time that the job comes."""
    _wake()
    backend.warm_up()


def require_online_access() -> None:
    if not bpy.app.online_access:
        remedy = "Allow it in Preferences > System > Network, or start Blender with --online-mode."
        raise GessoError(Code.NETWORK, "Blender's online access is off.", remedy)


def tick() -> None:
    backend.poll()
    for each in _work():
        each.advance()
    for observer in observers:
        observer()


def shut_down() -> None:
    atexit.unregister(shut_down)
    _forget_jobs()
    while tasks:
        tasks.popitem()[1].cancel()
    backend.stop()
    if _forget_jobs in bpy.app.handlers.load_pre:
        bpy.app.handlers.load_pre.remove(_forget_jobs)
    if bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.unregister(_on_timer)


def _wait(task: Task[T]) -> T:
    """Blender's console shows what a command wrote only once it has ended, so there the pointer counts the progress."""
    if not in_console():
        return wait_for(task)
    (manager := bpy.context.window_manager).progress_begin(0, 1)
    try:
        return wait_for(task, lambda status: manager.progress_update(status.fraction))
    finally:
        manager.progress_end()


def _work() -> list[Task[Any]]:
    return [*jobs, *tasks.values()]


def _wake() -> None:
    if _forget_jobs not in bpy.app.handlers.load_pre:
        bpy.app.handlers.load_pre.append(_forget_jobs)
        atexit.register(shut_down)
    # Without a window timers never fire, and one that is registered keeps bpy 4.5 from exiting.
    if not bpy.app.background and not bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.register(_on_timer, persistent=True)


def _on_timer() -> float | None:
    tick()
    return POLL_SECONDS if backend.busy or any(each.active for each in _work()) else None


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _forget_jobs(*_: object) -> None:
    """Another file is about to be opened, and the jobs' objects go with this one."""
    for job in jobs:
        job.cancel()
    jobs.clear()
