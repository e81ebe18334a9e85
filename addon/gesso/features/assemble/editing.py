"""Changing a shape in the scene, without the backend: its sliders, its locks and its parts' meshes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Matrix, Vector

from gesso.features.assemble import objects, record, sources, stretching
from gesso.features.assemble.record import ShapeRecord
from gesso.scene.geometry import meshes
from gesso.scene.history import child_takes
from gesso_backend.core.assemblies import stored
from gesso_backend.core.assemblies.programs import PartLine
from gesso_backend.core.errors import Code, GessoError


def require_editable(root: Object) -> None:
    if root.library or root.override_library:
        raise GessoError(
            Code.INPUT, f'"{root.name}" is linked from a library.', "Make it local, or edit it in its own file."
        )


def slide(root: Object, after: ShapeRecord) -> None:
    """Puts the parts where the record's sliders have them."""
    require_editable(root)
    before, program, unit = ShapeRecord.of(root), after.shown, objects.unit()
    by_line, was_recounted = record.parts_by_line(root), before.counts != after.counts
    for line in (line for line in program.lines if line.name in by_line):
        parts = by_line[line.name]
        if was_recounted and before.shown.line(line.name).copies != line.copies:
            parts = _recounted(root, parts, line)
        centres = dict(zip(line.places, (line.centres / unit).tolist(), strict=True))
        for obj in parts:
            if centre := centres.get(tuple(obj[record.PLACE])):
                obj.location += Vector(centre) - Vector(obj[objects.CENTRE])
                obj[objects.CENTRE] = centre
        size = np.divide(line.size, unit)
        for mesh, users in Counter(obj.data for obj in parts).items():
            if not stretching.fits(mesh, size):
                stretching.stretch(_own(mesh, parts) if mesh.users > users or mesh.library else mesh, size)
    root[child_takes.STATE] = after.as_json()


def lock(root: Object, names: Iterable[str], locked: bool) -> None:
    require_editable(root)
    before = ShapeRecord.of(root)
    after = {*before.locked, *names} if locked else set(before.locked).difference(names)
    root[child_takes.STATE] = replace(before, locked=sorted(after)).as_json()


def swap(root: Object, name: str, own: Object) -> None:
    """The artist's mesh fills each of the line's boxes, turned as it is in the scene. The line is then locked."""
    require_editable(root)
    before, turn = (
        ShapeRecord.of(root),
        root.matrix_world.to_quaternion().inverted().to_matrix() @ own.matrix_world.to_3x3(),
    )
    line, mesh = before.shown.line(name), sources.evaluated_copy(own, turn.to_4x4())
    if not mesh.polygons:
        bpy.data.meshes.remove(mesh)
        raise GessoError(Code.INPUT, f'"{own.name}" has no faces.')
    points, size = meshes.positions(mesh), np.divide(line.size, objects.unit())
    scale = size / np.maximum(np.ptp(points, axis=0), 1e-9)
    mesh.transform(Matrix.Diagonal((*scale, 1)) @ Matrix.Translation(-(points.min(0) + points.max(0)) / 2))
    stretching.mark_own(mesh, size)
    parts, signs = record.parts_by_line(root)[name], dict(zip(line.places, line.signs, strict=True))
    replaced = {obj.data for obj in parts}
    if not any(mesh.materials) and parts[0].active_material:
        mesh.materials.clear()
        mesh.materials.append(parts[0].active_material)
    for obj in parts:
        for slot in obj.material_slots:
            slot.link = "DATA"
        obj.data, obj.scale = mesh, signs.get(tuple(obj[record.PLACE]), (1, 1, 1))
    _remove_unused(replaced)
    program = before.program.with_lines(
        replace(each, form=None) if each.name == name else each for each in before.program.lines
    )
    root[child_takes.STATE] = replace(before, program_json=stored.to_json(program)).as_json()
    lock(root, [name], True)


def _own(mesh: Mesh, parts: list[Object]) -> Mesh:
    """A copy for these parts, since a linked duplicate of the shape must stay as it is."""
    copy = mesh.copy()
    for obj in (obj for obj in parts if obj.data == mesh):
        obj.data = copy
    return copy


def _recounted(root: Object, parts: list[Object], line: PartLine) -> list[Object]:
    """A new part is a linked duplicate of the nearest that is on its side of every mirror."""
    places = {obj: tuple(obj[record.PLACE]) for obj in parts}
    weights, kept = np.where(line.mirrored, 1000, 1), [obj for obj in parts if places[obj] in line.places]
    for place in sorted(set(line.places) - set(places.values())):
        kept.append(copy := min(parts, key=lambda obj: np.abs(np.subtract(places[obj], place)) @ weights).copy())
        copy[record.PLACE], copy[child_takes.MEMBER] = place, line.part_names()[line.places.index(place)]
        child_takes.adopt(root, copy)
    doomed = set(parts).difference(kept)
    data = {obj.data for obj in doomed}
    bpy.data.batch_remove(doomed)
    _remove_unused(data)
    return kept


def _remove_unused(data: Iterable[Mesh]) -> None:
    bpy.data.batch_remove([mesh for mesh in data if not mesh.users])
