"""Making a row's files."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gesso.batching.export_kind import EXPORT
from gesso.batching.messages import Made, WorkerRequest
from gesso.batching.worker import opening, turntable
from gesso.client.backend import Backend
from gesso.headless import child
from gesso.jobs import scheduler
from gesso.jobs.job import Result
from gesso.jobs.terminal import wait_for
from gesso.scene import targets
from gesso.scene.io import files, map_files
from gesso.scene.io.engines import parts, writing
from gesso.scene.io.exporting import naming
from gesso.scene.io.outputs import Outputs
from gesso_backend.core import disk, recipes


class _Relay(Backend):
    """The coordinator has the real one."""

    def warm_up(self) -> None:
        pass

    def run(self, request: object, quietly: bool = False) -> Generator[Any, None, Any]:
        yield from ()
        return child.ask(request)


def make(request: WorkerRequest) -> Made:
    scheduler.backend = _Relay()
    job, output, row = request.job, Path(request.output), opening.open_row(request)
    result = _result(row, request.seed)
    edited = row.opened.file if row.feature.kind.edits_input else None
    if not row.feature.kind.edits_input:
        files.keep_only(result.objects)
    notes, written = row.opened.notes + result.notes, [output]
    pictures = turntable.pictures() if result.objects else [*map(turntable.thumbnail, result.images[:4])]
    if request.name and not job.engine:
        naming.rename_scene(request.name)
    with Outputs(is_staging=True) as outputs:
        if job.preset:
            objects, folder = targets.meshes_among(result.objects), output.with_name(f"{output.stem}_textures")
            exported = map_files.export(objects, folder, job.preset, job.template or None, outputs, asset=())
            notes, written = notes + exported.notes, written + exported.files
        if job.engine:
            exported = writing.add_to(outputs, output, job.engine, parts.in_scene())
            notes, written = notes + exported.notes + (edited.on_not_imported() if edited else []), exported.files
        else:
            notes += row.feature.write(
                result, files.Output(outputs, output, edited, request.name, Path(request.folder))
            )
    hashes = {file.relative_to(output.parent).as_posix(): str(disk.sha256(file)) for file in written}
    return Made(result.recipe, notes, hashes, pictures)


def _result(row: opening.OpenedRow, seed: int | None) -> Result:
    if row.feature.kind is EXPORT:
        return Result(row.objects, [], 0, [], recipes.new(row.options, []) | {"options": {"seed": None}}, [])
    steps = row.feature.steps(row.objects, replace(row.options, seed=seed), previews=False)
    return row.feature.for_file(wait_for(scheduler.start(steps)))
