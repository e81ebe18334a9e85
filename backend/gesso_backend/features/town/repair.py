"""Mending a sampled plan: specks go, and streets that lie apart are joined."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.areas import TownArea
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, CLASSES, GROUND, PAVEMENT, RAIL, ROAD, WATER
from gesso_backend.features.town.outlines import box_of, cells_in

_SPECKS = {BUILDING: 12, PAVEMENT: 12, GROUND: 8}  # square metres, below which a patch is a speck
_OTHER_SPECKS = 60
_LONGEST_LINK, _LINK_WIDTH = 80, 5.0  # metres
_DETOURS = {BUILDING: 2.0, WATER: 3.0, RAIL: 3.0}  # what a metre of link costs there, against 1 elsewhere
_SPACING = 3  # metres between the places at which a link may start
_EIGHT_WAYS = np.ones((3, 3), bool)


def repair(classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    """Changes the classes in place, but only in the cells that are free."""
    _clear_specks(classes, is_free)
    _join_roads(classes, is_free)
    _clear_specks(classes, is_free)  # which a link can cut off


def _roads(classes: Bytes) -> NDArray[np.bool_]:
    return (classes == ROAD) | (classes == BRIDGE)


def _clear_specks(classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    """Each takes the class that is commonest around it."""
    for one in (one for one in range(len(CLASSES)) if one != BRIDGE):
        labels, _ = ndimage.label(
            _roads(classes) if one == ROAD else classes == one, _EIGHT_WAYS if one != BUILDING else None
        )
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
            patch = labels[box] == label
            if patch.sum() < _SPECKS.get(one, _OTHER_SPECKS) and is_free[box][patch].all():
                around = classes[box][ndimage.binary_dilation(patch) & ~patch]
                classes[box][patch] = np.bincount(around).argmax()


def _join_roads(classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    """By the cheapest straight links, as in Kruskal's spanning tree."""
    labels, count = ndimage.label(roads := _roads(classes), _EIGHT_WAYS)
    # Links start a little way inside a road, so that they meet its middle rather than a corner.
    inner = ndimage.binary_erosion(roads, border_value=1)
    cells = np.argwhere(inner & ~ndimage.binary_erosion(inner, border_value=1))
    cells = cells[np.unique(cells // _SPACING, axis=0, return_index=True)[1]]
    if count < 2 or len(cells) < 4:
        return
    owners, triangles = labels[tuple(cells.T)], Delaunay(cells, qhull_options="QJ").simplices
    pairs = np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    pairs = np.unique(np.sort(pairs[owners[pairs[:, 0]] != owners[pairs[:, 1]]]), axis=0)
    pairs = pairs[np.linalg.norm(cells[pairs[:, 0]] - cells[pairs[:, 1]], axis=1) <= _LONGEST_LINK]
    costs = np.array([_cost(cells[pair], classes, is_free) for pair in pairs])
    networks = DisjointSet(range(1, count + 1))
    for index in np.argsort(costs, kind="stable"):
        if np.isfinite(costs[index]) and networks.merge(*owners[pairs[index]]):
            _pave(cells[pairs[index]], classes, is_free)


def _cost(ends: NDArray[np.intp], classes: Bytes, is_free: NDArray[np.bool_]) -> float:
    start, end = ends
    along = tuple(np.linspace(start, end, round(float(np.linalg.norm(end - start))) + 1).round().astype(int).T)
    crossed = classes[along]
    if not (is_free[along] | _roads(crossed)).all():
        return np.inf
    return sum(_DETOURS.get(one, 1.0) for one in crossed.tolist())


def _pave(ends: NDArray[np.intp], classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    whole = TownArea(0, -len(classes), classes.shape[1], 0)
    link = shapely.LineString((ends[:, ::-1] + 0.5) * (1, -1)).buffer(_LINK_WIDTH / 2)
    part = whole.cells_of(box := box_of(link).within(whole))
    paved = cells_in([link], box) & is_free[part]
    classes[part][paved] = np.where(np.isin(classes[part][paved], (WATER, BRIDGE)), BRIDGE, ROAD)
