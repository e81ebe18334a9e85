"""Mending a sampled plan: specks go, and streets that lie apart are joined."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.areas import Cells, TownArea
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, GROUND, PAVEMENT, RAIL, ROAD, WATER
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


def _area_of(classes: Bytes) -> TownArea:
    return TownArea(0, -len(classes), classes.shape[1], 0)


def _tiles(classes: Bytes, margin: int) -> Iterator[tuple[Cells, Cells]]:
    """For each tile, its cells with a margin around them, and where among those it lies."""
    whole = _area_of(classes)
    for tile in whole.tiles():
        around = tile.grown(margin).within(whole)
        yield whole.cells_of(around), around.cells_of(tile)


def _roads(classes: Bytes) -> NDArray[np.bool_]:
    return (classes == ROAD) | (classes == BRIDGE)


def _clear_specks(classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    """Each takes the class that is commonest around it."""
    for around, tile in _tiles(classes, _OTHER_SPECKS):  # so that a speck in the tile is seen whole
        near = classes[around]
        for one in (one for one in np.unique(near[tile]) if one != BRIDGE):
            labels, _ = ndimage.label(
                _roads(near) if one == ROAD else near == one, _EIGHT_WAYS if one != BUILDING else None
            )
            is_speck = np.bincount(labels.ravel()) < _SPECKS.get(one, _OTHER_SPECKS)
            is_speck[0] = is_speck[labels[~is_free[around]]] = False
            boxes = ndimage.find_objects(labels)
            for label in np.unique(labels[tile][is_speck[labels[tile]]]):
                box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in boxes[label - 1])
                patch = labels[box] == label
                near[box][patch] = np.bincount(near[box][ndimage.binary_dilation(patch) & ~patch]).argmax()


def _join_roads(classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    """By the cheapest straight links, as in Kruskal's spanning tree."""
    networks, links = _networks_and_links(classes)
    links = [link for link in links if not networks.connected(*link[:, 2])]
    costs = np.array([_cost(link[:, :2], classes, is_free) for link in links])
    for index in np.argsort(costs, kind="stable"):
        if np.isfinite(costs[index]) and networks.merge(*links[index][:, 2]):
            _pave(links[index][:, :2], classes, is_free)


def _networks_and_links(classes: Bytes) -> tuple[DisjointSet, Iterable[NDArray[np.intp]]]:
    """Which pieces of road are joined, and the links that could join more, each (2 ends, row, column and piece).

    Each tile numbers its own pieces. Two are one if they share a cell, which need only be tried along the tiles' edges.
    """
    networks, links, piece_at = DisjointSet(), [], dict[tuple[int, int], int]()
    for around, tile in _tiles(classes, _LONGEST_LINK):
        labels, count = ndimage.label(roads := _roads(classes[around]), _EIGHT_WAYS)
        offset = np.array([around[0].start, around[1].start, len(networks) - 1])
        for piece in range(len(networks), len(networks) + count):
            networks.add(piece)
        is_own = np.zeros_like(roads)
        is_own[tile] = True
        is_edge = ndimage.maximum_filter(is_own, 3) & ~ndimage.minimum_filter(is_own, 3)
        for row, column, piece in (_with_labels(np.argwhere(is_edge & roads), labels) + offset).tolist():
            networks.merge(piece, piece_at.setdefault((row, column), piece))
        if count > 1:
            near = _links_between(labels)
            links.append(near[is_own[near[:, 0, 0], near[:, 0, 1]]] + offset)
    return networks, chain.from_iterable(links)


def _with_labels(cells: NDArray[np.intp], labels: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.column_stack([cells, labels[tuple(cells.T)]])


def _links_between(labels: NDArray[np.int32]) -> NDArray[np.intp]:
    """(links, 2 ends, row, column and label). Each starts a little way inside its road, and so misses the corners."""
    inner = ndimage.binary_erosion(labels, border_value=1)
    cells = np.argwhere(inner & ~ndimage.binary_erosion(inner, border_value=1))
    ends = _with_labels(cells[np.unique(cells // _SPACING, axis=0, return_index=True)[1]], labels)
    if len(ends) < 4:
        return np.empty((0, 2, 3), np.intp)
    triangles = Delaunay(ends[:, :2], qhull_options="QJ").simplices
    pairs = np.concatenate([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    links = ends[np.unique(np.sort(pairs[ends[pairs[:, 0], 2] != ends[pairs[:, 1], 2]]), axis=0)]
    return links[np.linalg.norm(links[:, 0, :2] - links[:, 1, :2], axis=1) <= _LONGEST_LINK]


def _cost(ends: NDArray[np.intp], classes: Bytes, is_free: NDArray[np.bool_]) -> float:
    start, end = ends
    along = tuple(np.linspace(start, end, round(float(np.linalg.norm(end - start))) + 1).round().astype(int).T)
    crossed = classes[along]
    if not (is_free[along] | _roads(crossed)).all():
        return np.inf
    return sum(_DETOURS.get(one, 1.0) for one in crossed.tolist())


def _pave(ends: NDArray[np.intp], classes: Bytes, is_free: NDArray[np.bool_]) -> None:
    whole = _area_of(classes)
    link = shapely.LineString((ends[:, ::-1] + 0.5) * (1, -1)).buffer(_LINK_WIDTH / 2)
    part = whole.cells_of(box := box_of(link).within(whole))
    paved = cells_in([link], box) & is_free[part]
    classes[part][paved] = np.where(np.isin(classes[part][paved], (WATER, BRIDGE)), BRIDGE, ROAD)
