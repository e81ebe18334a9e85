"""From a plan's built-over cells to single buildings, with straight walls and roofs."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry, Polygon, affinity

from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BUILDING
from gesso_backend.features.town import faces, outlines
from gesso_backend.features.town.spec import FACADE, FLAT_ROOF, ROOF, STOREY, WALL
from gesso_backend.features.town.styles import StyleRules

_SMALLEST, _SHED = 12, 35  # square metres
_NARROWEST = 2.4  # metres
_TALLEST_PITCHED = 13  # metres, to the eaves
_WIDEST_GABLE, _DEEPEST_SLOPE = 16, 4  # metres
_SLENDEREST = 5  # height over the root of the footprint's area
_MOST_MOVED = 40  # square metres that a plot may gain and lose in becoming a rectangle
_GAP = 0.02  # metres by which a wall stands back, so that no two meet in one plane or one edge


def trace_plots(
    is_built: NDArray[np.bool_], area: TownArea, rules: StyleRules, rng: np.random.Generator
) -> list[Polygon]:
    """Those cells of the area, straightened and divided."""
    blocks, values = outlines.trace(is_built.view(np.uint8), area)
    frame, plots = shapely.box(*area.bounds), list[Polygon]()
    for block in blocks[values == 1]:
        walls = block.simplify(outlines.STAIR).boundary.difference(frame.boundary)
        for section, angle in _sections(block, walls, rules):
            for part in _usable(outlines.squared(_turned(section, -angle))):
                plots += [_turned(_simplest(plot), angle) for plot in _divided(part, rules, rng)]
    return plots


def fit_footprints(plots: list[Polygon], obstacles: outlines.Shapes, area: TownArea) -> list[Polygon]:
    """Straightening moves walls, so a plot gives way to the obstacles, the area's edge, and the plots before it."""
    taken, frame, footprints = shapely.STRtree([*obstacles, *plots]), shapely.box(*area.bounds), []
    for index, plot in enumerate(plots, len(obstacles)):
        near = taken.query(plot, "intersects")
        footprints += _usable((plot & frame) - shapely.union_all(taken.geometries[near[near < index]]))
    return footprints


def _turned(shape: Polygon, angle: float) -> Polygon:
    return affinity.rotate(shape, angle, (0, 0), use_radians=True)


def _sections(block: Polygon, walls: Geometry, rules: StyleRules) -> Iterator[tuple[Polygon, float]]:
    """Each with its direction. A large block that faces several ways is halved, so that houses face their street."""
    angle, agreement = outlines.main_direction(walls)
    if agreement > 0.6 or block.area < 4 * rules.plot:
        yield block, angle
        return
    for half in _cut(block, 0.5):
        yield from _sections(half, walls.intersection(half.buffer(outlines.STAIR)), rules)


def _simplest(plot: Polygon) -> Polygon:
    """A rectangle in place of a small plot that is nearly one. It turns only if it then fits far better."""

    def overlap(rectangle: Polygon) -> float:
        return rectangle.intersection(plot).area / rectangle.union(plot).area

    angle, _ = outlines.main_direction(plot.boundary)
    upright, turned = outlines.fitted_rectangle(plot), _turned(outlines.fitted_rectangle(_turned(plot, -angle)), angle)
    best = turned if overlap(turned) > overlap(upright) + 0.08 else upright
    return best if (1 - overlap(best)) * plot.area < min(0.35 * plot.area, _MOST_MOVED) else plot


def _usable(shape: Geometry) -> list[Polygon]:
    """Its parts, without what is too narrow or too small to be a building."""
    opened = shape.buffer(-_NARROWEST / 2, join_style="mitre").buffer(_NARROWEST / 2, join_style="mitre")
    inset = opened.intersection(shape).buffer(-_GAP, join_style="mitre").simplify(_GAP / 2)
    parts = outlines.polygons_in(shapely.set_precision(inset, outlines.PRECISION))
    return [part for part in parts if part.area >= _SMALLEST]


def _divided(block: Polygon, rules: StyleRules, rng: np.random.Generator) -> Iterator[Polygon]:
    """Into plots, since the plan does not tell buildings apart where they touch."""
    if block.area < rules.plot * rng.uniform(0.6, 1.4):
        yield block
        return
    for part in _cut(block, rng.uniform(0.35, 0.65)):
        yield from _divided(part, rules, rng)


def _cut(block: Polygon, share: float) -> list[Polygon]:
    """Across the longer side of its box, at that share of it, or at a corner nearby, which leaves no sliver."""
    bounds = np.reshape(block.bounds, (2, 2))
    axis = np.ptp(bounds, axis=0).argmax()
    place, corners = np.interp(share, (0, 1), bounds[:, axis]), shapely.get_coordinates(block)[:, axis]
    nearest = corners[np.abs(corners - place).argmin()]
    first, second = bounds.copy(), bounds.copy()
    first[1, axis] = second[0, axis] = nearest if abs(nearest - place) < _NARROWEST else place
    return [part for half in (first, second) for part in outlines.polygons_in(block & shapely.box(*half.ravel()))]


def choose_height(footprint: Polygon, plan: TownPlan, rules: StyleRules, rng: np.random.Generator) -> float:
    """To the eaves: whole storeys, and less than would reach the sills of another."""
    cells = plan.area.cells_of(box := outlines.box_of(footprint).within(plan.area))
    heights = plan.heights[cells][outlines.cells_in([footprint], box) & (plan.classes[cells] != BUILDING)]
    if heights.any():  # which come in bands, so a height is drawn within its band
        storeys = round(np.median(heights[heights > 0]) * rng.uniform(0.85, 1.15) / STOREY)
    else:
        storeys = 1 if footprint.area < _SHED else int(rng.integers(*rules.storeys, endpoint=True))
    return round(STOREY * max(min(storeys, _SLENDEREST * footprint.area**0.5 // STOREY), 1) + rng.uniform(0, 0.9), 1)


def building_faces(footprint: Polygon, eaves: float, rules: StyleRules, has_windows: bool) -> faces.SlottedFaces:
    """A closed solid that stands on Z = 0."""
    walls = faces.walls(footprint, 0, eaves)
    body = [(faces.level(footprint, 0)[:, ::-1], WALL), (walls, FACADE if has_windows else WALL)]
    roof = None
    if rules.pitch and eaves <= _TALLEST_PITCHED:
        roof = _gable(footprint, eaves, rules.pitch) or _hipped(footprint, eaves, rules.pitch)
    return body + (roof or [(faces.level(footprint, eaves), FLAT_ROOF)])


def _gable(footprint: Polygon, eaves: float, pitch: float) -> faces.SlottedFaces | None:
    """Only over a rectangle. The ridge runs the long way."""
    points = shapely.get_coordinates(shapely.orient_polygons(footprint))[:-1]
    if len(points) != 4 or footprint.area < 0.95 * footprint.oriented_envelope.area:
        return None
    sides = np.linalg.norm(np.roll(points, -1, 0) - points, axis=1)
    if sides.min() > _WIDEST_GABLE:
        return None
    a, b, c, d = faces.raised(np.roll(points, -sides.argmax(), 0), eaves)
    rise = np.array([0, 0, pitch * min(sides.min() / 2, _DEEPEST_SLOPE + 1)])
    near, far = (d + a) / 2 + rise, (b + c) / 2 + rise
    return [(np.array([[a, b, far, near], [c, d, near, far]]), ROOF), (np.array([[d, a, near], [b, c, far]]), WALL)]


def _hipped(footprint: Polygon, eaves: float, pitch: float) -> faces.SlottedFaces | None:
    """Slopes from every wall up to a flat top. They go as far in as they can while the top keeps the walls' shape."""
    for depth in np.arange(_DEEPEST_SLOPE, 0.9, -0.5):
        top = shapely.set_precision(footprint.buffer(-depth, join_style="mitre").simplify(_GAP), outlines.PRECISION)
        if not isinstance(top, Polygon) or top.is_empty or footprint.boundary.distance(top) < depth / 2:
            continue
        if top.buffer(depth, join_style="mitre").area < 0.93 * footprint.area:
            continue
        slopes = outlines.triangulated(footprint.difference(top))[0]
        is_top = shapely.dwithin(shapely.points(slopes), top, _GAP)
        ridge = eaves + pitch * depth
        return [(faces.raised(slopes, np.where(is_top, ridge, eaves)), ROOF), (faces.level(top, ridge), ROOF)]
    return None
