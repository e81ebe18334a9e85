"""The worker's loop. It ends with its standard input, and so with the coordinator."""

import os
import shutil
import sys
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gesso.api import results
from gesso.api.calls import run
from gesso.batching import messages
from gesso.batching.messages import Made, WorkerRequest, WorkerResult
from gesso.batching.worker import checking, opening, turntable
from gesso.client.backend import Backend
from gesso.jobs import scheduler
from gesso.jobs.job import Result
from gesso.scene import targets
from gesso.scene.io import files, map_files
from gesso.scene.io.exporting import naming
from gesso.scene.io.outputs import Outputs
from gesso_backend.core import disk, records
from gesso_backend.core.errors import explained
from gesso_backend.core.messages import Failed, Request


class _Relay(Backend):
    """The coordinator has the real one."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def run(self, request: Request, quietly: bool = False) -> Generator[Any, None, Any]:
        messages.send_frame(request, self._folder / messages.REQUEST)
        _wait(self._folder)
        if isinstance(ending := messages.take_frame(self._folder / messages.OUTCOME), Failed):
            raise ending.error()
        yield from ()
        return ending.result


def main(folder: Path) -> None:
    scheduler.backend = _Relay(folder)
    while True:
        _wait(folder)
        try:
            worker_request = records.read(WorkerRequest, folder / messages.ORDER)
            reply = (
                WorkerResult(made=_make(worker_request))
                if worker_request.output
                else WorkerResult(checked=checking.check(worker_request))
            )
        except Exception as error:  # noqa: BLE001
            reply = WorkerResult(failure=Failed.of(explained(error)))
        records.write(reply, folder / messages.REPLY)


def _wait(folder: Path) -> None:
    if not sys.stdin.readline():
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def _make(worker_request: WorkerRequest) -> Made:
    job, output, opened = worker_request.job, Path(worker_request.output), opening.open_task(worker_request)
    result = run(replace(opened, options=replace(opened.options, seed=worker_request.seed)).work(), wait=True)
    assert isinstance(result, Result)
    if job.kind != "texture":
        files.keep_only(result.objects)
    notes, written = opened.notes + result.notes, [output]
    pictures = turntable.pictures()
    if worker_request.name:
        naming.rename_scene(worker_request.name)
    with Outputs() as outputs:
        if job.preset:
            objects, folder = targets.meshes_among(result.objects), output.with_name(f"{output.stem}_textures")
            exported = map_files.export(objects, folder, job.preset, job.template or None, outputs, asset=())
            notes, written = notes + exported.notes, written + exported.files
        notes += results.add_to(
            outputs, result, output, opened.painted, name=worker_request.name, folder=Path(worker_request.folder)
        )
    hashes = {file.relative_to(output.parent).as_posix(): str(disk.sha256(file)) for file in written}
    return Made(result.recipe, notes, hashes, pictures)
