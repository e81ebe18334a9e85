"""Finding the ground in a picture, and from it how the camera was held."""

import math

import numpy as np

from gesso_backend.features.relief.triangulation import Grid

SAMPLES = 2000  # points suffice
LEVEL: Grid = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # a camera that looks along +Y

_STEEPEST = math.cos(math.radians(45))  # of the camera. Beyond that, a wall would pass for the ground
_PARALLEL = math.cos(math.radians(5))
_LEAST_SHARE = 0.04  # of the points


def camera_above(points: Grid, normals: Grid) -> Grid | None:
    """The camera's matrix, (4, 4), in a world whose ground is z = 0. The arguments are (n, 3), in the camera's space.

    Up is the commonest normal that points roughly upwards, and the ground is the lowest surface that has it.
    """
    upward = normals[normals[:, 1] > _STEEPEST]
    alike = upward @ upward.T > _PARALLEL
    if alike.sum(1).max(initial=0) < _LEAST_SHARE * len(points):
        return None
    up = np.median(upward[alike[alike.sum(1).argmax()]], 0)
    up /= np.linalg.norm(up)
    right = np.cross(up, (0, 0, 1))
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3, :3] = right, np.cross(up, right), up
    matrix[2, 3] = -np.quantile(points[normals @ up > _PARALLEL] @ up, 0.1)
    return matrix
