"""Rooms and floors, made without Blender. Every face has a place of its own in one UV square."""

import math
from dataclasses import replace

import numpy as np

from tests.support import shapes

FLOOR, WALLS, PILLARS = 0, 1, 2


def quad(corner, along, up):
    """It faces along x up."""
    corner, along, up = (np.array(each, float) for each in (corner, along, up))
    return shapes.patch(lambda u, v: tuple(np.moveaxis(corner + u[..., None] * along + v[..., None] * up, 2, 0)), 1, 1)


def sides(x, y, width, depth, height, inwards=False):
    """Of a box with that centre. The first is at the front."""
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * [width / 2, depth / 2, 0] + [x, y, 0]
    pairs = zip(corners, np.roll(corners, -1, 0), strict=True)
    return [quad(b, a - b, (0, 0, height)) if inwards else quad(a, b - a, (0, 0, height)) for a, b in pairs]


def unwrapped(faces):
    side = math.ceil(len(faces) ** 0.5)
    uvs = np.concatenate([(0.02 + 0.96 * face.uvs + divmod(n, side)) / side for n, face in enumerate(faces)])
    return replace(shapes.join(*faces), uvs=uvs.astype(np.float32))


def room(doorway=False, scale=1.0, thick=False):
    """8 x 6 x 3 m with two pillars. Returns the mesh, and each triangle's part. With `thick` it has an outside too."""
    front, *walls = sides(0, 0, 8, 6, 3, inwards=True)
    beside_a_doorway = [
        quad((4, -3, 0), (-3.4, 0, 0), (0, 0, 3)),
        quad((-0.6, -3, 0), (-3.4, 0, 0), (0, 0, 3)),
        quad((0.6, -3, 2.1), (-1.2, 0, 0), (0, 0, 0.9)),
    ]
    walls += [*(beside_a_doorway if doorway else [front]), quad((-4, 3, 3), (8, 0, 0), (0, -6, 0))]
    if thick:
        walls += [*sides(0, 0, 8.4, 6.4, 3), quad((-4.2, -3.2, 3.1), (8.4, 0, 0), (0, 6.4, 0))]
        walls.append(quad((-4.2, 3.2, -0.1), (8.4, 0, 0), (0, -6.4, 0)))
    parts = [
        [quad((-4, -3, 0), (8, 0, 0), (0, 6, 0))],
        walls,
        sides(-1.5, 0.5, 0.5, 0.5, 3) + sides(1.5, 0.5, 0.5, 0.5, 3),
    ]
    mesh = unwrapped([face for part in parts for face in part])
    labels = np.repeat([FLOOR, WALLS, PILLARS], [2 * len(part) for part in parts]).astype(np.int32)
    return replace(mesh, positions=mesh.positions * np.float32(scale)), labels


def floor(side=8.0):
    return quad((-side / 2, -side / 2, 0), (side, 0, 0), (0, side, 0))
