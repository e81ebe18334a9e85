"""From plans that the tests make to polygons, buildings and repairs."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage
from shapely import affinity

from gesso_backend.core.errors import GessoError
from gesso_backend.core.towns import areas
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, CLASSES, GRASS, GROUND, ROAD, STYLES, WATER
from gesso_backend.features.town import outlines
from gesso_backend.features.town.blockout import block_out
from gesso_backend.features.town.repair import repair
from gesso_backend.features.town.spec import BAY, FACADE, STOREY, TownOptions

AREA = TownArea(-30, 10, 42, 70)
FRAME = shapely.box(*AREA.bounds)


def plan_of(classes):
    return TownPlan(classes.astype(np.uint8), np.zeros(AREA.shape, np.uint8), AREA)


def tiles_of(metres):
    return mock.patch.object(areas, "TILE", metres)


def blotches(seed, blur):
    fields = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, *AREA.shape)), (0, blur, blur))
    return np.array([GROUND, GRASS, WATER, ROAD, BUILDING, BUILDING], np.uint8)[fields.argmax(0)]


def built(plan, style="old town", barred=None):
    barred = np.zeros(AREA.shape, bool) if barred is None else barred
    return block_out(plan, barred, TownOptions(style=style, seed=1))


def each_mesh(meshes):
    """Its positions, and each face's vertices and UVs."""
    ends = meshes.counts.cumsum(0)
    for start, end in zip(ends - meshes.counts, ends, strict=True):
        vertices, faces, corners = map(slice, start, end)
        cuts = meshes.sizes[faces].cumsum()[:-1]
        yield meshes.positions[vertices], np.split(meshes.corners[corners], cuts), np.split(meshes.uvs[corners], cuts)


def covered(positions, faces):
    return shapely.union_all([shapely.Polygon(positions[face, :2]).buffer(0) for face in faces])


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0, 1, 4]), st.booleans())
def test_traced_polygons_cover_the_area_once(seed, blur, smoothed):
    classes, area = blotches(seed, blur)[:24, :30], TownArea(-7, 3, 23, 27)
    polygons, values = outlines.trace_smoothly(classes, area, area) if smoothed else outlines.trace(classes, area)
    assert shapely.is_valid(polygons).all()
    assert shapely.area(polygons).sum() == pytest.approx(classes.size) == shapely.union_all(polygons).area
    if not smoothed:
        for one in np.unique(classes):
            assert (outlines.cells_in(polygons[values == one], area) == (classes == one)).all()


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([2, 4, 9]), st.sampled_from(STYLES), st.sampled_from([32, 256]))
def test_buildings_are_closed_and_clear_of_all_else_and_uvs_are_metres(seed, blur, style, tile):
    barred = outlines.cells_in([keep_out := shapely.Point(0, 40).buffer(9)], AREA)
    with tiles_of(tile):
        result = built(plan_of(blotches(seed, blur)), style, barred)
    ground = {CLASSES.index(name): next(each_mesh(meshes)) for name, meshes in result.ground.items()}
    taken = shapely.union_all([keep_out.buffer(-1), *(covered(*ground[one][:2]) for one in {ROAD, WATER} & {*ground})])
    assert not shapely.contains_xy(taken, *result.trees[:, :2].T).any()
    for positions, faces, _ in each_mesh(result.buildings):
        edges = Counter(edge for face in faces for edge in zip(face, np.roll(face, 1), strict=True))
        assert all(count == 1 and (end, start) in edges for (start, end), count in edges.items())
        footprint = covered(positions, faces)
        assert footprint.intersection(taken).area < 1e-3
        assert FRAME.covers(footprint)
        taken = taken.union(footprint)
    for positions, faces, uvs in (*each_mesh(result.buildings), *ground.values()):
        for face, own in zip(faces[::7], uvs[::7], strict=True):
            lengths = (np.linalg.norm(np.diff(each, axis=0), axis=1) for each in (positions[face], own))
            assert next(lengths) == pytest.approx(next(lengths), abs=0.02)


@settings(max_examples=8)
@given(st.integers(0, 1000))
@example(239)
def test_tiles_leave_the_ground_as_it_would_be_whole(seed):
    classes = blotches(seed, 4)
    whole, values = outlines.trace_smoothly(classes, AREA, AREA)
    with tiles_of(32):
        traced = [outlines.trace_smoothly(classes, AREA, tile) for tile in AREA.tiles()]
    parts, own = map(np.concatenate, zip(*traced, strict=True))
    assert shapely.area(parts).sum() == pytest.approx(classes.size)
    for one in np.unique(values):
        difference = shapely.union_all(parts[own == one]) ^ shapely.union_all(whole[values == one])
        assert difference.buffer(-0.7).is_empty


def test_a_house_on_the_corner_of_four_tiles_is_one_house():
    with tiles_of(40):
        result = built(plan_of(outlines.cells_in([shapely.box(0, 36, 14, 44)], AREA) * BUILDING), "suburb")
    assert result.buildings.counts[:, 0].tolist() == [10]


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([0, 12, 31]))
def test_no_window_is_cut_by_a_corner_or_by_the_eaves(seed, height):
    plan = plan_of(blotches(seed, 6))
    plan.heights[plan.classes == BUILDING] = height
    meshes = built(plan).buildings
    corners = meshes.uvs[np.repeat(meshes.slots, meshes.sizes) == FACADE]
    assert len(corners)
    assert (np.abs(corners[:, 0] % BAY - BAY / 2) > 0.74).all()
    assert (corners[:, 1] % STOREY < 1).all()


@pytest.mark.parametrize("degrees", [0, 20, 45, 65])
def test_a_house_at_any_angle_has_four_walls_and_a_gable(degrees):
    house = affinity.rotate(shapely.box(0, 36, 14, 44), degrees)
    ((positions, faces, _),) = each_mesh(
        built(plan_of(outlines.cells_in([house], AREA) * BUILDING), "suburb").buildings
    )
    assert len(positions) == 10
    assert covered(positions, faces).hausdorff_distance(house) < 1.2


def test_a_slanted_street_has_no_stairs():
    street = shapely.LineString([(-40, 12), (50, 61)]).buffer(4)
    polygons, values = outlines.trace_smoothly(outlines.cells_in([street], AREA).astype(np.uint8), AREA, AREA)
    (road,) = polygons[values == 1]
    assert len(road.exterior.coords) <= 12
    assert road.hausdorff_distance(street & FRAME) < 1


def test_a_building_has_the_height_that_the_plan_gives():
    plan = plan_of(outlines.cells_in([shapely.box(0, 30, 20, 50)], AREA) * BUILDING)
    plan.heights[plan.classes == BUILDING] = 45
    assert built(plan, "downtown").buildings.positions[:, 2].max() == pytest.approx(45, rel=0.2)


@pytest.mark.parametrize("between_is_free", [True, False])
def test_repair_bridges_a_gap_and_clears_specks_but_changes_nothing_that_is_given(between_is_free):
    classes, is_free = np.zeros(AREA.shape, np.uint8), np.ones(AREA.shape, bool)
    classes[20:26, :25] = classes[22:28, 45:] = ROAD
    classes[:, 32:38], is_free[:, 32:38] = WATER, between_is_free
    classes[5, 5] = classes[50, 5] = BUILDING
    is_free[50, 5], before = False, classes.copy()
    repair(classes, is_free)
    assert (classes[~is_free] == before[~is_free]).all()
    assert classes[5, 5] == GROUND
    assert ndimage.label(np.isin(classes, (ROAD, BRIDGE)))[1] == (1 if between_is_free else 2)
    assert (classes == BRIDGE).any() == between_is_free


@pytest.mark.parametrize("is_joined", [True, False])
def test_repair_links_two_roads_only_if_they_do_not_meet_in_a_far_tile(is_joined):
    classes = np.zeros((60, 900), np.uint8)
    classes[10:16] = classes[40:46] = ROAD
    classes[10:46, -6:] |= np.uint8(ROAD * is_joined)
    before = classes.copy()
    repair(classes, np.ones(classes.shape, bool))
    assert ndimage.label(classes == ROAD)[1] == 1
    assert ndimage.label(classes != before)[1] == (0 if is_joined else 1)


@pytest.mark.parametrize("size", [300, "300", (300, 300.0), "300x300", ["300", "300"], "300, 300"])
def test_a_size_can_be_written_in_several_ways(size):
    assert TownOptions(size=size).size == (300, 300)


@pytest.mark.parametrize("size", [10**9, 0, -64, (64, 64, 64), "large", "", None, 64.5, float("nan"), True, "9" * 5000])
def test_an_absurd_size_is_refused(size):
    with pytest.raises(GessoError, match="Size must be"):
        TownOptions(size=size)
