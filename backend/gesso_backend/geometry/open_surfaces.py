"""Cleaning a raw mesh that has no inside or outside, and keeping its sheets, such as leaves and cloth, open.

Its outer skin is manifold and wound alike, whatever the raw mesh was. That skin lies on both sides of a sheet, so one
of the two is then taken away. Positions here are in the cells of the skin's grid.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from gesso_backend.geometry.remeshing import SHEET_THICKNESS, cells_for, outer_skin, without_floaters
from gesso_backend.geometry.tri_mesh import TorchTriMesh

_MOST_CELLS = 384  # along the longest side
_MOST_AREA = 600_000  # square cells, each of which gives about three triangles for Blender to decimate
_MEASURED = 500_000  # triangles, which are enough to estimate the area
_FLOATER = 0.002  # of the largest piece's area. A leaf may well be loose
_WALL = 0.75  # cells. Below the root of a half, a slanted sheet's grid points join only diagonally, and it gets holes
_ROUGHNESS = 0.45  # cells, by which a sheet's sides may be further apart than a smooth one's
_SMALLEST_SIDE = 60  # vertices away from its edge. Less is the tip of a solid
_SMOOTHINGS = 8
_RIM = 4  # edges, within which the skin turns from one side of a sheet to the other


def remesh_open(raw: TorchTriMesh) -> TorchTriMesh:
    """On the CPU. Solids come out closed and without inner shells, and sheets as single layers. Nothing is capped."""
    low, high = raw.bounds()
    side, stride = float((high - low).max()), len(raw.triangles) // _MEASURED | 1  # odd, to take both halves of quads
    some = replace(raw, triangles=raw.triangles[::stride])
    area = stride * float(some.area_vectors().norm(dim=1).sum()) / side**2
    cells = min(cells_for(some, _MOST_CELLS), int((_MOST_AREA / area) ** 0.5))
    skin = outer_skin(raw, cells, _FLOATER, _WALL)
    kept = _single_sided(skin.scale_translate(cells / side, 0))
    opened = without_floaters(replace(skin, triangles=skin.triangles[torch.from_numpy(kept)]), _FLOATER / 2)
    return _with_smooth_borders(opened)


def _with_smooth_borders(shape: TorchTriMesh) -> TorchTriMesh:
    """Decimation holds on to a border's steps, and would spend the budget on those of the grid."""
    starts, ends = shape.triangles.flatten(), shape.triangles.roll(-1, 1).flatten()
    border = ~torch.isin(starts << 32 | ends, ends << 32 | starts, assume_unique=True)
    starts, ends = torch.cat([starts[border], ends[border]]), torch.cat([ends[border], starts[border]])
    positions, counts = shape.positions, 1 + starts.bincount(minlength=len(shape.positions))[:, None]
    for _ in range(_SMOOTHINGS):
        positions = positions.index_add(0, starts, positions[ends]) / counts
    return replace(shape, positions=positions)


def _single_sided(skin: TorchTriMesh) -> NDArray[np.bool_]:
    """Which triangles to keep."""
    positions, normals, triangles = skin.positions.numpy(), skin.normals().numpy(), skin.triangles.numpy()
    count, starts, ends = len(positions), triangles.ravel(), np.roll(triangles, -1, 1).ravel()
    opposite, excess = _opposites(positions, normals)
    thin = excess < _ROUGHNESS

    def graph(edges: NDArray[np.bool_] | slice) -> csr_array:
        pairs = starts[edges].astype(np.int32), ends[edges].astype(np.int32)
        return csr_array((np.ones(len(pairs[0])), pairs), shape=(count, count))

    # A side is joined only through vertices that have such edges all round, or a spike on a rim would join two.
    within = thin[starts] & thin[ends] & ((normals[starts] * normals[ends]).sum(1) > 0.7)
    inner = np.bincount(starts, ~within, count) == 0
    sides = connected_components(graph(inner[starts] & inner[ends]), directed=False)[1]
    outermost = inner[starts] & ~inner[ends]
    sides[ends[outermost]] = sides[starts[outermost]]
    sizes = np.bincount(sides).clip(1)

    def means(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.bincount(sides, values) / sizes

    # A thin solid is as thin as a sheet only here and there, and would be left full of holes.
    sheets = np.flatnonzero((sizes * means(inner) >= _SMALLEST_SIDE) & (means(excess.clip(max=1)) < _ROUGHNESS / 3))
    # The side to keep is the one that faces away from the middle, or on a flat sheet, upwards.
    outwards = means((normals * (positions - positions.mean(0) + [0, 0, 2])).sum(1))
    dropped = np.zeros(len(sizes), bool)
    for side in sheets[outwards[sheets].argsort(kind="stable")]:
        behind = sides[opposite[sides == side]]
        dropped[side] = (dropped[behind] | (behind == side)).mean() < 0.1
    gone = dropped[sides] & ~dropped[sides[opposite]]
    if not gone.any():
        return np.ones(len(triangles), bool)

    # A rim loses the half that is nearer to the side that goes. Where a sheet meets a solid, there is no rim.
    whole = graph(slice(None))
    to_gone, to_kept = (
        dijkstra(whole, indices=sources, min_only=True, limit=_RIM)
        for sources in (np.flatnonzero(gone), np.unique(opposite[gone]))
    )
    rim = np.isfinite(to_kept) & (to_gone < to_kept)
    return ~(gone[triangles].all(1) | rim[triangles].any(1))


def _opposites(
    positions: NDArray[np.float32], normals: NDArray[np.float32]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """For each vertex, the one on the other side of its sheet, and how much thicker than a smooth sheet that makes it.

    The excess is infinite for a vertex that has none.
    """
    tree = KDTree(np.c_[positions, normals], balanced_tree=False, compact_nodes=False)
    wanted = np.c_[positions - SHEET_THICKNESS * normals, -normals]
    distances, rows = tree.query(wanted, distance_upper_bound=1.3, workers=-1)
    rows = np.where(np.isfinite(distances), rows, np.arange(len(rows)))
    facing = normals - normals[rows]
    thickness = ((positions - positions[rows]) * facing).sum(1) / 2
    return rows, np.where((normals * normals[rows]).sum(1) < -0.7, thickness - SHEET_THICKNESS, np.inf)
