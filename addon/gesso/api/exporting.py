"""`gesso.export`."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import bpy

from gesso import headless
from gesso.api.calls import File, local_path
from gesso.client.task import Task
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso.scene.io import files
from gesso.scene.io.engines import parts, snapshot, writing
from gesso.scene.io.map_files import Exported
from gesso.scene.io.outputs import Outputs
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import Progress
from gesso_backend.core.presets import preset_for

EXPORT = "the export"  # as a task's subject


def export(
    objects: targets.Objects,
    path: File,
    preset: str | None = None,
    overwrite: bool = False,
    *,
    keep_position: bool = False,
    wait: bool = True,
) -> Exported | Task[Exported]:
    """Write the objects, with their rig, levels of detail, colliders and textures, for gltf, unreal, unity or godot.

    Without a preset, a .glb or .gltf is for gltf, and an .fbx for unreal. The file replaces only an earlier export,
    unless `overwrite` is set. A single asset is moved to the origin, unless `keep_position` is. The scene does not
    change. Returns the `files` and the `notes`, or at once a task if `wait` is False. See docs/exporting.md.
    """
    path = local_path(path).absolute()
    steps = _steps(objects, path, preset_for(path.name, preset), overwrite, keep_position)
    scheduler.require_idle(EXPORT)
    task = Task(steps)
    task.status = next(steps) or task.status  # which reads the scene now, and raises what is wrong with it
    scheduler.start_task(EXPORT, task, wait)
    return task.result() if wait else task


def _steps(
    objects: targets.Objects, path: Path, preset: str, overwrite: bool, keep_position: bool
) -> Generator[Progress | None, None, Exported]:
    gathered, notes = parts.gather(objects)
    with Outputs(files.referred_to(), overwrite) as outputs:
        target = writing.target_for(outputs, path)
        with closing(headless.Blender(bpy.app.binary_path)) as blender:
            arguments = snapshot.ExportSnapshot.of(gathered, blender.folder), target, preset, keep_position
            yield Progress(f"Exporting {path.name}", 0.2)
            answer = yield from blender.call(f"{snapshot.__name__}:write", arguments)
        if isinstance(answer, GessoError):
            raise answer
        return Exported(writing.collect(outputs, target, path), notes + answer)
