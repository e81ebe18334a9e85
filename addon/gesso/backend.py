"""The public functions that look after the backend: `gesso.backend.set_up()` and the others.

Those that take time block, and return a Task that has ended; with `wait=False` they return it at once.
"""

import os
from pathlib import Path

import bpy

from gesso.client.doctor import examine
from gesso.client.setup import builds, installing
from gesso.client.task import Summary, Task
from gesso.jobs import scheduler
from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError

__all__ = ["doctor", "free_gpu", "remove", "set_data_folder", "set_up"]

SETUP, DOCTOR = "the backend", "the report"  # the tasks' subjects


def set_up(build: str = builds.AUTO, *, wait: bool = True) -> Task[Summary]:
    """Install the backend, or resume, update or repair it, whichever it needs."""
    scheduler.require_online_access()
    plan = installing.plan(build)
    plan.require_no_warning()
    _stop_if_idle()
    return scheduler.start_task(SETUP, Task(installing.set_up(plan)), wait)


def remove(*, wait: bool = True) -> Task[Summary]:
    """Delete the backend's environment. The models stay."""
    _stop_if_idle()
    return scheduler.start_task(SETUP, Task(installing.remove()), wait)


def free_gpu() -> None:
    """End the backend, and any job or batch that it is running. The next job starts it again."""
    for job in scheduler.jobs:
        if not job.done:
            job.cancel()
    if batch := scheduler.tasks.get(scheduler.BATCH):
        batch.cancel()
    scheduler.backend.stop()


def doctor(*, wait: bool = True) -> Task[Summary]:
    """Examine the installation and paint a tiny job. `print(doctor().result())` shows the report."""
    return scheduler.start_task(DOCTOR, Task(examine(bpy.app.version_string)), wait)


def set_data_folder(folder: str | os.PathLike[str] | None) -> None:
    """Keep the backend and the models there from now on, or in the usual place. Nothing is moved."""
    _stop_if_idle()
    scheduler.tasks.clear()
    paths.set_home(Path(folder).expanduser().absolute() if folder else None)


def _stop_if_idle() -> None:
    if scheduler.backend.busy or any(task.active for task in scheduler.tasks.values()):
        raise GessoError(Code.INPUT, "The backend is in use.", "Wait for its job or download, or cancel that.")
    scheduler.backend.stop()
