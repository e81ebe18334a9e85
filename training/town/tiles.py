"""From vector tiles of zoom 14, in the OpenMapTiles schema, to a ground plan.

The grouping into classes, the widths of the lines and the pavements beside streets are model-labelled.
"""

import csv
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from shapely import Geometry, affinity

from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, CLASSES, GROUND, PAVEMENT, RAIL, ROAD, STYLES, WATER
from gesso_backend.features.town.outlines import box_of, cells_in

ZOOM, SIDE = 14, 1024

_EARTH = 6378137  # the radius of Web Mercator, in metres
_COVERS = {"grass": "grass", "wetland": "grass", "wood": "wood", "farmland": "field"}
_COVERS |= dict.fromkeys(("pitch", "cemetery"), "grass")
# Widths, in metres.
_WATERWAYS = {"river": 10, "canal": 6, "stream": 2, "drain": 2, "ditch": 2}
_STREETS = {"motorway": 12, "trunk": 12, "primary": 12, "secondary": 10, "tertiary": 8, "minor": 6, "service": 4}
_PATHS = {"pedestrian": 6, "path": 2, "track": 3}
_RAILS = dict.fromkeys(("rail", "transit", "light_rail", "narrow_gauge", "subway", "tram"), 4)
_PAVEMENT, _UNPAVED = 2, ("motorway", "service")
_UNKNOWN_HEIGHTS = (3.66, 5)  # what tilemaker and OpenMapTiles give a building that has neither a height nor storeys

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MapFeature:
    layer: str
    shape: Geometry  # in metres from the centre
    tags: dict[str, Any]


@dataclass(frozen=True)
class MapPlace:
    """The centre of a plan."""

    latitude: float
    longitude: float
    style: str
    held_out: bool = False
    lane: float = _STREETS["minor"]  # the width of a residential street, in metres
    turn: float | None = None  # degrees anticlockwise. Without it, the main streets are turned onto the grid


def read_places(path: Path) -> list[MapPlace]:
    """From a CSV file whose columns are named as the fields. Any others, such as a name, are passed over."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    places = []
    for number, row in enumerate(rows, 2):
        try:
            numbers = {name: float(row[name]) for name in ("latitude", "longitude", "lane", "turn") if row.get(name)}
            places.append(place := MapPlace(style=row["style"], held_out=row.get("held_out") == "yes", **numbers))
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"Row {number} of {path.name} needs a latitude and a longitude in degrees, and a style."
            ) from None
        if place.style not in STYLES:
            raise ValueError(f"The style in row {number} of {path.name} must be one of {', '.join(STYLES)}.")
    if not places:
        raise ValueError(f"{path.name} lists no places.")
    return places


def convert(tiles: Path, place: MapPlace) -> TownPlan:
    if not (features := list(_read(tiles, place.latitude, place.longitude))):
        raise ValueError(
            f"The tiles in {tiles} show nothing at latitude {place.latitude}, longitude {place.longitude}."
        )
    turn = _turn_to_grid(features) if place.turn is None else place.turn
    plan = TownPlan.undecided(TownArea(-SIDE // 2, -SIDE // 2, SIDE // 2, SIDE // 2))
    plan.classes[:] = GROUND
    coats = [coat for feature in features for coat in _coats(feature, place.lane)]
    for _, height, of_class, shape in sorted(coats, key=lambda coat: coat[:2]):
        turned = affinity.rotate(shape, turn, (0, 0))
        if not turned.is_empty and min((box := box_of(turned).within(plan.area)).shape) > 0:
            cells, inside = plan.area.cells_of(box), cells_in([turned], box)
            plan.classes[cells][inside], plan.heights[cells][inside] = of_class, height
    return plan


def _read(tiles: Path, latitude: float, longitude: float) -> Iterator[MapFeature]:
    scale = math.cos(math.radians(latitude))
    centre = _EARTH * np.array([math.radians(longitude), math.asinh(math.tan(math.radians(latitude)))])
    reach, tile_side = SIDE * 0.75 / scale, 2 * math.pi * _EARTH / 2**ZOOM  # which covers the square at any turn
    first, last = (((centre * (1, -1) + step) // tile_side).astype(int) + 2 ** (ZOOM - 1) for step in (-reach, reach))
    for column in range(first[0], last[0] + 1):
        for row in range(first[1], last[1] + 1):
            if not (files := sorted((tiles / str(ZOOM) / str(column)).glob(f"{row}.*"))):
                log.warning("There is no tile %d/%d/%d, so any part of the plan there is bare.", ZOOM, column, row)
            for file in files:
                for layer, shape, tags in _read_tile(file):
                    yield MapFeature(layer, shapely.transform(shape, lambda points: (points - centre) * scale), tags)


def _read_tile(file: Path) -> Iterator[tuple[str, Geometry, dict[str, Any]]]:
    """In Web Mercator."""
    wanted = {"landcover", "landuse", "water", "waterway", "transportation", "building"}
    for layer in sorted(wanted.intersection(pyogrio.list_layers(file)[:, 0])):
        # GDAL's clipping fails on the polygons that cross themselves, which tiles often have.
        facts, _, shapes, columns = pyogrio.raw.read(file, layer=layer, CLIP="NO")
        for shape, *values in zip(shapely.from_wkb(shapes, on_invalid="ignore"), *columns, strict=True):
            if shape:
                yield layer, shape, dict(zip(facts["fields"], values, strict=True))


def _coats(feature: MapFeature, lane: float) -> Iterator[tuple[int, int, int, Geometry]]:
    """What a feature covers: its place in the order of drawing, a height, a class and a shape."""
    layer, shape, kind = feature.layer, feature.shape, feature.tags.get("class")
    if feature.tags.get("brunnel") == "tunnel":
        return

    def wide(metres: float) -> Geometry:
        return shape if shape.area else shape.buffer(metres / 2)

    if layer == "building":
        height = np.nan_to_num(feature.tags.get("render_height") or 0)
        yield 7, 0 if np.isclose(height, _UNKNOWN_HEIGHTS).any() else round(np.clip(height, 0, 255)), BUILDING, shape
    elif layer in ("landcover", "landuse") and kind in _COVERS:
        yield 0, 0, CLASSES.index(_COVERS[kind]), shape
    elif layer == "water" or (layer == "waterway" and kind in _WATERWAYS):
        yield 1, 0, WATER, wide(_WATERWAYS.get(str(kind), 0))
    elif layer == "transportation" and kind in (widths := _STREETS | _PATHS | _RAILS):
        width = lane if kind == "minor" else widths[kind]
        paved = width + 2 * _PAVEMENT * (kind in _STREETS and kind not in _UNPAVED)
        if feature.tags.get("brunnel") == "bridge":
            yield 6, 0, BRIDGE, wide(paved)
        elif kind in _STREETS:
            yield from ((2, 0, PAVEMENT, wide(paved)), (5, 0, ROAD, wide(width)))
        else:
            yield (3, 0, PAVEMENT, wide(width)) if kind in _PATHS else (4, 0, RAIL, wide(width))


def _turn_to_grid(features: list[MapFeature]) -> float:
    """In degrees, by the direction in which the streets run furthest."""
    streets = [each.shape for each in features if each.layer == "transportation" and each.tags.get("class") in _STREETS]
    points, lines = shapely.get_coordinates(shapely.get_parts(np.array(streets, object)), return_index=True)
    is_step = (lines[1:] == lines[:-1]) & (np.linalg.norm(points[1:], axis=1) < SIDE / 2)
    steps, turns = np.diff(points, axis=0)[is_step] @ (1, 1j), np.arange(0, 90, 0.25)
    misses = (np.angle(steps, deg=True) + turns[:, None] + 45) % 90 - 45
    return float(turns[(np.exp(-((misses / 2) ** 2)) @ np.abs(steps)).argmax()])
