"""Furniture made of parts: the stages of its job, and its `Feature`."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from gesso.api.feature import Feature, Opened
from gesso.features.assemble import editing, objects, record, sources
from gesso.features.assemble.record import ShapeRecord
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes, targets
from gesso.scene.history import child_takes, object_takes
from gesso.scene.history.takes import Take
from gesso.scene.io import files
from gesso_backend.core.assemblies import stored
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.assemble.spec import KIND, AssembledShape, AssembleOptions, AssembleRequest, AssembleResult


class AssembleSteps(JobSteps):
    kind = "assemble"

    def __init__(self, options: AssembleOptions, beside: bool = False) -> None:
        """The copy of a mesh stands in its place, or else `beside` it."""
        bpy.context.view_layer.update()  # a script may just have moved the source
        source = targets.by_name(options.source)
        root = _shape_among(source)
        self._uids, self._beside = [obj.session_uid for obj in ([root] if root else source)], beside
        self._request, self._place = self._read(options)
        self._result: AssembleResult
        self._is_in_no_take = bool(root and not object_takes.STORE.entries(root))  # as is a piece of a room
        self._original: AssembledShape | None = None

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(request := self._request)
        if self._is_in_no_take:  # its own parts become one, which needs a recipe and a thumbnail
            unchanged = AssembleOptions(source=request.options.source, seed=request.palette)
            self._original = (yield from scheduler.backend.run(replace(request, options=unchanged))).shapes[0]

    def stale_reason(self) -> str | None:
        return None if self._is_as_read() else "The source was changed or deleted during the job."

    def apply(self) -> Result:
        if not self._is_as_read():  # its parts would be cut along the wrong faces
            raise GessoError(
                Code.CHANGED, "The source is no longer as the job read it.", "Undo the change, or run the job again."
            )
        shapes, options = self._result.shapes, self._request.options
        root = self._source()[0] if self._request.program else self._add_root(shapes[0])
        if self._original:
            own = Take.new(self._original.recipe, self._original.thumbnail, 0)
            object_takes.add_shown(root, own, child_takes.new_entry([]))
        made = {
            Take.new(shape.recipe, shape.thumbnail, number): self._entry(root, shape)
            for number, shape in enumerate(shapes, 1)
        }
        for take, entry in made.items():
            object_takes.STORE.add(root, take, entry)
        counts = {name: int(count) for name, count in options.counts}
        for take, shape in reversed([*zip(made, shapes, strict=True)]):  # so that the first is left showing
            object_takes.show([root], take)
            editing.slide(
                root, replace(ShapeRecord.of(root), size=shape.size, thickness=options.thickness, counts=counts)
            )
        bpy.context.view_layer.update()
        modes.push_undo_step("Assemble")
        recipe, takes = shapes[0].recipe, [take for take in object_takes.of([root]) if take in made]
        return Result(
            [root, *child_takes.members(root)], [], recipe["options"]["seed"], self._result.notes, recipe, takes
        )

    def _source(self) -> list[Object]:
        known = targets.by_uid()
        return [known[uid] for uid in self._uids if uid in known]

    def _read(self, options: AssembleOptions) -> tuple[AssembleRequest, Matrix]:
        if not (source := self._source()):
            return AssembleRequest(options), Matrix.Translation(bpy.context.scene.cursor.location)
        if root := _shape_among(source):
            state, present = ShapeRecord.of(root), record.parts_by_line(root)
            deleted = [line.name for line in state.program.lines if line.name not in present]
            if len(deleted) == len(state.program.lines):
                raise GessoError(Code.INPUT, f'"{root.name}" has no parts left.')
            request = AssembleRequest(options, None, stored.to_json(state.shown), deleted, state.locked, state.palette)
            return request, root.matrix_world.copy()
        mesh, place = sources.read(source, keeps_floor=options.complete)
        return AssembleRequest(options, mesh), place

    def _is_as_read(self) -> bool:
        if len(self._source()) < len(self._uids):
            return False
        (now, place), then = self._read(self._request.options), self._request
        if not (now.mesh and then.mesh):
            return now == then
        is_alike = (
            np.array_equal(now.mesh.triangles, then.mesh.triangles)
            and now.mesh.positions.shape == then.mesh.positions.shape
        )
        self._place = place  # since moving it does no harm
        return is_alike and np.allclose(
            now.mesh.positions, then.mesh.positions, atol=1e-4 * float(np.ptp(then.mesh.positions))
        )

    def _add_root(self, shape: AssembledShape) -> Object:
        mesh = self._request.mesh
        name = (
            object_takes.free_name(mesh.name, "_parts")
            if mesh
            else object_takes.free_name(shape.recipe["options"]["furniture"], "")
        )
        root, step = bpy.data.objects.new(name, None), 1.2 * shape.size[0] / objects.unit() if self._beside else 0
        root.matrix_world = self._place @ Matrix.Translation((step, 0, 0))
        root.empty_display_size = 0.6 * max(shape.size[:2]) / objects.unit()
        targets.link(root)
        return root

    def _entry(self, root: Object, shape: AssembledShape) -> dict[str, Any]:
        program, result = stored.from_json(shape.program), self._result
        if result.parts is not None:
            kept = sources.own_parts(
                self._source(), self._place, stored.from_json(result.parsed), result.parts, shape.kept
            )
        else:
            kept = objects.copied(
                obj for name, parts in record.parts_by_line(root).items() if name in shape.kept for obj in parts
            )
        lines = [line for line in program.lines if line.name not in shape.kept]
        earlier = child_takes.members(root)
        parts = kept + objects.generated_parts(root.name, program, lines, shape.palette, kept, earlier)
        locked = [name for name in self._request.locked if name in shape.kept]
        return child_takes.new_entry(
            parts, replace(ShapeRecord.at_rest(program, shape.palette), locked=locked).as_json()
        )


def _shape_among(source: list[Object]) -> Object | None:
    """The shape to change, if the source is one or some of its parts."""
    roots = {record.root_of(obj) for obj in source}
    if len(roots - {None}) > 1:
        raise GessoError(Code.INPUT, "The source has parts of several shapes.", "Change one at a time.")
    return next(iter(roots)) if len(roots) == 1 else None


class AssembleFeature(Feature):
    kind, label, icon, settings = KIND, "Parts", "MOD_BUILD", "gesso_assemble"
    subject = "furniture"

    def steps(self, objects: list[Object], options: AssembleOptions, previews: bool) -> AssembleSteps:
        return AssembleSteps(options)

    def check_scene(self, objects: list[Object], options: AssembleOptions) -> None:
        super().check_scene(objects, options)
        if not (source := targets.by_name(options.source)):
            if options.reroll or options.complete:
                raise GessoError(
                    Code.OPTION, "There is no source to re-roll or to complete.", "Give a shape, or your own mesh."
                )
        elif root := _shape_among(source):
            editing.require_editable(root)
        else:
            sources.meshes_of(source)

    def open_input(self, path: Path, up: str) -> Opened:
        """A .blend may hold a shape of Gesso's, with its program."""
        file = files.open_meshes(path)
        roots = targets.listed(map(record.root_of, file.objects))
        return Opened(roots or file.objects, file, file.files)

    def for_file(self, result: Result) -> Result:
        """With the parts of its other takes, which are in no scene."""
        return replace(result, objects=result.objects + object_takes.objects_of_other_takes(result.objects[0]))


FEATURE = AssembleFeature()
