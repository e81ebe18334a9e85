"""From a plan to its ground, buildings and trees, a tile at a time."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from gesso_backend.core.data import Bytes, Floats
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, CLASSES, GROUND, RAIL, ROAD, WATER
from gesso_backend.features.town import outlines
from gesso_backend.features.town.buildings import building_faces, choose_height, fit_footprints, trace_plots
from gesso_backend.features.town.faces import MeshPacker
from gesso_backend.features.town.ground import ground_faces, place_trees
from gesso_backend.features.town.spec import TownMeshes, TownOptions, TownResult
from gesso_backend.features.town.styles import RULES

_PENDING = len(CLASSES)  # in place of a class, on a built-over cell that no tile has taken yet
_BLOCK_REACH = 96  # metres beyond its tile, at which a block is cut in two
_NO_BUILDINGS = "There are no buildings in this area. Try another seed, or a larger size."


class Obstacles:
    """What a building must keep clear of. As triangles, since the streets are one polygon that spans their tile."""

    def __init__(self) -> None:
        self._batches: list[tuple[TownArea, Floats]] = []  # each (triangles, 3, x and y), with an area that holds it

    def add(self, polygons: outlines.Shapes, area: TownArea) -> None:
        self._batches.append((area, outlines.triangulated(polygons)[0].astype(np.float32)))

    def near(self, area: TownArea) -> outlines.Shapes:
        triangles = np.concatenate([batch for own, batch in self._batches if min(own.within(area).shape) > 0])
        reaches = (triangles.max(1) > area.bounds[:2]) & (triangles.min(1) < area.bounds[2:])
        return shapely.polygons(triangles[reaches.all(1)])


def block_out(
    plan: TownPlan,
    is_barred: NDArray[np.bool_],
    options: TownOptions,
    advance: Callable[[float], None] = lambda _: None,
) -> TownResult:
    """Without a recipe. The plan, and so the voxels that are made from it, then show the buildings as they stand.

    Nothing new stands on a cell that `is_barred`. `advance` gets each share of the work.
    """
    rules, rng, tiles = RULES[options.style], np.random.default_rng(options.seed), plan.area.tiles()
    obstacles, solids, trees = Obstacles(), MeshPacker(), []
    ground = _ground(plan, is_barred, obstacles, lambda share: advance(share / 4))
    for cells in map(plan.area.cells_of, tiles):  # a building on barred cells stands there already
        plan.classes[cells][(plan.classes[cells] == BUILDING) & ~is_barred[cells]] = _PENDING

    for tile in tiles:
        area = tile.grown(_BLOCK_REACH).within(plan.area)
        blocks = _take_blocks(plan.classes[plan.area.cells_of(area)], area, tile)
        footprints = fit_footprints(trace_plots(blocks, area, rules, rng), obstacles.near(area), area)
        obstacles.add(np.array(footprints, object), area)
        for footprint in footprints:
            height = choose_height(footprint, plan, rules, rng)
            solids.add(building_faces(footprint, height, rules, options.details))
            _record(footprint, height, plan)
        advance(3 / 4 / len(tiles))

    for tile in tiles:
        cells = plan.area.cells_of(tile)
        plan.heights[cells][plan.classes[cells] != BUILDING] = 0
        trees.append(place_trees(plan, is_barred, tile, rules, options.trees, rng))
    buildings = solids.packed()
    notes = [] if len(buildings.counts) else [_NO_BUILDINGS]
    return TownResult(plan, ground, buildings, np.concatenate(trees), {}, notes)


def _ground(
    plan: TownPlan, is_barred: NDArray[np.bool_], obstacles: Obstacles, advance: Callable[[float], None]
) -> dict[str, TownMeshes]:
    """What cannot be built on is added to the obstacles."""
    packers, tiles = defaultdict[int, MeshPacker](MeshPacker), plan.area.tiles()
    for tile in tiles:
        near = plan.over(tile.grown(outlines.SMOOTHING_MARGIN).within(plan.area))
        near.classes[near.classes == BUILDING] = GROUND
        polygons, classes = outlines.trace_smoothly(near.classes, near.area, tile)
        for one in np.unique(classes).tolist():
            packers[one].add(ground_faces(polygons[classes == one], one), joined=True)
        outlined, values = outlines.trace(is_barred[plan.area.cells_of(tile)].view(np.uint8), tile)
        barred = shapely.simplify(outlined[values == 1], outlines.STAIR)
        obstacles.add(shapely.buffer(barred, outlines.STAIR, join_style="mitre"), tile.grown(8))
        obstacles.add(polygons[np.isin(classes, (ROAD, BRIDGE, RAIL, WATER))], tile)
        advance(1 / len(tiles))
    return {CLASSES[one]: packers[one].packed() for one in sorted(packers)}


def _take_blocks(classes: Bytes, area: TownArea, tile: TownArea) -> NDArray[np.bool_]:
    """The area's pending cells whose blocks reach into the tile. They become bare ground, to be built on."""
    labels, _ = ndimage.label(classes == _PENDING)
    is_taken = np.isin(labels, np.unique(labels[area.cells_of(tile)])) & (labels > 0)
    classes[is_taken] = GROUND
    return is_taken


def _record(footprint: shapely.Polygon, height: float, plan: TownPlan) -> None:
    cells = plan.area.cells_of(box := outlines.box_of(footprint).within(plan.area))
    # A little larger, or a cell whose centre is on the wall between two buildings would be in neither.
    inside = outlines.cells_in([footprint.buffer(0.1)], box) & ~np.isin(plan.classes[cells], (ROAD, BRIDGE))
    plan.classes[cells][inside], plan.heights[cells][inside] = BUILDING, round(height)
