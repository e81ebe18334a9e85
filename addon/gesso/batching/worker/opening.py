"""Replacing the worker's scene with a row's input."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from gesso import api
from gesso.batching.messages import SceneSnapshot, WorkerRequest
from gesso.features.mesh import api as mesh_api
from gesso.features.texture import api as texture_api
from gesso.features.texture.job import TextureSteps
from gesso.jobs.job import JobSteps
from gesso.scene.io import files
from gesso.scene.phrases import listing
from gesso_backend.core import gltf
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import files as splat_files
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.features.splats.spec import SplatOptions
from gesso_backend.features.texture.spec import TextureOptions


@dataclass(frozen=True)
class Opened:
    objects: list[Object]
    options: TextureOptions | MeshOptions | SplatOptions
    notes: list[str]
    file: files.InputFile | None

    @property
    def painted(self) -> files.InputFile | None:
        return self.file if isinstance(self.options, TextureOptions) else None

    def work(self) -> JobSteps:
        """Making it reads the scene, and so finds what is wrong there."""
        if isinstance(self.options, TextureOptions):
            return TextureSteps(self.objects, self.options, previews=False)
        return mesh_api.work_for(self.options)


def open_task(worker_request: WorkerRequest) -> Opened:
    job, given, notes = worker_request.job, dict(worker_request.job.options), list[str]()
    blockout = str(given.get("like", ""))
    file = None
    files.clear()
    if job.file and job.kind == "mesh":
        objects, notes = (imported := api.import_splats(job.file)).objects, imported.notes
    elif job.file:
        file = _open_meshes(Path(job.file))
        objects = file.objects + (file.unpaintable if job.kind == "texture" else [])
    elif Path(blockout).is_absolute():
        file = files.open_input(Path(blockout))
        objects, given["like"] = [], files.joined(file).name
    else:
        objects = []
    if worker_request.snapshot:
        objects += _append(worker_request.snapshot, job.objects, job.inherited | given)

    options: TextureOptions | MeshOptions | SplatOptions
    if job.kind == "texture":
        options = texture_api.options_for(objects, job.inherited, given)
    else:
        kind = MeshOptions if job.kind == "mesh" else SplatOptions
        options = mesh_api.options_for(kind, job.inherited, given | {"source": objects or None})
    return Opened(objects, options, notes, file)


def _open_meshes(path: Path) -> files.InputFile:
    """A glTF file may hold them beside its splats."""
    if not splat_files.holds_splats(path):
        return files.open_input(path)
    if path.suffix.lower() in gltf.SUFFIXES:
        with suppress(GessoError):
            return files.open_input(path)
    cause = f"{path.name} holds splats or points, which cannot be painted or fitted to."
    raise GessoError(Code.INPUT, cause, "To make a mesh of them, give the row the kind mesh.")


def _append(snapshot: SceneSnapshot, names: list[str], options: dict[str, Any]) -> list[Object]:
    """The named objects, with the first on the origin, and whatever the options name."""
    texts = {text for name in ("like", "mask", "image", "blend_image") for text in texts_of(options.get(name))}
    others = sorted(texts.intersection(snapshot.objects).difference(names))
    images, before = sorted(texts.intersection(snapshot.images)), set(bpy.data.images)
    if not (names or others or images):
        return []
    with bpy.data.libraries.load(snapshot.file) as (_, wanted):
        wanted.objects, wanted.images = names + others, images
    if unsaved := [image.name for image in set(bpy.data.images) - before if image.name in snapshot.unsaved]:
        raise GessoError(Code.INPUT, f"{listing(unsaved)} has unsaved changes.", "Save or pack the image first.")
    objects, scene = wanted.objects[: len(names)], bpy.context.scene
    arrived = [obj for obj in bpy.data.objects if not obj.users_collection] if wanted.objects else []
    for obj in arrived:
        scene.collection.objects.link(obj)
        obj.hide_viewport = obj.hide_render = obj.use_fake_user = False
    if arrived:
        scene.frame_set(snapshot.frame)
    if objects:
        shift = objects[0].matrix_world.translation.copy()
        rigs = {obj.find_armature() for obj in objects}
        for obj in arrived:
            if obj.parent and obj in {*objects, *rigs} and obj.parent not in {*objects, *rigs}:
                obj.parent, obj.matrix_world = None, obj.matrix_world.copy()
        for obj in (obj for obj in arrived if not obj.parent):
            obj.location -= shift
        for obj in set(arrived) - rigs - set(wanted.objects):  # such as a modifier's cutter, which still works
            scene.collection.objects.unlink(obj)
    bpy.context.view_layer.update()
    return objects


def texts_of(value: object) -> list[str]:
    return [value] if isinstance(value, str) else list(value) if isinstance(value, list | tuple) else []
