"""The tables of dual marching cubes, worked out from their rules. A case has a bit for each corner that is inside."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

CORNERS = [(corner & 1, corner >> 1 & 1, corner >> 2) for corner in range(8)]
EDGES = [(0, 1), (1, 5), (4, 5), (0, 4), (2, 3), (3, 7), (6, 7), (2, 6), (0, 2), (1, 3), (5, 7), (4, 6)]


@dataclass(frozen=True)
class Cases:
    groups: NDArray[np.int64]  # (256, 12): which of its cube's vertices each edge feeds, or -1 if it is not crossed
    # (256, 3): for the cases that would pinch against a neighbour of their own kind, the step to it; else zeros
    pinches: NDArray[np.int64]


@cache
def cases() -> Cases:
    groups, pinches = np.full((256, 12), -1), np.zeros((256, 3), np.int64)
    for case in range(256):
        inside = {corner for corner in range(8) if case >> corner & 1}
        crossed = [edge for edge, ends in enumerate(EDGES) if len(inside.intersection(ends)) == 1]
        links, ambiguous = np.zeros((12, 12), bool), []
        for axis, side in np.ndindex(3, 2):
            on_face = [edge for edge in crossed if all(CORNERS[end][axis] == side for end in EDGES[edge])]
            for first, second in combinations(on_face, 2):
                links[first, second] = len(on_face) == 2 or bool(inside.intersection(EDGES[first], EDGES[second]))
            if len(on_face) == 4:
                ambiguous.append((axis, side))
        groups[case, crossed] = np.unique(connected_components(links, False)[1][crossed], return_inverse=True)[1]
        if len(ambiguous) == 1 and len(inside) >= 5:
            pinches[case, ambiguous[0][0]] = 2 * ambiguous[0][1] - 1
    return Cases(groups, pinches)
