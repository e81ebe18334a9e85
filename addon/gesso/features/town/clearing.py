"""Making room in a town for an area that is redone."""

from collections.abc import Iterator

import bmesh
import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.town import record
from gesso.features.town.sources import placed
from gesso.scene.geometry import meshes
from gesso_backend.core.data import Floats
from gesso_backend.core.towns.areas import TownArea
from gesso_backend.core.towns.ground_plans import CLASSES

_SLACK = 0.02  # metres


def standing_triangles(root: Object, area: TownArea) -> Floats:
    """(triangles, 3, x and y) of the buildings that reach into the area, and stay since they also reach out of it."""
    found = [np.empty((0, 3, 2))]
    for obj, matrix in _children(root):
        if obj[record.CLASS] == "building" and obj.type == "MESH" and obj.data.vertices:
            points = placed(meshes.positions(obj.data), matrix)
            if _reaches(points, area) and not _lies_in(points, area):
                found.append(points[meshes.values(obj.data.loop_triangles, "vertices", np.int32, 3)])
    return np.concatenate(found).astype(np.float32)


def clear(root: Object, area: TownArea) -> None:
    """Removes the trees and the buildings that lie within the area, and cuts it out of the ground."""
    doomed = set[Object]()
    for obj, matrix in _children(root):
        if obj[record.CLASS] == "tree":
            if _lies_in(placed(np.zeros((1, 3)), matrix), area):
                doomed.add(obj)
        elif obj[record.CLASS] in CLASSES and obj.type == "MESH" and obj.data.vertices:
            points = placed(meshes.positions(obj.data), matrix)
            if _lies_in(points, area):
                doomed.add(obj)
            elif obj[record.CLASS] != "building" and _reaches(points, area):
                _cut_out(obj, matrix, area)
    doomed |= {obj for obj in record.pieces(root) if any(parent in doomed for parent in _parents(obj))}
    for obj in bpy.data.objects:
        if obj.parent in doomed and obj not in doomed:  # the artist's own, which stays where it is
            obj.parent, obj.matrix_world = None, obj.matrix_world.copy()
    data = {obj.data for obj in doomed if obj[record.CLASS] != "tree" and obj.data}
    bpy.data.batch_remove(doomed)
    bpy.data.batch_remove([mesh for mesh in data if not mesh.users])


def _children(root: Object) -> list[tuple[Object, Matrix]]:
    """Each with the matrix from its own space to the town's."""
    to_town = record.world_to_town(root.matrix_world)
    return [(obj, to_town @ obj.matrix_world) for obj in root.children if record.CLASS in obj]


def _parents(obj: Object) -> Iterator[Object]:
    while obj := obj.parent:
        yield obj


def _lies_in(points: NDArray[np.float64], area: TownArea) -> bool:
    return bool(
        (points > np.subtract(area.bounds[:2], _SLACK)).all() and (points < np.add(area.bounds[2:], _SLACK)).all()
    )


def _reaches(points: NDArray[np.float64], area: TownArea) -> bool:
    """Whether their box overlaps the area."""
    return bool(
        (points.max(0) > np.add(area.bounds[:2], _SLACK)).all()
        and (points.min(0) < np.subtract(area.bounds[2:], _SLACK)).all()
    )


def _cut_out(obj: Object, matrix: Matrix, area: TownArea) -> None:
    """Only the faces that reach into the area are cut, and they keep their UVs and materials."""
    if obj.data.users > 1:  # a linked duplicate of the town stays whole
        obj.data = obj.data.copy()
    ground, inverse = bmesh.new(), matrix.inverted_safe()
    ground.from_mesh(obj.data)

    def reaching(faces: list[bmesh.types.BMFace]) -> list[bmesh.types.BMFace]:
        return [face for face in faces if _reaches(placed(np.array([each.co for each in face.verts]), matrix), area)]

    faces = reaching(ground.faces)
    for side, edge in enumerate(area.bounds):
        normal = np.eye(3)[side % 2]
        plane = {
            "plane_co": inverse @ Matrix.Translation(normal * edge).translation,
            "plane_no": normal @ np.array(matrix)[:3, :3],
        }
        parts = dict.fromkeys(part for face in faces for part in (face, *face.edges, *face.verts))
        cut = bmesh.ops.bisect_plane(ground, geom=list(parts), dist=1e-4, **plane)["geom"]
        faces = reaching([part for part in cut if isinstance(part, bmesh.types.BMFace)])
    bmesh.ops.delete(ground, geom=faces, context="FACES")
    ground.to_mesh(obj.data)
    ground.free()
