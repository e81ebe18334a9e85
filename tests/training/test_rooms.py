"""The room model's examples, training and measures."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gesso_backend.core.rooms.boxes import PLACE, SIZE, TURN, corners_of, turned
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.models.atiss.network import ATTRIBUTES, RoomTransformer
from gesso_backend.models.atiss.pipeline import AtissProposer
from gesso_backend.models.atiss.tokens import PADDING, STOP, WALL
from tests.support import ROOT
from training.optimiser import Budget, Muon, schedule
from training.rooms import __main__, measures
from training.rooms.cleaning import cleaned
from training.rooms.dataset import FurnishedRoom
from training.rooms.examples import RoomExamples, anchors_of
from training.rooms.transformer import losses_of
from training.rooms.variants import variants_of

DATA = ROOT.parent / "shared/scenes/data/rooms"
PIECES = {
    "bed": (2, 4, 0, 1.5, 2, 0.9, 0),
    "side table": (3.05, 4.8, 0, 0.5, 0.4, 0.6, 0),
    "desk lamp": (3.05, 4.8, 0.6, 0.25, 0.25, 0.4, 0),
    "desk": (0.3, 1.5, 0, 1.2, 0.6, 0.75, np.pi / 2),
    "chair": (0.7, 1.5, 0, 0.45, 0.45, 0.9, -np.pi / 2),
}


def bedroom(**changes):
    plan = FloorPlan("bedroom", np.array([(0, 0), (4, 0), (4, 5), (0, 5)], float), NamedBoxes())
    plan = plan.with_openings(NamedBoxes(["door"], np.array([(3, 0, 0, 0.9, 0.1, 2, 0)])))
    return FurnishedRoom(plan, NamedBoxes([*(pieces := PIECES | changes)], np.array([*pieces.values()])))


def test_pieces_are_anchored_to_the_wall_behind_them_or_to_their_companions():
    assert anchors_of(bedroom()).tolist() == [2, 5, 6, 3, 8]


def test_an_examples_bins_give_its_piece_back_and_its_anchor_is_shown():
    torch.manual_seed(0)
    room, network = bedroom(), RoomTransformer()
    batch = next(RoomExamples([room], [0]).batches(600, (1, 0)))
    assert (batch.tokens.gather(1, batch.bins["anchor"][:, None]) <= WALL).all()
    assert not (batch.tokens == batch.classes[:, None])[batch.classes != STOP].any()

    examples = RoomExamples([room], [0])
    tokens, boxes = examples.tokens.expand(5, -1), examples.boxes.expand(5, -1, -1)
    assert PADDING not in tokens
    bins = dict(zip(ATTRIBUTES, examples.bins[0, 5:].T, strict=True))
    encoded = network.encode(tokens, boxes, *torch.zeros(2, 5, dtype=torch.long))
    placed = network.place(encoded, tokens[0, 5:], lambda name, _: bins[name]).double().numpy()
    assert corners_of(placed) == pytest.approx(corners_of(room.pieces.boxes), abs=0.1)
    assert placed[:, SIZE] == pytest.approx(room.pieces.boxes[:, SIZE], rel=0.03)


@torch.no_grad()
def test_a_room_that_is_moved_and_turned_gets_the_same_proposals():
    def moved(boxes):
        boxes = boxes.copy()
        boxes[:, PLACE], boxes[:, TURN] = turned(boxes[:, PLACE], 1) + 7, boxes[:, TURN] + 1
        return boxes

    torch.manual_seed(0)
    network, (plan, pieces, _) = RoomTransformer().eval(), vars(bedroom()).values()
    other = replace(
        plan, outline=turned(plan.outline, 1) + 7, openings=NamedBoxes(["door"], moved(plan.openings.boxes))
    )
    here, there = (
        AtissProposer(network, *room).propose("armchair", 8, np.random.default_rng(0), None)
        for room in ((plan, pieces), (other, replace(pieces, boxes=moved(pieces.boxes))))
    )
    assert corners_of(there) == pytest.approx(corners_of(moved(here)), abs=1e-3)


def test_training_learns_that_a_bed_comes_first():
    torch.manual_seed(0)
    network, batches = RoomTransformer(), RoomExamples([bedroom()], [0]).batches(16, (1, 0))
    optimiser = Muon(network.parameters())
    for _ in schedule(optimiser, 0.02, Budget(steps=40)):
        optimiser.step(sum(losses_of(network, next(batches)).values()))
    with torch.no_grad():
        chances = AtissProposer(network.eval(), bedroom().plan, NamedBoxes(), "generated").class_chances()
    assert chances[CLASSES.index("bed")] > 0.5


def test_the_measures_find_each_fault():
    sound = bedroom()
    faulty = bedroom(dresser=(3, 0.1, 0, 1, 0.5, 1, 0), sofa=(2, 3, 0, 2, 1, 1, 0), chair=(0.9, 1.5, 0, 0.4, 0.4, 1, 0))
    counted = measures.outside, measures.colliding, measures.doors_blocked, measures.chairs_facing_a_table
    assert [[each(room).sum() for each in counted] for room in (sound, faulty)] == [[0, 0, 0, 1], [1, 2, 1, 0]]
    assert measures.backs_at_a_wall(faulty).tolist() == [True, False]
    assert measures.class_divergence([sound], [sound]) == 0 < measures.class_divergence([sound], [faulty])


def test_a_counter_round_a_corner_becomes_straight_units_and_a_varied_room_stays_sound():
    room = replace(bedroom(), pieces=NamedBoxes(["counter"], np.array([(1, 4, 0, 2, 2, 0.9, 0)])))
    units = cleaned(room, "generated")
    assert sorted(units.pieces.boxes[:, SIZE].tolist()) == [pytest.approx((each, 0.62, 0.92)) for each in (1.38, 2)]
    square = FloorPlan("bedroom", np.array([(0, 0), (5, 0), (5, 5), (0, 5)], float), NamedBoxes())
    variants = variants_of(bedroom(), [square], 6, np.random.default_rng(0))
    assert sum("chair" in other.pieces.classes for other in variants) > 3
    for other in variants:
        assert measures.chairs_facing_a_table(other).all()
        assert not (measures.outside(other).any() or measures.colliding(other).any())
        assert measures.backs_at_a_wall(other).all()


@pytest.mark.slow
@pytest.mark.skipif(not DATA.is_dir(), reason="needs the rooms")
def test_the_commands_train_and_score(tmp_path, capsys):
    __main__.main(["train", str(DATA), str(tmp_path), "--seconds", "5"])
    __main__.main(["score", str(DATA), str(tmp_path), "--rooms", "2"])
    assert "| The real layout | 0.0% | 0.0% | 0.0% | 100.0% |" in capsys.readouterr().out
