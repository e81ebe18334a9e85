"""Which of the boxes that are proposed for a piece may stand in a room."""

from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from gesso_backend.core.rooms.boxes import (
    BOTTOM,
    DEPTH,
    FOOTPRINT,
    PLACE,
    TURN,
    WIDTH,
    Boxes,
    Flags,
    along,
    corners_of,
    gaps_behind,
    in_front_of,
    moved_back,
    seen_from,
    tops_of,
    turned,
)
from gesso_backend.core.rooms.floor_plans import WALL_HEIGHT, WINDOW, NamedBoxes
from gesso_backend.core.rooms.furniture import HUNG, SEATS, SMALL, SURFACES, TABLES, UNITS

DOOR_CLEARANCE, WINDOW_CLEARANCE, WAY_WIDTH = 0.7, 0.6, 0.6  # metres
ABOVE_A_SILL = 0.3  # that a piece may reach, in front of a window
_TOUCHING = 0.004  # metres of overlap that are only rounding
_AT_A_WALL = HUNG | {"bathtub", "bed", "clothes dryer", "counter", "desk", "dresser", "fridge", "shelving unit", "sink"}
_AT_A_WALL |= {"stove", "toilet", "tv stand", "washing machine"}
_SLIDES = dict.fromkeys(_AT_A_WALL, 0.5) | {"television": 1.5, "tv stand": 1.5}  # at most this far back, to a wall
_USUAL_SLIDE, _CLOSED_UP = 0.2, 0.3
_CARRIED = SMALL | {"house plant", "television"}
# By class: the depth of the floor in front of it that it is used from, and the share of that which must be free.
_FRONTS = dict.fromkeys(_AT_A_WALL - HUNG, (0.6, 0.9)) | {"counter": (0.6, 0.45), "bathtub": (0.5, 0.4)}
_FRONTS |= {"bed": (0.4, 0.4), "sofa": (0.3, 0.75), "armchair": (0.3, 0.8)}


def footprints_of(boxes: Boxes) -> NDArray[np.object_]:
    return shapely.polygons(corners_of(boxes))


def shared_areas(boxes: Boxes, others: Boxes) -> NDArray[np.float64]:
    """(boxes, others), in plan."""
    areas, own, theirs = np.zeros((len(boxes), len(others))), footprints_of(boxes), footprints_of(others)
    rows, columns = shapely.STRtree(theirs).query(own, "intersects")
    areas[rows, columns] = shapely.area(shapely.intersection(own[rows], theirs[columns]))
    return areas


def _shrunk(boxes: Boxes) -> Boxes:
    return boxes - 2 * _TOUCHING * np.isin(range(7), range(7)[FOOTPRINT])


def _share_heights(boxes: Boxes, others: Boxes) -> Flags:
    below = boxes[:, BOTTOM, None] < tops_of(others) - _TOUCHING
    return below & (tops_of(boxes)[:, None] > others[:, BOTTOM] + _TOUCHING)


class Refusals:
    """For one room with the pieces that it has so far."""

    def __init__(self, floor: shapely.Polygon, openings: NamedBoxes, pieces: NamedBoxes) -> None:
        self._floor, self._openings, self._pieces = floor, openings, pieces
        rings = [np.array(ring.coords) for ring in (floor.exterior, *floor.interiors)]
        self._walls = np.concatenate([along(ring[:-1], ring[1:], 0, 0) for ring in rings])
        self._passages = in_front_of(openings.boxes[~openings.among((WINDOW,))], DOOR_CLEARANCE)

    def first_allowed(self, name: str, boxes: Boxes) -> Boxes | None:
        """The cheap tests come first, and each sees only what is left."""
        for allows in (self._is_inside, self._is_held, self._is_apart, self._spares_openings, self._spares_fronts):
            if not len(boxes := boxes[allows(name, boxes)]):
                return None
        return next((box for box in boxes if self._spares_ways(name, box)), None)

    def settled(self, name: str, boxes: Boxes) -> Boxes:
        """A seat is drawn out from under its table. Anything else that is nearly at a wall goes flush with it."""
        if name in SEATS:
            steps = np.arange(0, 0.65, 0.04)
            tried = moved_back(np.repeat(boxes[:, None], len(steps), 1), steps)
            areas = shared_areas(tried.reshape(-1, 7), self._pieces.boxes[self._pieces.among(TABLES)])
            return tried[np.arange(len(boxes)), (areas.sum(1) == 0).reshape(len(boxes), -1).argmax(1)]
        gaps = gaps_behind(boxes, self._walls).min(1)
        slides = (gaps < _SLIDES.get(name, _USUAL_SLIDE)) & ~self._rests(boxes)
        boxes = moved_back(boxes, np.where(slides, gaps, 0))
        return self._closed_up(boxes) if name in UNITS else boxes

    def _closed_up(self, boxes: Boxes) -> Boxes:
        """Moved sideways, to touch a unit that each nearly touches or slightly overlaps."""
        units = corners_of(self._pieces.boxes[self._pieces.among(UNITS)])
        x, y = np.moveaxis(seen_from(boxes[:, None, None], units), -1, 0)  # (boxes, units, corners)
        reach, is_in_line = boxes[:, WIDTH, None] / 2, (y.max(-1) > 0) & (y.min(-1) < 0)
        shifts = np.where(is_in_line, np.where(x.mean(-1) > 0, x.min(-1) - reach, x.max(-1) + reach), np.inf)
        shifts = np.column_stack([shifts, np.full(len(boxes), np.inf)])
        least = shifts[np.arange(len(boxes)), np.abs(shifts).argmin(1)]
        moved = boxes.copy()
        moved[:, PLACE] += turned((1, 0), boxes[:, TURN]) * np.where(abs(least) < _CLOSED_UP, least, 0)[:, None]
        return moved

    def _is_inside(self, _: str, boxes: Boxes) -> Flags:
        return shapely.covers(self._floor, footprints_of(_shrunk(boxes))) & (tops_of(boxes) <= WALL_HEIGHT)

    def _rests(self, boxes: Boxes) -> Flags:
        surfaces = self._pieces.boxes[self._pieces.among(SURFACES)]
        is_level = np.abs(boxes[:, BOTTOM, None] - tops_of(surfaces)) < _TOUCHING
        return (shared_areas(boxes, surfaces) * is_level).sum(1) > 0.9 * boxes[:, FOOTPRINT].prod(1)

    def _is_held(self, name: str, boxes: Boxes) -> Flags:
        """By the floor, a surface or a wall, as suits its class. Some that stand also need a wall behind them."""
        is_square = np.cos(boxes[:, TURN, None] - self._walls[:, TURN]) > 0.95
        has_wall = ((gaps_behind(boxes, self._walls) < 0.05) & is_square).any(1) | (name not in _AT_A_WALL)
        is_up = boxes[:, BOTTOM] > 0
        stands_or_hangs = has_wall & (is_up == (name in HUNG)) & (name not in SMALL)
        return stands_or_hangs | (self._rests(boxes) & (name in _CARRIED))

    def _is_apart(self, name: str, boxes: Boxes) -> Flags:
        """What hangs also keeps the space in front of it, or it could be hidden."""

        def with_view(boxes: Boxes, hangs: Flags | bool) -> Boxes:
            deeper = moved_back(boxes, -0.15 * np.asarray(hangs))
            deeper[:, DEPTH] += 0.3 * np.asarray(hangs)
            return deeper

        others = with_view(self._pieces.boxes, self._pieces.among(HUNG - _CARRIED))
        boxes = _shrunk(with_view(boxes, name in HUNG - _CARRIED))
        return ~((shared_areas(boxes, others) > 0) & _share_heights(boxes, others)).any(1)

    def _spares_openings(self, name: str, boxes: Boxes) -> Flags:
        windows = in_front_of(self._openings.boxes[self._openings.among((WINDOW,))], WINDOW_CLEARANCE)
        windows[:, BOTTOM] += 0 if name in HUNG else ABOVE_A_SILL
        zones = np.concatenate([self._passages, windows])
        return ~((shared_areas(_shrunk(boxes), zones) > 0) & _share_heights(boxes, zones)).any(1)

    def _spares_fronts(self, name: str, boxes: Boxes) -> Flags:
        """Its own and those of the others. A seat may stand in front of a desk."""
        is_allowed, standing = np.ones(len(boxes), bool), self._standing
        if name in _FRONTS:
            depth, least = _FRONTS[name]
            fronts, others = in_front_of(boxes, depth), standing.boxes[~(standing.among(SEATS) & (name in TABLES))]
            free = shapely.area(shapely.intersection(self._floor, footprints_of(fronts))) - shared_areas(
                fronts, others
            ).sum(1)
            is_allowed = free >= least * fronts[:, FOOTPRINT].prod(1)
        used = standing.where(standing.among(frozenset(_FRONTS) - (TABLES if name in SEATS else set())))
        depths, least = np.array([_FRONTS[one] for one in used.classes]).reshape(-1, 2).T
        fronts = in_front_of(used.boxes, depths)
        taken = shared_areas(_shrunk(boxes), fronts) * (boxes[:, BOTTOM, None] == 0)
        before = shared_areas(fronts, standing.boxes[~standing.among(SEATS)]).sum(1)
        return is_allowed & ((taken == 0) | (taken + before <= (1 - least) * fronts[:, FOOTPRINT].prod(1))).all(1)

    def _spares_ways(self, name: str, box: Boxes) -> bool:
        """One can still walk between any two doors, or pieces with a front, between which one could before."""
        if box[BOTTOM] > 0:
            return True
        footprint = footprints_of(box)
        parts = shapely.get_parts(self._walkable.difference(shapely.buffer(footprint, WAY_WIDTH / 2, quad_segs=2)))
        reached = shapely.intersects(self._goals[:, None], parts)
        is_reached = shapely.dwithin(parts, footprint, WAY_WIDTH)
        if name in _FRONTS and not (reached & is_reached if self._joined.any() else is_reached).any():
            return False
        return bool(((reached @ reached.T) >= self._joined).all())

    @cached_property
    def _standing(self) -> NamedBoxes:
        return self._pieces.where(self._pieces.boxes[:, BOTTOM] < 0.3)

    @cached_property
    def _walkable(self) -> shapely.Geometry:
        """Where the middle of a person can be."""
        free = self._floor.difference(shapely.union_all(footprints_of(self._standing.boxes)))
        return free.buffer(-WAY_WIDTH / 2, quad_segs=2)

    @cached_property
    def _goals(self) -> NDArray[np.object_]:
        used = footprints_of(self._standing.boxes[self._standing.among(frozenset(_FRONTS))])
        return np.append(footprints_of(self._passages), shapely.buffer(used, WAY_WIDTH, quad_segs=2))

    @cached_property
    def _joined(self) -> Flags:
        """(goals, goals)."""
        reached = shapely.intersects(self._goals[:, None], shapely.get_parts(self._walkable))
        return reached @ reached.T
