"""The ground as one mesh for each class, and the places of its trees."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gesso_backend.core.data import Bytes, Floats
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BRIDGE, FIELD, GRASS, GROUND, RAIL, ROAD, WATER, WOOD
from gesso_backend.features.town import faces, outlines
from gesso_backend.features.town.styles import StyleRules

KERB = 0.12  # metres above the road, at which all land lies
_LEVELS = {ROAD: 0.0, BRIDGE: 0.0, RAIL: 0.0, WATER: -0.8}
_BOTTOM = -1.0
_TREE_SPACING, _TREE_ROOM = 8, 5  # metres: between places for trees, and across the clear square that one needs


def ground_faces(polygons: outlines.Shapes, of_class: int) -> faces.SlottedFaces:
    """With sides, which show as kerbs and quays."""
    top = _LEVELS.get(of_class, KERB)
    return [(faces.level(polygons, top), 0), (faces.walls(polygons, _BOTTOM, top), 0)]


def place_trees(
    plan: TownPlan,
    is_barred: NDArray[np.bool_],
    tile: TownArea,
    rules: StyleRules,
    amount: float,
    rng: np.random.Generator,
) -> Floats:
    """As in `TownResult`, in one tile. They stand on a jittered grid, clear of buildings, streets and barred cells."""
    chances, area = np.zeros(256), tile.grown(_TREE_SPACING + _TREE_ROOM).within(plan.area)
    chances[[GROUND, GRASS, WOOD, FIELD]] = rules.yard_trees, 0.15, 0.9, 0.01
    classes = plan.classes[cells := plan.area.cells_of(area)]
    is_clear: Bytes = ndimage.minimum_filter((classes <= FIELD) & ~is_barred[cells], _TREE_ROOM, mode="constant")
    west, south = (edge + -edge % _TREE_SPACING for edge in (tile.west, tile.south))  # one grid for all tiles
    grid = np.mgrid[west : tile.east : _TREE_SPACING, south : tile.north : _TREE_SPACING].reshape(2, -1).T
    points = grid + rng.uniform(0, 0.8 * _TREE_SPACING, grid.shape)
    chosen = rng.random(len(points)) < amount * chances[outlines.values_at(classes, area, points)]
    points = points[chosen & outlines.values_at(is_clear, area, points)]
    turns, scales = rng.uniform(0, 2 * np.pi, len(points)), rng.uniform(0.7, 1.3, len(points))
    return np.column_stack([faces.raised(points, KERB), turns, scales]).astype(np.float32)
