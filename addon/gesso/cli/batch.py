"""`gesso batch`."""

import sys
from pathlib import Path
from typing import Any

from gesso.batching import rows, spreadsheets
from gesso.batching.batch import Batch, BatchContext
from gesso.cli.command import load_blender
from gesso.client.backend import Backend
from gesso.client.process import Launch
from gesso.jobs.terminal import ProgressBar

_FOR_ALL = {
    "model": "for the rows whose kind of job it can do",
    "recipe": "a recipe file",
    "style": "such as toon or hand-painted",
    "reference": "a picture whose look to take",
    "loras": "such as ink:0.8, with | between several",
    "seed": "a number",
    "size": "of the textures",
    "views": "that paint",
    "steps": "of sampling",
    "format": "of the files, such as glb or spz",
    "preset": "also write the maps as files: gltf, unreal, unity or godot",
    "engine": "export the meshes for one of those, with their rigs, LODs, colliders and textures",
}


def define(commands: Any) -> None:
    described = (
        "Make one file for each row of a spreadsheet. Run it again to resume: only what failed or changed is made."
    )
    batch = commands.add_parser("batch", help="run a spreadsheet of jobs", description=described)
    batch.set_defaults(run=_batch)
    columns = ".csv or .xlsx, with input, prompt and any option as columns"
    batch.add_argument("spreadsheet", metavar="SPREADSHEET", type=Path, help=columns)
    batch.add_argument("-o", "--output", metavar="FOLDER", type=Path, required=True)
    batch.add_argument("--check", action="store_true", help="only list the problems, and write nothing")
    batch.add_argument("--redo", metavar="NAME", nargs="+", action="extend", default=[], help="re-roll these rows")
    batch.add_argument("--overwrite", action="store_true", help="replace files in the way, and do not set them aside")
    batch.add_argument("--ray", metavar="ADDRESS", help='of a Ray cluster, or "local" for the GPUs of this machine')
    batch.add_argument("--workers", metavar="N", type=int, help="on Ray (default: one for each GPU)")
    for_all = batch.add_argument_group("for the rows that do not say")
    for name, meaning in _FOR_ALL.items():
        for_all.add_argument(f"--{name}", help=meaning)


def _batch(
    spreadsheet: Path,
    output: Path,
    check: bool,
    redo: list[str],
    overwrite: bool,
    ray: str | None,
    workers: int | None,
    **options: str | None,
) -> int:
    given = {name: value for name, value in options.items() if value}
    found = rows.from_entries(spreadsheets.read(spreadsheet), spreadsheets.RowInput("", given, Path.cwd()))
    load_blender()
    with Backend(Launch.on_ray(ray, workers)) as backend, ProgressBar() as bar:
        report = Batch(found, output, BatchContext(backend, tell=bar.tell), check, redo, overwrite).result(bar.show)
    for note in report.notes:
        print(note, file=sys.stderr)
    print(report.text)
    return report.exit_status
