"""What the public functions share."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import bpy
from bpy.types import ID

from gesso.jobs import scheduler
from gesso.jobs.job import Job, JobSteps, Result
from gesso.jobs.terminal import ProgressBar

File: TypeAlias = str | os.PathLike[str]


# Defaults that can be told from the same value given on purpose, which must win over a recipe's.
class UsualText(str): ...


class UsualNumber(int): ...


def run(work: JobSteps, wait: bool) -> Result | Job:
    job = scheduler.start(work)
    if not wait:
        return job
    try:
        with ProgressBar() as bar:
            return job.result(bar.show)
    finally:
        job.cancel()  # if it has not ended: a call that raised must not deliver later


def named(value: Any) -> Any:
    """Options are plain values, but a script has Blender's data and paths at hand."""
    is_data = isinstance(value, ID | bpy.types.VertexGroup | bpy.types.Attribute)
    return value.name if is_data else os.fspath(value) if isinstance(value, os.PathLike) else value


def local_path(path: File) -> Path:
    return Path(bpy.path.abspath(os.fspath(path))).expanduser()
