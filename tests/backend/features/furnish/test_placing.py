"""The survey and the refusals, without a model."""

import itertools

import numpy as np
import pytest
import shapely

from gesso_backend.core.rooms.boxes import BOTTOM, WIDTH, along, corners_of, gaps_behind, moved_back, tops_of
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from gesso_backend.features.furnish import habits
from gesso_backend.features.furnish.refusals import Refusals, footprints_of
from gesso_backend.features.furnish.spec import RoomGeometry, SentBoxes, plain_room
from gesso_backend.features.furnish.survey import survey

HALL = shapely.box(0, 0, 6, 2)


def boxes(*rows):
    """Each with its name, and its turn in degrees."""
    return NamedBoxes(
        [row[0] for row in rows], np.array([row[1:] for row in rows]).reshape(-1, 7) * ([1] * 6 + [np.pi / 180])
    )


OPENINGS = boxes(("door", 0, 1, 0, 0.9, 0, 2, 90), ("door", 6, 1, 0, 0.9, 0, 2, -90), ("window", 4, 2, 0.9, 1, 0, 1, 0))
DRESSER = boxes(("dresser", 2, 1.75, 0, 1, 0.5, 0.8, 0))


def wall(start, end, bottom=0.0, top=2.6):
    corners = np.array([(*start, bottom), (*end, bottom), (*end, top), (*start, top)])
    return corners[[(0, 1, 2), (0, 2, 3)],]


def surveyed(floor, walls):
    triangles = shapely.get_coordinates(shapely.constrained_delaunay_triangles(floor)).reshape(-1, 4, 2)[:, :3]
    return survey(RoomGeometry(triangles, np.concatenate([np.zeros((0, 3, 3)), *walls]), SentBoxes()), "bedroom")


def star(rng):
    turns = np.linspace(0, 2 * np.pi, count := rng.integers(5, 12), endpoint=False)
    return np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(2.5, 5, (count, 1))


@pytest.mark.parametrize(
    ("piece", "is_allowed"),
    [
        (("armchair", 4, 0.4, 0, 0.8, 0.8, 0.9, 180), True),
        (("armchair", 4, 0.3, 0, 0.8, 0.8, 0.9, 180), False),  # through the wall
        (("ottoman", 2.6, 1.8, 0, 0.4, 0.4, 0.4, 0), False),  # in the dresser
        (("ottoman", 2, 1.2, 0, 0.4, 0.4, 0.4, 0), False),  # in front of its drawers
        (("ottoman", 0.5, 1.3, 0, 0.4, 0.4, 0.4, 0), False),  # in a door
        (("dresser", 4, 1.8, 0, 1, 0.4, 1.0, 0), True),
        (("dresser", 4, 1.8, 0, 1, 0.4, 1.8, 0), False),  # over the window
        (("dresser", 4, 1.0, 0, 1, 0.4, 1.0, 0), False),  # at no wall
        (("dining table", 4, 0.6, 0, 1, 1.2, 0.7, 0), True),
        (("dining table", 4, 1.0, 0, 1, 1.2, 0.7, 0), False),  # across the way between the doors
        (("desk lamp", 2, 1.75, 0.8, 0.3, 0.3, 0.4, 0), True),
        (("desk lamp", 2.5, 1.75, 0.8, 0.3, 0.3, 0.4, 0), False),  # half off the dresser
        (("desk lamp", 4, 0.3, 0, 0.3, 0.3, 0.4, 0), False),  # on the floor
        (("painting", 2, 1.98, 1.3, 0.6, 0.04, 0.6, 0), True),
        (("painting", 2, 1.5, 1.3, 0.6, 0.04, 0.6, 0), False),  # in the air
    ],
)
def test_refusals(piece, is_allowed):
    allowed = Refusals(HALL, OPENINGS, DRESSER).first_allowed(piece[0], boxes(piece).boxes)
    assert (allowed is not None) == is_allowed


def test_pieces_settle_against_walls_units_and_tables():
    others = boxes(("sink", 2, 1.7, 0, 1, 0.6, 0.9, 0), ("desk", 4, 0.3, 0, 1, 0.6, 0.7, 180))
    refusals = Refusals(HALL, OPENINGS, others)
    (counter,) = refusals.settled("counter", boxes(("counter", 3.1, 1.5, 0, 1, 0.6, 0.9, 0)).boxes)
    (chair,) = refusals.settled("chair", boxes(("chair", 4, 0.6, 0, 0.4, 0.4, 0.9, 0)).boxes)
    assert (counter[:2], chair[:2]) == (pytest.approx((3, 1.7)), pytest.approx((4, 0.82), abs=0.021))


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_proposed_nothing_allowed_leaves_the_room_or_collides(seed):
    rng = np.random.default_rng(seed)
    floor, pieces = shapely.Polygon(star(rng)), NamedBoxes()
    for name in rng.choice(["sofa", "chair", "dining table", "counter", "ottoman"], 25).tolist():
        proposed = rng.uniform((-5, -5, 0, 0.3, 0.3, 0.3, 0), (5, 5, 0, 2, 1, 2, 7), (32, 7))
        refusals = Refusals(floor, NamedBoxes(), pieces)
        if (box := refusals.first_allowed(name, refusals.settled(name, proposed))) is not None:
            pieces += NamedBoxes([name], box[None])
    footprints = shapely.buffer(footprints_of(pieces.boxes), -0.005)
    assert len(pieces) > 5
    assert shapely.covers(floor, footprints).all()
    assert not any(one.intersects(other) for one, other in itertools.combinations(footprints, 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_box_that_moves_back_by_its_gap_just_touches_the_outline(seed):
    rng = np.random.default_rng(seed)
    outline, start = star(rng), rng.uniform((-0.5, -0.5, 0, 0.2, 0.2, 1, 0), (0.5, 0.5, 0, 1.5, 1, 1, 7), (20, 7))
    gaps = gaps_behind(start, FloorPlan("bedroom", outline, NamedBoxes()).walls()).min(1)
    start[:, WIDTH] -= 0.02
    for beyond, is_inside in ((-1e-4, True), (1e-4, False)):
        assert (
            shapely.covers(shapely.Polygon(outline), footprints_of(moved_back(start, gaps + beyond))) == is_inside
        ).all()


@pytest.mark.parametrize("seed", range(4))
def test_holes_in_walls_at_any_angle_are_found(seed):
    outline = star(np.random.default_rng(seed))
    holes, walls, expected = {1: ("door", 0, 2.05), 3: ("window", 0.9, 2)}, [], NamedBoxes()
    for number, (start, end) in enumerate(zip(outline, np.roll(outline, -1, 0), strict=True)):
        left, right = (start + (end - start) * share / np.linalg.norm(end - start) for share in (0.3, 1.2))
        name, bottom, top = holes.get(number, ("", 0, 0))
        walls += [wall(start, left), wall(left, right, 0, bottom), wall(left, right, top), wall(right, end)]
        expected += NamedBoxes([name], along(left[None], right[None], bottom, top)) if name else NamedBoxes()
    found = surveyed(shapely.Polygon(outline), walls).plan.openings
    assert sorted(found.classes) == expected.classes
    in_order = found.boxes[np.argsort(found.classes)]
    assert corners_of(in_order) == pytest.approx(corners_of(expected.boxes), abs=0.06)
    assert (*in_order[:, BOTTOM], *tops_of(in_order)) == pytest.approx((0, 0.9, 2.05, 2), abs=0.06)


def test_a_wall_with_a_door_parts_a_floor_and_a_beam_does_not():
    outer = [wall(*ends) for ends in itertools.pairwise(shapely.box(0, 0, 7, 4).exterior.coords)]
    inner = [wall((4, 0), (4, 1)), wall((4, 1), (4, 1.9), 2.05), wall((4, 1.9), (4, 4)), wall((2, 0), (2, 4), 2.2)]
    room = surveyed(shapely.box(0, 0, 7, 4), outer + inner)
    assert (room.floor.area, room.plan.openings.classes) == (pytest.approx(16, abs=0.1), ["door"])
    assert "2 rooms" in room.notes[0]


def test_a_side_without_a_wall_is_open_but_a_bare_floor_is_walled():
    three = [wall(*ends) for ends in itertools.pairwise([(0, 0), (0, 4), (5, 4), (5, 0)])]
    assert surveyed(shapely.box(0, 0, 5, 4), three).plan.openings.classes == ["no wall"]
    assert surveyed(shapely.box(0, 0, 5, 4), []).plan.openings.classes == []
    assert survey(plain_room(5, 4), "bedroom").plan.openings.classes == ["door", "window"]


def test_the_model_sees_few_walls_of_a_round_room_and_its_pillar():
    room = surveyed(shapely.Point(0, 0).buffer(6, quad_segs=64).difference(shapely.Point(1, 1).buffer(0.3)), [])
    assert (len(room.plan.outline) <= 40, [len(hole) for hole in room.plan.holes]) == (True, [4])


def test_a_television_faces_the_sofa_and_nothing_tall_comes_between():
    floor, sofa = shapely.box(0, 0, 5, 4), boxes(("sofa", 2, 3.5, 0, 2, 1, 0.8, 0))
    screens = boxes(*(("television", x, 0.1, 1, 1, 0.1, 0.6, turn) for x, turn in ((2, 180), (2, 0), (4, 180))))
    assert habits.is_usual("television", screens.boxes, sofa, floor).tolist() == [True, False, False]
    tables = boxes(("dining table", 2, 1.5, 0, 1, 1, 0.8, 0), ("dining table", 3.8, 1.5, 0, 1, 1, 0.8, 0))
    assert habits.is_usual("dining table", tables.boxes, sofa + screens.where(slice(1)), floor).tolist() == [
        False,
        True,
    ]
