"""The public functions of the model library: `gesso.models.get("sdxl")` and the others.

Those that take time block, and return a Task that has ended; with `wait=False` they return it at once.
"""

import os

from gesso.client import library
from gesso.client.library import entries
from gesso.client.process import interpreter
from gesso.client.task import Summary, Task
from gesso.jobs import scheduler
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import catalogue

__all__ = ["add", "entries", "get", "recommended", "remove"]

ADDING = "your own models"  # the task's subject


def subject(name: str) -> str:
    return "the recommended models" if name == library.RECOMMENDED else f"the model {name}"


def require_downloads() -> None:
    scheduler.require_online_access()
    interpreter()  # the backend does the downloading


def recommended() -> library.RecommendedSet:
    """The models that suit this machine's GPU, which `get("recommended")` downloads."""
    library.meet_device()
    return library.recommended()


def get(name: str, *, accept_licence: bool = False, wait: bool = True) -> Task[Summary]:
    """Download what a model lacks, or resume that. The name "recommended" stands for the whole set for this GPU.

    A licence that must be accepted is shown in an error until it is.
    """
    if name == library.RECOMMENDED:
        library.meet_device()
    if library.lacking(name):
        require_downloads()
        library.require_acceptance(name, accept_licence)  # now, since a task that nobody waits for fails unseen
    return scheduler.start_task(subject(name), Task(library.download(name, accept_licence)), wait)


def add(path: str | os.PathLike[str], *, wait: bool = True) -> Task[Summary]:
    """List the checkpoints, LoRAs, depth ControlNets and encoders in a file or folder. They are used where they lie."""
    return scheduler.start_task(ADDING, Task(library.add(path)), wait)


def remove(name: str) -> Summary:
    """Delete a download, or take one of your own files off the list, leaving the file alone."""
    downloads = map(subject, [library.RECOMMENDED, *catalogue.models()])
    if scheduler.backend.busy or any(map(scheduler.busy_with, downloads)):
        raise GessoError(Code.INPUT, "A job or a download may be using it.", "Wait for that, or cancel it.")
    scheduler.backend.stop()  # which holds the files open
    scheduler.tasks.pop(subject(name), None)
    return library.remove(name)
