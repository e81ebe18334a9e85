"""`gesso.batch`: from Blender's data and Python's values to a batch's rows."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import bpy
from bpy.types import ID, Collection, Image, Object

from gesso.api.calls import File, cameras_in, local_path, named
from gesso.api.recipes import recipe_of
from gesso.batching import cells, rows, spreadsheets
from gesso.batching.batch import Batch, BatchContext, Report
from gesso.batching.export_kind import EXPORT
from gesso.batching.messages import SceneSnapshot
from gesso.batching.spreadsheets import RowInput, Selection
from gesso.client.backend import Backend
from gesso.client.process import Launch
from gesso.jobs import scheduler
from gesso.scene import cameras, modes, targets
from gesso.scene.io.engines import parts
from gesso_backend.core import job_kinds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import PICTURES, Refers, texts_of

__all__ = ["Batch", "Report", "batch"]

Jobs: TypeAlias = File | Iterable[Mapping[str, Any] | RowInput]


def batch(
    jobs: Jobs,
    output: File,
    *,
    wait: bool = True,
    check: bool = False,
    redo: str | Iterable[str] = (),
    overwrite: bool = False,
    ray: str | None = None,
    workers: int | None = None,
    **options: Any,
) -> Report | Batch:
    """Make one file in the folder `output` for each job, skipping those that are up to date. The scene is not changed.

    `jobs` is a .csv or .xlsx spreadsheet, or dictionaries with its columns as keys. `options` hold for every job that
    lacks them. Returns a Report, or at once a Batch if `wait` is False. A failed row raises nothing. See
    docs/batches.md.
    """
    launch = Launch.on_ray(ray, workers)
    if launch.ray not in ("", "local") and bpy.app.binary_path:
        scheduler.require_online_access()
    references = _SceneReferences()
    entries = references.entries(jobs)
    found = rows.from_entries(entries, references.resolved(RowInput("", references.plain(options), Path.cwd())))
    temporary = tempfile.TemporaryDirectory(prefix="gesso-")
    backend = Backend(launch) if launch.ray else scheduler.backend
    tell = print if scheduler.in_console() else partial(print, file=sys.stderr)
    context = BatchContext(backend, bpy.app.binary_path, references.snapshot(Path(temporary.name)), tell)
    redo = [redo] if isinstance(redo, str) else list(redo)
    started = Batch(found, local_path(output), context, check, redo, overwrite)
    started.cleanup.enter_context(temporary)
    given = jobs if isinstance(jobs, str | os.PathLike) else references.given
    started.again = partial(batch, given, output, wait=False, overwrite=overwrite, ray=ray, workers=workers, **options)
    scheduler.start_task(scheduler.BATCH, started, wait)
    return started.result() if wait else started


class _SceneReferences:
    """What the jobs name in the open file."""

    def __init__(self) -> None:
        self.given: list[RowInput] = []  # a list's jobs by name, which outlives an undo
        self._inputs: set[Object] = set()
        self._others: set[ID] = set()

    def entries(self, jobs: Jobs) -> list[RowInput]:
        if isinstance(jobs, str | os.PathLike):
            return [*map(self.resolved, spreadsheets.read(local_path(jobs)))]
        listed = list(jobs) if isinstance(jobs, Iterable) and not isinstance(jobs, Mapping) else [jobs]
        if not listed or not all(isinstance(job, Mapping | RowInput) for job in listed):
            remedy = 'Pass a spreadsheet, or a list such as [{"input": obj, "prompt": "mossy stone"}].'
            raise GessoError(Code.INPUT, "Each job must be a dictionary." if listed else "There are no jobs.", remedy)
        self.given = [
            job if isinstance(job, RowInput) else self._entry(number, job) for number, job in enumerate(listed, 1)
        ]
        return [*map(self.resolved, self.given)]

    def plain(self, values: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in values.items() if value is not None}
        columns = {"input" if _refers(name) == Refers.INPUT else name: value for name, value in given.items()}
        return {name: self._plain(name, value) for name, value in columns.items()}

    def snapshot(self, folder: Path) -> SceneSnapshot | None:
        if not (self._inputs or self._others):
            return None
        file = str(folder / "scene.blend")
        with modes.object_mode():
            bpy.data.libraries.write(file, self._inputs | self._others, path_remap="ABSOLUTE", fake_user=True)
        objects, images = ([each.name for each in self._others if isinstance(each, kind)] for kind in (Object, Image))
        unsaved = [image.name for image in bpy.data.images if image.is_dirty]
        scene = bpy.context.scene
        return SceneSnapshot(
            file, scene.frame_current, scene.unit_settings.scale_length, objects, images, unsaved, _described_cameras()
        )

    def _entry(self, number: int, job: Mapping[str, Any]) -> RowInput:
        try:
            return RowInput(f"Job {number}", self.plain(job), Path.cwd())
        except GessoError as error:
            return RowInput(f"Job {number}", {"name": str(job.get("name", ""))}, Path.cwd(), [str(error)])

    def _plain(self, name: str, value: Any) -> Any:
        if name == "input" and not isinstance(value, str | os.PathLike):
            objects = targets.listed(value)
            label = value.name if isinstance(value, Collection) else objects[0].name if objects else ""
            return Selection(label, [obj.name_full for obj in objects])
        if name == "recipe" and not isinstance(value, str | os.PathLike):
            return recipe_of(value)
        option, refers = job_kinds.all_options().get(name), _refers(name)
        if isinstance(value, Mapping):
            return {named(part): text for part, text in value.items()}
        if refers == Refers.CAMERA and isinstance(value, Object):  # since a row's own file may have one of that name
            return str(cameras.of_object(value))
        if refers == Refers.CAMERA and isinstance(value, Collection):
            value = cameras_in(value)
        if refers and isinstance(value, list | tuple):
            return [self._plain(name, each) for each in value]
        if isinstance(value, Image) and option and option.or_picture:
            cause = f"In a batch, one of Blender's images goes in {option.or_picture}, not in {name}."
            raise GessoError(Code.OPTION, cause)
        value = named(value, refers)
        is_path = name in ("input", "recipe") or refers in (*PICTURES, Refers.OBJECT)
        return bpy.path.abspath(value) if is_path and isinstance(value, str) and value.startswith("//") else value

    def resolved(self, entry: RowInput) -> RowInput:
        """An input that is no file may be the name of a collection or an object."""
        values, problems = dict(entry.values), list(entry.problems)
        given = values.get("input")
        data = isinstance(given, str) and (bpy.data.collections.get(given) or bpy.data.objects.get(given))
        if data and not os.path.isfile(cells.path_of(str(given), entry.folder)):  # noqa: PTH113 - it never raises
            values["input"] = given = self._plain("input", data)
        if isinstance(given, Selection):
            objects = [bpy.data.objects.get((name, None)) for name in given.objects]
            if missing := [name for name, obj in zip(given.objects, objects, strict=True) if not obj]:
                problems.append(f'"{missing[0]}" has been deleted, or is linked from a library.')
            if not objects:
                problems.append("The input has no objects.")
            elif not missing and str(values.get("kind")).casefold() == EXPORT.name:
                with suppress(GessoError):  # which its worker will meet too
                    objects = [*dict.fromkeys(objects + [obj for obj in parts.gather(objects)[0] if not obj.library])]
                    values["input"] = replace(given, objects=[obj.name for obj in objects])
            self._inputs.update(filter(None, objects))
        stores = {Refers.OBJECT: bpy.data.objects} | dict.fromkeys(PICTURES, bpy.data.images)
        for name, given in values.items():
            if (refers := _refers(name)) == Refers.CAMERA:  # so that a worker can say what is wrong with one
                named_objects = (bpy.data.objects.get(text) for text in texts_of(given))
                self._others.update(obj for obj in named_objects if obj and not _is_usable_camera(obj))
            if refers in stores:
                self._others.update(stores[refers][text] for text in texts_of(given) if text in stores[refers])
        return replace(entry, values=values, problems=problems, in_scene={each.name for each in self._others})


def _is_usable_camera(obj: Object) -> bool:
    return obj.type == "CAMERA" and obj.data.type in ("PERSP", "ORTHO")


def _described_cameras() -> dict[str, str]:
    """Those that a job can use. A worker's scene lacks this one's render settings, which give them their aspect."""
    usable = [obj for obj in bpy.data.objects if _is_usable_camera(obj)]
    found, active = {obj.name: str(cameras.of_object(obj)) for obj in usable}, bpy.context.scene.camera
    return found | ({"": found[active.name]} if active in usable else {})


def _refers(name: str) -> Refers | None:
    return option.refers if (option := job_kinds.all_options().get(name)) else None
