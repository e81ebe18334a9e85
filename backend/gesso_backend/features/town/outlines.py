"""From cells to polygons in metres, and back."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from shapely import Geometry, LineString, Polygon

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.areas import TownArea

Shapes: TypeAlias = NDArray[Any]  # of shapely's geometries

STAIR = 1.2  # metres by which the cells' steps stray from the line that they stand for
PRECISION = 1 / 128  # metres, of the corners. A power of two keeps them exact in 32 bits
_BLUR, _BLUR_REACH, _STRAIGHT_ENOUGH = 2.5, 10, 0.4  # metres
SMOOTHING_MARGIN = _BLUR_REACH + 2  # metres around a tile, on which its borders depend
_ROWS = 64  # that are tested at once
_SQUARE_ENOUGH = math.tan(math.radians(14))
_NEARLY_UPRIGHT = math.radians(3)  # which counts as upright, so that a row of houses keeps to its street
_LEAST_SLANT = 10  # metres. A shorter wall that runs at a slant is only a rounded corner


def trace(values: Bytes, area: TownArea) -> tuple[Shapes, Bytes]:
    """Polygons that cover the area with no gap or overlap, and the value that each stands for."""
    return _between(_borders(values, area), values, area)


def trace_smoothly(values: Bytes, area: TownArea, tile: TownArea) -> tuple[Shapes, Bytes]:
    """As `trace`, for one tile of the area. A border is smoothed once, for the polygons on both its sides.

    It is blurred along its length, which keeps a narrow street's width, and then simplified. Where it leaves the tile
    it stays, so that it meets its other part in the next one.
    """
    around, frame = tile.grown(SMOOTHING_MARGIN).within(area), shapely.box(*tile.bounds)
    near = values[area.cells_of(around)]
    blurred = np.array([*map(_blurred, _borders(near, around))], object)
    crosses = ~shapely.covers(frame, blurred) & shapely.intersects(frame, blurred)
    borders = shapely.get_parts([*blurred[~crosses], *(blurred[crosses] & frame), *(blurred[crosses] - frame)])
    borders = borders[shapely.length(borders) > 0]
    polygons, found = _between(shapely.simplify(borders, _STRAIGHT_ENOUGH), near, around)
    parts, owners = shapely.get_parts(shapely.intersection(polygons, frame, grid_size=PRECISION), return_index=True)
    has_area = shapely.area(parts) > 0
    return parts[has_area], found[owners[has_area]]


def _borders(values: Bytes, area: TownArea) -> Shapes:
    """The lines between cells that differ, each from one junction to the next."""
    padded = np.pad(values, 1, constant_values=255)
    across, down = padded[1:, 1:-1] != padded[:-1, 1:-1], padded[1:-1, 1:] != padded[1:-1, :-1]
    rows_and_columns = np.concatenate([_runs(across, down), _runs(down.T, across.T)[..., ::-1]])
    edges = rows_and_columns[..., ::-1] * (1, -1) + (area.west, area.north)
    on_frame = (edges[..., 0] == area.west).all(1) | (edges[..., 0] == area.east).all(1)
    on_frame |= (edges[..., 1] == area.south).all(1) | (edges[..., 1] == area.north).all(1)
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(edges[~on_frame])))


def _between(borders: Shapes, values: Bytes, area: TownArea) -> tuple[Shapes, Bytes]:
    lines = shapely.union_all([*borders, shapely.box(*area.bounds).boundary], grid_size=PRECISION)
    polygons = shapely.get_parts(shapely.polygonize([lines]))

    # By area, since a smoothed strip may lie partly beside its own cells.
    triangles, owners = triangulated(polygons)
    found = values_at(values, area, triangles.mean(1))
    votes = np.zeros((len(polygons), int(found.max()) + 1))
    np.add.at(votes, (owners, found), shapely.area(shapely.polygons(triangles)))
    return polygons, votes.argmax(1).astype(np.uint8)


def _blurred(border: LineString) -> LineString:
    """Its ends stay."""
    points, reach = shapely.get_coordinates(border.segmentize(1)), _BLUR_REACH
    blurred = gaussian_filter1d(np.pad(points, ((reach, reach), (0, 0)), "reflect", reflect_type="odd"), _BLUR, 0)
    points[1:-1] = blurred[reach + 1 : -reach - 1]
    return LineString(points)


def _runs(edges: NDArray[np.bool_], crossing: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(runs, 2 ends, row and column) of the edges along the rows. A run ends wherever a crossing edge meets it."""
    is_met, padded = (
        np.pad(crossing, ((1, 0), (0, 0))) | np.pad(crossing, ((0, 1), (0, 0))),
        np.pad(edges, ((0, 0), (1, 1))),
    )
    return np.stack([np.argwhere(is_met & padded[:, 1:]), np.argwhere(is_met & padded[:, :-1])], 1)


def triangulated(polygons: Shapes | Geometry) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """(triangles, 3, 2), anticlockwise, and each one's polygon."""
    triangles, owners = shapely.get_parts(shapely.constrained_delaunay_triangles(polygons), return_index=True)
    return shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)[:, :3], owners


def values_at(values: NDArray[Any], area: TownArea, points: NDArray[np.float64]) -> NDArray[Any]:
    rows, columns = (area.north - points[:, 1]).astype(int), (points[:, 0] - area.west).astype(int)
    return values[rows.clip(0, area.shape[0] - 1), columns.clip(0, area.shape[1] - 1)]


def cells_in(shapes: Iterable[Geometry], area: TownArea) -> NDArray[np.bool_]:
    """A map of the area, true where a cell's centre lies in any of the shapes."""
    inside = np.zeros(area.shape, bool)
    for shape in shapes:
        if shape.is_empty or min((box := box_of(shape).within(area)).shape) <= 0:
            continue
        shapely.prepare(shape)
        xs, ys, part = (
            np.arange(box.west, box.east) + 0.5,
            np.arange(box.north, box.south, -1) - 0.5,
            inside[area.cells_of(box)],
        )
        for row in range(0, len(ys), _ROWS):
            part[row : row + _ROWS] |= shapely.intersects_xy(shape, xs, ys[row : row + _ROWS, None])
    return inside


def box_of(shape: Geometry) -> TownArea:
    return TownArea(*map(math.floor, shape.bounds[:2]), *map(math.ceil, shape.bounds[2:]))


def polygons_in(shape: Geometry) -> list[Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, Polygon) and not part.is_empty]


def main_direction(walls: Geometry) -> tuple[float, float]:
    """The angle in radians that most walls run along or across, and how well they agree on it, from 0 to 1."""
    points, lines = shapely.get_coordinates(shapely.get_parts(walls), return_index=True)
    steps = np.diff(points, axis=0)[lines[1:] == lines[:-1]] @ (1, 1j)
    if not len(steps):
        return 0.0, 1.0
    mean = np.average(np.exp(4j * np.angle(steps)), weights=np.abs(steps) ** 1.5 + 1e-9)
    angle = float(np.angle(mean)) / 4
    return angle if abs(angle) > _NEARLY_UPRIGHT else 0.0, float(abs(mean))


def fitted_rectangle(polygon: Polygon) -> Polygon:
    """Its box along the axes, less the margins that it covers under half as much as it does elsewhere."""
    low, high = np.reshape(polygon.bounds, (2, 2))
    edges = np.linspace(low, high, 25)
    xs, ys = ((edges[1:] + edges[:-1]) / 2).T
    inside = shapely.intersects_xy(polygon, xs, ys[:, None])
    columns, rows = (np.flatnonzero(cover >= cover.max() / 2) for cover in (inside.sum(0), inside.sum(1)))
    return shapely.box(edges[columns[0], 0], edges[rows[0], 1], edges[columns[-1] + 1, 0], edges[rows[-1] + 1, 1])


def squared(polygon: Polygon) -> Geometry:
    """The outline of some cells, which is already turned to its main direction, with its walls along the axes."""
    shell, *holes = (_squared_ring(ring) for ring in (polygon.exterior, *polygon.interiors))
    return shell.difference(shapely.union_all(holes))


def _squared_ring(ring: shapely.LinearRing) -> Geometry:
    points = shapely.get_coordinates(Polygon(ring).simplify(STAIR))[:-1]
    steps = np.abs(np.roll(points, -1, 0) - points)
    lengths, middles = np.hypot(*steps.T), (np.roll(points, -1, 0) + points) / 2
    is_square = (steps.min(1) < _SQUARE_ENOUGH * steps.max(1)) & (steps.min(1) < 3) | (lengths < _LEAST_SLANT)
    for axis in (0, 1):
        # The walls of a run, which all keep this coordinate, move to their mean. Run 0 is the end of the last run.
        is_level = is_square & (steps.argmin(1) == axis)
        runs = np.cumsum(~np.roll(is_level, 1))
        runs[runs == 0] = runs[-1]
        weights = np.bincount(runs, lengths * is_level)[runs]
        means = np.bincount(runs, lengths * is_level * middles[:, axis])[runs] / weights.clip(1e-9)
        points[:, axis] = np.where(weights > 0, means, points[:, axis])
    return shapely.make_valid(Polygon(points), method="structure", keep_collapsed=False)
