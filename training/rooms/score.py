"""The model beside its baselines, on the floors of the held-out generated rooms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
import torch

from gesso_backend.core.rooms.boxes import PLACE, TURN, Boxes, Flags
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.features.furnish.arranging import CANDIDATES, MOST_PIECES, Arranger
from gesso_backend.features.furnish.refusals import Refusals
from gesso_backend.features.furnish.survey import Survey
from gesso_backend.models.atiss.checkpoints import load_network
from gesso_backend.models.atiss.network import RoomTransformer
from gesso_backend.models.atiss.pipeline import AtissProposer
from gesso_backend.models.atiss.tokens import SOURCES, STOP
from training.rooms import measures
from training.rooms.cleaning import cleaned
from training.rooms.dataset import FurnishedRoom, load_rooms

Method = Callable[[FurnishedRoom], NamedBoxes]
_AS_IT_RUNS = "With habits, as Gesso runs it, on every third floor"
_FAULTS = measures.outside, measures.colliding, measures.doors_blocked, measures.backs_at_a_wall


@dataclass(frozen=True)
class _Imitator:
    """The network as a `FurniturePlacer` that imitates either source."""

    network: RoomTransformer
    source: str

    def read_room(self, plan: FloorPlan, pieces: NamedBoxes) -> AtissProposer:
        return AtissProposer(self.network, plan, pieces, self.source)


@torch.inference_mode()
def score(data: Path, weights: Path, most: int, seed: int) -> Iterator[str]:
    """The lines of two tables in Markdown. `most` limits the rooms."""
    network, rng, stored = load_network(weights), np.random.default_rng(seed), load_rooms(data, "generated")
    rooms = [room for room in stored if room.held_out][:most]
    placers = {f"The model, as the {source} rooms": _Imitator(network, source) for source in SOURCES}

    yield f"| On {len(rooms)} floors, before refusals | Outside | Colliding | Doors blocked | Backs at a wall |"
    methods: dict[str, Method] = {
        "The real layout": lambda room: room.pieces,
        "Its own objects, placed at random": partial(_at_random, rng),
        "The nearest training room, stretched": partial(_nearest, [room for room in stored if not room.held_out]),
    }
    for label, method in (methods | {label: partial(_unrefused, one, rng) for label, one in placers.items()}).items():
        made = [replace(room, pieces=method(room)) for room in rooms]
        yield _row(label, *(_share(fault, made) for fault in _FAULTS))

    rooms = [cleaned(room, "generated") for room in rooms]
    designed = [cleaned(room, "designed") for room in load_rooms(data, "designed") if room.held_out]
    yield "\n| After refusals | Faults | On the floor | In all | Divergence: generated | designed | Chairs at a table |"
    methods = {"The real layout": lambda room: room.pieces, "Its own objects, at random": partial(_refused, rng)}
    methods |= {label: partial(_arranged, placer, rng, False) for label, placer in placers.items()}
    methods[_AS_IT_RUNS] = partial(_arranged, _Imitator(network, "designed"), rng, True)
    for label, method in methods.items():
        made = [replace(room, pieces=method(room)) for room in rooms[:: 3 if label == _AS_IT_RUNS else 1]]
        faults = sum(fault(room).sum() for fault in _FAULTS[:3] for room in made)
        counts = np.mean([(len(room.standing()), len(room.pieces)) for room in made], 0).round(1)
        divergences = (f"{measures.class_divergence(made, real):.3f}" for real in (rooms, designed))
        yield _row(label, faults, *counts, *divergences, _share(measures.chairs_facing_a_table, made))


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _share(measure: Callable[[FurnishedRoom], Flags], rooms: Sequence[FurnishedRoom]) -> str:
    flags = np.concatenate([measure(room) for room in rooms])
    return f"{flags.mean():.1%}" if len(flags) else "none"


def _scattered(rng: np.random.Generator, plan: FloorPlan, boxes: Boxes) -> Boxes:
    """With their middles anywhere on the floor, and turned by any quarter."""
    places = rng.uniform(plan.outline.min(0), plan.outline.max(0), (40 * len(boxes), 2))
    boxes = boxes.copy()
    boxes[:, PLACE] = places[shapely.contains_xy(shapely.Polygon(plan.outline), places)][: len(boxes)]
    boxes[:, TURN] = rng.integers(4, size=len(boxes)) * np.pi / 2
    return boxes


def _at_random(rng: np.random.Generator, room: FurnishedRoom) -> NamedBoxes:
    return replace(room.pieces, boxes=_scattered(rng, room.plan, room.pieces.boxes))


def _nearest(training: Sequence[FurnishedRoom], room: FurnishedRoom) -> NamedBoxes:
    """Of its type, by the sides of the floor's box. The pieces move apart and keep their sizes."""
    alike = [other for other in training if other.plan.room_type == room.plan.room_type]
    sides = np.array([other.plan.outline.max(0) for other in alike])
    index = int(np.abs(sides - room.plan.outline.max(0)).sum(1).argmin())
    boxes = alike[index].pieces.boxes.copy()
    boxes[:, PLACE] *= room.plan.outline.max(0) / sides[index]
    return replace(alike[index].pieces, boxes=boxes)


def _unrefused(placer: _Imitator, rng: np.random.Generator, room: FurnishedRoom) -> NamedBoxes:
    """One draw for each piece, exactly where the model puts it."""
    pieces = NamedBoxes()
    while len(pieces) < MOST_PIECES:
        proposer = placer.read_room(room.plan, pieces)
        if (index := rng.choice(STOP + 1, p=proposer.class_chances())) == STOP:
            break
        pieces += NamedBoxes([CLASSES[index]], proposer.propose(CLASSES[index], 1, rng, None))
    return pieces


def _refused(rng: np.random.Generator, room: FurnishedRoom) -> NamedBoxes:
    pieces = NamedBoxes()
    for name, box in zip(room.pieces.classes, room.pieces.boxes, strict=True):
        refusals = Refusals(shapely.Polygon(room.plan.outline), room.plan.openings, pieces)
        boxes = refusals.settled(name, _scattered(rng, room.plan, np.tile(box, (CANDIDATES, 1))))
        if (allowed := refusals.first_allowed(name, boxes)) is not None:
            pieces += NamedBoxes([name], allowed[None])
    return pieces


def _arranged(placer: _Imitator, rng: np.random.Generator, has_habits: bool, room: FurnishedRoom) -> NamedBoxes:
    survey = Survey(shapely.Polygon(room.plan.outline), room.plan, [])
    return Arranger(placer, survey, rng, has_habits=has_habits).furnish(NamedBoxes())
