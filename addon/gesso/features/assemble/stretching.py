"""Fitting a part's mesh to another box. Only its middle stretches, so its ends keep their shape.

The mesh itself is stretched, from the box that it last had. So its UVs, its paint and the artist's edits all stay.
"""

import numpy as np
from bpy.types import Mesh

from gesso.scene.geometry import meshes
from gesso_backend.core.assemblies.forms import Reals

_BOX = "gesso_box"  # on a mesh, in its own units: its size, and then the length of its ends, along each axis
_LONGEST_END = 0.4  # of a side
_FAR = 1e6


def mark(mesh: Mesh, size: Reals, ends: Reals) -> None:
    mesh[_BOX] = [*size, *ends]


def mark_own(mesh: Mesh, size: Reals) -> None:
    """For the artist's mesh, which lies around its origin. A part that leans would kink, so it stretches evenly."""
    points = meshes.positions(mesh).astype(float)
    spread = np.cov(points.T) + np.eye(3) * 1e-12
    leans = (np.abs(spread) > 0.4 * np.sqrt(np.outer(spread.diagonal(), spread.diagonal()))).sum(1) > 1
    is_thin = size <= 1.5 * size.min()
    mark(mesh, size, np.where(leans | (is_thin & (size < 0.5 * size.max())), 0, np.minimum(size / 4, 2 * size.min())))


def fits(mesh: Mesh, size: Reals) -> bool:
    return _BOX not in mesh or bool(np.abs(mesh[_BOX][:3] - size).max() <= 1e-7 * size.max())


def stretch(mesh: Mesh, size: Reals) -> None:
    before, ends = np.reshape(mesh[_BOX], (2, 3))
    points, source, target = meshes.positions(mesh), _knots(before, ends), _knots(size, ends)
    for axis in range(3):
        points[:, axis] = np.interp(points[:, axis], source[:, axis], target[:, axis])
    mesh.vertices.foreach_set("co", points.ravel())
    mesh.update()
    mark(mesh, size, ends)


def _knots(size: Reals, ends: Reals) -> Reals:
    """(6, 3). What reaches out of the box moves with its face."""
    outwards = size / 2 + [-np.minimum(ends, _LONGEST_END * size), np.zeros(3), np.full(3, _FAR)]
    return np.concatenate([-outwards[::-1], outwards])
