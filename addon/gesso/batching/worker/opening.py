"""Replacing the worker's scene with a row's input."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Vector

from gesso.api.feature import Feature, Opened, features
from gesso.batching.export_kind import EXPORT
from gesso.batching.messages import SceneSnapshot, WorkerRequest
from gesso.scene import cameras
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.options import Refers, texts_of


@dataclass(frozen=True)
class OpenedRow:
    feature: Feature
    opened: Opened
    objects: list[Object]
    options: Any


def open_row(request: WorkerRequest) -> OpenedRow:
    job, given, feature = request.job, dict(request.job.options), _feature(request.job.kind)
    opened = feature.open_files(Path(job.file) if job.file else None, given)
    named = feature.kind.options.referring(Refers.OBJECT, Refers.CAMERA, Refers.PICTURE, Refers.PICTURE_OR_DATA)
    texts = {text for name in named for text in texts_of((job.inherited | given).get(name))}
    appended, shift = _append(request.snapshot, job.objects, texts) if request.snapshot else ([], Vector())
    if request.snapshot and appended:
        kind, described = feature.kind.options, partial(_described, request.snapshot, shift)
        for name in kind.referring(Refers.CAMERA):
            value = (job.inherited | given).get(name, kind.definitions()[name].default)
            given[name] = described(value) if isinstance(value, str) else [*map(described, value)]
    objects, given = feature.with_input(opened.objects + appended, given)
    return OpenedRow(feature, opened, objects, feature.options(objects, job.inherited, given))


class _ExportFeature(Feature):
    """It only opens its input."""

    kind, label = EXPORT, "Export"


def _feature(kind: str) -> Feature:
    return _ExportFeature() if kind == EXPORT.name else features()[kind]


def _described(snapshot: SceneSnapshot, shift: Vector, camera: str) -> str:
    """A camera of the open file, moved along with the row's objects."""
    camera = snapshot.cameras.get(camera, camera)
    return str(cameras.describe(camera).moved(-shift)) if camera else ""


def _append(snapshot: SceneSnapshot, names: list[str], texts: set[str]) -> tuple[list[Object], Vector]:
    """The named objects, with the first on the origin, and where that was. What the texts name comes along."""
    others = sorted(texts.intersection(snapshot.objects).difference(names))
    images, before = sorted(texts.intersection(snapshot.images)), set(bpy.data.images)
    if not (names or others or images):
        return [], Vector()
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
    shift = objects[0].matrix_world.translation.copy() if objects else Vector()
    if objects:
        scene.unit_settings.scale_length = snapshot.scale_length
        rigs = {obj.find_armature() for obj in objects}
        for obj in arrived:
            if obj.parent and obj in {*objects, *rigs} and obj.parent not in {*objects, *rigs}:
                obj.parent, obj.matrix_world = None, obj.matrix_world.copy()
        for obj in (obj for obj in arrived if not obj.parent):
            obj.location -= shift
        for obj in set(arrived) - rigs - set(wanted.objects):  # such as a modifier's cutter, which still works
            scene.collection.objects.unlink(obj)
    bpy.context.view_layer.update()
    return objects, shift
