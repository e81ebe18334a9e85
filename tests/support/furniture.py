"""Furniture of plain boxes, as an artist might model it."""

import itertools

import numpy as np

from gesso_backend.features.assemble.spec import LooseParts

CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
QUADS = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
TRIANGLES = np.concatenate([QUADS[:, :3], QUADS[:, [0, 2, 3]]])


def chair(width=0.45, depth=0.45, seat=0.45, height=0.9, leg=0.04, slats=3):
    """As (centre, size). The rear legs carry a top rail, and slats stand between that and the seat."""
    x, y = (width - leg) / 2, (depth - leg) / 2
    boxes = [((0, 0, seat - 0.015), (width, depth, 0.03)), ((0, y, height - 0.03), (width - 2 * leg, 0.025, 0.06))]
    for side in (-x, x):
        boxes += [((side, -y, (seat - 0.03) / 2), (leg, leg, seat - 0.03)), ((side, y, height / 2), (leg, leg, height))]
        boxes += [((side, 0, seat / 3), (0.02, depth - 2 * leg, 0.02))]
    tall = height - 0.06 - seat
    return boxes + [((at, y, seat + tall / 2), (0.025, 0.015, tall)) for at in np.linspace(-x, x, slats + 2)[1:-1]]


def bookcase(width=0.8, depth=0.3, height=1.8, board=0.02, shelves=4):
    inner = width - 2 * board
    boxes = [((side * (width - board) / 2, 0, height / 2), (board, depth, height)) for side in (-1, 1)]
    return boxes + [
        ((0, 0, z), (inner, depth - 0.01, board)) for z in np.linspace(0.06, height - board / 2, shelves + 2)
    ]


def triangles_of(boxes):
    return [(CORNERS * size + centre)[TRIANGLES] for centre, size in boxes]


def as_mesh(boxes, name="Thing"):
    positions = np.concatenate([CORNERS * size + centre for centre, size in boxes]).astype(np.float32)
    triangles = np.concatenate([TRIANGLES + 8 * index for index in range(len(boxes))]).astype(np.int32)
    return LooseParts(name, positions, triangles, np.zeros(len(triangles), np.int32))


def as_object(boxes, name="Thing"):
    """One mesh, in which each face corner has UVs of its own, and the first box another material than the rest."""
    import bpy

    from gesso.scene.geometry import meshes

    corners = np.concatenate([QUADS + 8 * index for index in range(len(boxes))]).ravel()
    mesh = meshes.new_mesh(name, as_mesh(boxes).positions, corners, np.full(len(corners) // 4, 4))
    mesh.shade_flat()
    meshes.add_uv_map(mesh, "Own", np.random.default_rng(0).random((len(corners), 2), np.float32))
    for material in ("Oak", "Felt"):
        mesh.materials.append(bpy.data.materials.new(material))
    mesh.polygons.foreach_set("material_index", [int(face < 6) for face in range(len(mesh.polygons))])
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(name, mesh))
    return obj
