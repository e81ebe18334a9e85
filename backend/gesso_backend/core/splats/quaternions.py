"""Rotations as unit quaternions, (..., 4) in the order w, x, y, z."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # the components beside each one


def as_matrices(quaternions: NDArray[Any]) -> NDArray[Any]:
    w, x, y, z = quaternions.T
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, 1).reshape(-1, 3, 3)


def of_matrices(matrices: NDArray[Any]) -> NDArray[Any]:
    """From (count, 3, 3). A mirrored one is negated, which leaves an ellipsoid as it is."""
    (a, b, c), (d, e, f), (g, h, i) = matrices.transpose(1, 2, 0) * np.sign(np.linalg.det(matrices))
    # Each row is the quaternion times four times one of its components. The largest is the most exact.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    return normalised(rows[np.einsum("kkn->nk", rows).argmax(1), :, np.arange(len(matrices))])


def of_smallest_three(three: NDArray[Any], largest: NDArray[Any]) -> NDArray[Any]:
    """As compact files hold them: (count, 3) components, and the index at which the fourth, a positive one, goes."""
    turns = np.repeat(np.sqrt((1 - np.square(three).sum(1, keepdims=True)).clip(0)), 4, 1)
    np.put_along_axis(turns, OTHERS[largest], three, 1)
    return turns


def turned(quaternions: NDArray[Any], by: NDArray[Any]) -> NDArray[Any]:
    w, x, y, z = by
    return quaternions @ np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]], quaternions.dtype)


def normalised(quaternions: NDArray[Any]) -> NDArray[Any]:
    # Scaling by a power of two is exact, and keeps the squares of a file's tiny or huge values in range.
    quaternions = np.ldexp(quaternions, -np.frexp(np.abs(quaternions).max(1, keepdims=True))[1])
    return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
