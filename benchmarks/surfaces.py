"""A room, a knight's hidden parts, a large floor and a wall module, painted by the starter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def join_ratio(texture: NDArray[Any]) -> float:
    """How much the last column differs from the first, against neighbouring columns elsewhere."""
    texture = texture.astype(float)
    return float(np.abs(texture[:, 0] - texture[:, -1]).mean() / np.abs(np.diff(texture, axis=1)).mean())
