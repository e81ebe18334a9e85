"""The artist's own meshes: reading them for the parser, and copying their parts with all that those carry."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import compress

import bmesh
import bpy
import numpy as np
from bmesh.types import BMesh
from bpy.types import Mesh, Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.assemble import objects, stretching
from gesso.scene import targets
from gesso.scene.geometry import evaluation, meshes
from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import ShapeProgram
from gesso_backend.core.data import Ints
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.assemble.spec import MAX_TRIANGLES, LooseParts

Placed = list[tuple[Object, Matrix]]


def meshes_of(source: Sequence[Object]) -> Placed:
    """With those under an empty, as an imported file has them."""
    family = [*source, *(child for obj in source if obj.type == "EMPTY" for child in obj.children_recursive)]
    if not (found := [(obj, place) for obj, place in targets.occurrences(family) if obj.type == "MESH"]):
        raise GessoError(Code.INPUT, "The source has no mesh.", " ".join(targets.on_non_meshes(family)))
    return found


def read(source: Sequence[Object], keeps_floor: bool) -> tuple[LooseParts, Matrix]:
    """Also the place of its origin, which is turned about Z as the source is.

    With `keeps_floor`, a mesh that hovers over its object's origin is taken to lack what it stands on.
    """
    placed, leader = meshes_of(source), min(source, key=lambda obj: obj.parent in source)
    surfaces, name = evaluation.read_all(placed), leader.name
    counts = [len(surface.vertices) for surface in surfaces]
    if not 0 < sum(counts) <= MAX_TRIANGLES:
        cause = f'"{name}" has {sum(counts):,} triangles, and there must be from 1 to {MAX_TRIANGLES:,}.'
        raise GessoError(Code.INPUT, cause, "Turn its subdivision down." if sum(counts) else "")
    right = leader.matrix_world.col[0] * (-1 if leader.matrix_world.is_negative else 1)
    is_whole = all(obj == leader or leader in _ancestors(obj) for obj in source)
    turn = Matrix.Rotation(
        np.arctan2(right.y, right.x) if is_whole and abs(right.z) < 1e-4 * right.length else 0, 4, "Z"
    )
    triangles = evaluation.joined_vertices(surfaces)
    points = np.concatenate([surface.positions for surface in surfaces]) @ np.array(turn.to_3x3())
    used = points[np.unique(triangles)]
    if np.sort(np.ptp(used, axis=0))[0] <= 1e-6 * np.ptp(used, axis=0).max():
        raise GessoError(Code.INPUT, f'"{name}" is flat, so it has no parts to move.')
    origin = meshes.base_of(used)
    origin[2] = min(origin[2], leader.matrix_world.translation.z) if keeps_floor else origin[2]
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    mesh = LooseParts(name, ((points - origin) * objects.unit()).astype(np.float32), triangles.astype(np.int32), owners)
    return mesh, turn @ Matrix.Translation(origin)


def own_parts(
    source: Sequence[Object], place: Matrix, program: ShapeProgram, labels: Ints, kept: Sequence[str]
) -> list[Object]:
    """Copies of the parts of the `kept` lines, in no scene yet. `labels` has each triangle's part in the program."""
    loose: dict[int, Mesh] = {}
    for obj, matrix in meshes_of(source):
        whole = evaluated_copy(obj, place.inverted() @ matrix)
        own, labels = np.split(labels, [len(whole.loop_triangles)])
        of_faces = np.zeros(len(whole.polygons), int)
        of_faces[meshes.values(whole.loop_triangle_polygons, "value", np.int32)] = own
        loose |= _split(whole, of_faces)
    parts, spare, pieces = [], list(loose.values()), iter(loose[number] for number in range(len(loose)))
    for line in program.lines:
        distinct: list[tuple[Mesh, Reals, Reals]] = []  # each with its signs and its signature
        for index, mesh in zip(range(len(line.places)), pieces, strict=False):
            if line.name not in kept:
                continue
            mesh.transform(Matrix.Translation(-line.centres[index] / objects.unit()))
            signs, signature = line.signs[index], cache(partial(_signature, _corners(mesh)))
            twins = (
                (other, flip)
                for other, its, others in distinct
                for flip in (np.ones(3), its * signs)
                if _is_twin(mesh, signature(*flip), other, others)
            )
            shared, flip = next(twins, (mesh, np.ones(3)))
            if shared == mesh:
                distinct.append((mesh, signs, signature(1, 1, 1)))
                mesh.name = line.name
                stretching.mark_own(mesh, np.divide(line.size, objects.unit()))
            parts.append(objects.new_part(line, index, shared, flip))
    bpy.data.batch_remove([mesh for mesh in spare if not mesh.users])
    return parts


def evaluated_copy(obj: Object, matrix: Matrix) -> Mesh:
    """With its modifiers applied, and with the materials that the object shows."""
    with evaluation.visible_copies(
        [obj] if not obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).is_evaluated else []
    ) as copies:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        evaluated = copies.get(obj, obj).evaluated_get(depsgraph)
        mesh = bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=depsgraph)
        for index, slot in enumerate(evaluated.material_slots[: len(mesh.materials)]):
            mesh.materials[index] = slot.material and slot.material.original
    mesh.transform(matrix)
    if matrix.is_negative:
        mesh.flip_normals()
    return mesh


def _ancestors(obj: Object) -> Iterator[Object]:
    while obj := obj.parent:
        yield obj


def _split(whole: Mesh, labels: NDArray[np.intp]) -> dict[int, Mesh]:
    """By each face's label. It uses up the `whole`."""
    edited, found = bmesh.new(), {}
    edited.from_mesh(whole)
    bmesh.ops.delete(edited, geom=[edge for edge in edited.edges if edge.is_wire], context="EDGES")
    bmesh.ops.delete(edited, geom=[vertex for vertex in edited.verts if not vertex.link_edges])
    bmesh.new().to_mesh(whole)  # which leaves its materials and names, for each part to copy
    for label, part in _halved(edited, labels):
        found[label] = mesh = whole.copy()
        part.to_mesh(mesh)
        part.free()
        _drop_unused_slots(mesh)
    bpy.data.meshes.remove(whole)
    return found


def _halved(whole: BMesh, labels: NDArray[np.intp]) -> Iterator[tuple[int, BMesh]]:
    """Again and again, so that many parts cost little more than few."""
    if len(distinct := np.unique(labels)) <= 1:
        yield from ((int(label), whole) for label in distinct)
        return
    is_low = labels < distinct[len(distinct) // 2]
    for half, stays in ((whole.copy(), is_low), (whole, ~is_low)):
        bmesh.ops.delete(half, geom=list(compress(half.faces, (~stays).tolist())), context="FACES")
        yield from _halved(half, labels[stays])


def _drop_unused_slots(mesh: Mesh) -> None:
    if own := list(mesh.materials):
        used, slots = np.unique(meshes.face_slots(mesh, len(own)), return_inverse=True)
        mesh.materials.clear()
        for index in used:
            mesh.materials.append(own[index])
        mesh.polygons.foreach_set("material_index", slots.astype(np.int32))


def _corners(mesh: Mesh) -> Reals:
    """A row for each face corner: its place, its normal, its material slot, and its UVs and colours."""
    slots = meshes.face_slots(mesh, len(mesh.materials)).repeat(meshes.face_sizes(mesh))
    colours = (meshes.corner_rgba(mesh, each.name) for each in mesh.color_attributes)
    normals = meshes.values(mesh.corner_normals, "vector", np.float32, 3) * 0.01  # which need to agree less well
    places = meshes.positions(mesh)[meshes.corner_vertices(mesh)]
    return np.column_stack(
        [places / np.abs(places).max(), normals, slots, *meshes.uv_maps(mesh).values(), *colours]
    ).astype(float)


def _signature(corners: Reals, *flip: float) -> Reals:
    """(3, corners): mixtures of their columns after the flip, sorted so that their order does not matter."""
    mix = np.random.default_rng(0).uniform(0.5, 1, (3, corners.shape[1]))
    mix[:, :6] *= [*flip, *flip]
    return np.sort(mix @ corners.T)


def _is_twin(mesh: Mesh, signature: Reals, other: Mesh, others: Reals) -> bool:
    """Whether the two would look the same, with the same paint. Most that differ do so in a sparse sample."""
    return (
        signature.shape == others.shape
        and mesh.materials[:] == other.materials[:]
        and mesh.uv_layers.keys() == other.uv_layers.keys()
        and all(np.abs(signature[:, ::step] - others[:, ::step]).max() < 2e-4 for step in (64, 1))
    )
