"""Floors, walls and furniture as an artist would make them, and what Gesso placed among them."""

import itertools

import bpy
import numpy as np
import shapely

from gesso.scene import targets
from gesso.scene.geometry import meshes

L_SHAPE = [(0, 0), (6, 0), (6, 3), (3.5, 3), (3.5, 5.5), (0, 5.5)]
_FACES = [(0, 1, 5, 4), (1, 3, 7, 5), (3, 2, 6, 7), (2, 0, 4, 6), (4, 5, 7, 6), (2, 3, 1, 0)]


def rectangle(width, depth):
    return [(0, 0), (width, 0), (width, depth), (0, depth)]


def add_mesh(name, points, faces):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces)
    targets.link(obj := bpy.data.objects.new(name, mesh))
    return obj


def add_floor(outline, name="Floor"):
    return add_mesh(name, [(x, y, 0) for x, y in outline], [range(len(outline))])


def add_box(name, low, high):
    corners = itertools.product(*zip(low[::-1], high[::-1], strict=True))
    return add_mesh(name, [corner[::-1] for corner in corners], _FACES)


def add_walls(outline, holes, name="Walls", has_floor=False, height=2.6):
    """Of thin faces. `holes` gives for an edge's number the start, end, bottom and top of a hole in it."""
    quads = []
    for number, (start, end) in enumerate(itertools.pairwise(np.array([*outline, outline[0]], float))):
        length = np.linalg.norm(end - start)
        left, right, bottom, top = holes.get(number, (0, 0, 0, 0))
        parts = (0, left, 0, height), (left, right, 0, bottom), (left, right, top, height), (right, length, 0, height)
        for a, b, low, high in (part for part in parts if part[1] > part[0] and part[3] > part[2]):
            quads += [(*start + (end - start) * at / length, z) for at, z in ((a, low), (a, high), (b, high), (b, low))]
    faces = np.arange(len(quads)).reshape(-1, 4).tolist()
    if has_floor:
        faces.append(range(len(quads), len(quads) + len(outline)))
        quads += [(x, y, 0) for x, y in outline]
    return add_mesh(name, quads, faces)


def points_of(piece, space=None):
    """Its meshes' vertices, in the world or in that matrix's space."""
    bpy.context.view_layer.update()
    found = []
    for obj in targets.meshes_among(piece.children_recursive):
        matrix = np.array(space.inverted() @ obj.matrix_world if space else obj.matrix_world)
        found.append(meshes.positions(obj.data) @ matrix[:3, :3].T + matrix[:3, 3])
    return np.concatenate(found)


def footprint(piece, space=None):
    return shapely.MultiPoint(points_of(piece, space)[:, :2]).convex_hull


def of_class(pieces, name):
    return [piece for piece in pieces if piece["gesso_class"] == name]


def layout(pieces):
    return sorted((piece["gesso_class"], *np.round(points_of(piece).mean(0), 3)) for piece in pieces)
