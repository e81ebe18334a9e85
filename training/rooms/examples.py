"""Training examples: part of a room, and the piece that comes next with the anchor from which it is placed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gesso_backend.core.rooms import furniture
from gesso_backend.core.rooms.boxes import (
    BOTTOM,
    FOOTPRINT,
    HEIGHT,
    PLACE,
    SIZE,
    TURN,
    corners_of,
    distances_to,
    gaps_behind,
    seen_from,
    tops_of,
)
from gesso_backend.core.rooms.floor_plans import ROOM_TYPES
from gesso_backend.models.atiss import tokens as vocabulary
from gesso_backend.models.atiss.network import ATTRIBUTES
from gesso_backend.models.atiss.tokens import LEVEL_STEP, LEVELS, ON_ANCHOR, PADDING, SIZES, STOP, TURNS, WALL, Placing
from training.rooms.dataset import FurnishedRoom

_UNITS = tuple(furniture.UNITS)
# By class: the classes that it goes with, and the widest gap in metres at which one of them is its anchor.
_COMPANIONS = {
    "armchair": (("coffee table",), 1.3),
    "chair": (("dining table", "desk"), 0.5),
    "clothes dryer": (("washing machine",), 0.3),
    "coffee table": (("sofa",), 2.0),
    "counter": (_UNITS, 0.12),
    "floor lamp": (("sofa", "armchair"), 0.6),
    "fridge": (_UNITS, 0.2),
    "garbage can": (("desk", "toilet", *_UNITS), 0.3),
    "mirror": (("sink", "dresser"), 0.1),
    "ottoman": (("sofa", "armchair"), 1.0),
    "painting": (("bed", "sofa", "dresser", "desk"), 0.15),
    "side table": (("bed", "sofa", "armchair"), 0.5),
    "sink": (_UNITS, 0.12),
    "stool": (("dining table", "desk", "counter"), 0.4),
    "stove": (_UNITS, 0.12),
    "television": (("sofa",), 4.5),
    "tv stand": (("sofa",), 4.5),
}
_FACE_THEIR_ANCHOR = ("television", "tv stand")
_FIRST = ("bed", "sofa", "bathtub", "toilet", "sink")  # for which there must still be space
_IN_ANY_ORDER = 0.2  # of the examples, since the artist may keep any pieces
_UNNAMED = 0.02  # of the pieces, since the artist's may have any name
_BATCHES_SORTED_TOGETHER = 6


def anchors_of(room: FurnishedRoom) -> NDArray[np.int64]:
    """For each piece, the index of its anchor among the room's tokens. No chain of anchors is a loop."""
    pieces, boxes, walls = room.pieces, room.pieces.boxes, room.plan.walls()
    behind = gaps_behind(boxes, walls) + 100 * (np.cos(boxes[:, None, TURN] - walls[:, TURN]) < 0.7)
    anchors = np.minimum(behind, 200 + distances_to(walls, boxes[:, PLACE])).argmin(1)
    first = len(walls) + len(room.plan.openings)
    footprints = shapely.polygons(corners_of(boxes))
    gaps = shapely.distance(footprints[:, None], footprints)
    sinks = boxes[pieces.among(("sink",)), PLACE]
    from_the_sink = np.linalg.norm(boxes[:, PLACE] - (sinks[0] if len(sinks) else 0), axis=1)
    for index, (name, box) in enumerate(zip(pieces.classes, boxes, strict=True)):
        companions, widest = _COMPANIONS.get(name, ((), 0))
        fits = pieces.among(companions) & (gaps[index] < widest)
        if name in _UNITS:  # A row of units grows outwards from the sink.
            fits &= (from_the_sink < from_the_sink[index]) & (np.cos(boxes[:, TURN] - box[TURN]) > 0.9)
        if name in _FACE_THEIR_ANCHOR:
            fits &= (np.cos(boxes[:, TURN] - box[TURN]) < -0.9) & (abs(seen_from(boxes, box[PLACE])[:, 0]) < 1.2)
        is_under = (gaps[index] == 0) & (tops_of(boxes) == box[BOTTOM]) & pieces.among(furniture.SURFACES)
        fits = is_under if is_under.any() else fits
        if fits.any():
            distances = gaps[index] + np.linalg.norm(boxes[:, PLACE] - box[PLACE], axis=1) / 10
            anchors[index] = first + np.where(fits, distances, np.inf).argmin()
    return anchors


@dataclass(frozen=True)
class RoomBatch:
    tokens: Tensor
    boxes: Tensor
    room_types: Tensor
    sources: Tensor
    classes: Tensor  # of the next piece, or STOP
    bins: dict[str, Tensor]  # by attribute


class RoomExamples:
    """Everything that needs geometry is computed once, so a batch only takes indexing."""

    def __init__(self, rooms: Sequence[FurnishedRoom], sources: Sequence[int]) -> None:
        tokens, boxes = zip(*(vocabulary.room_tokens(room.plan, room.pieces) for room in rooms), strict=True)
        self.tokens, self.boxes = pad_sequence([*tokens], True, PADDING), pad_sequence([*boxes], True)
        self.room_types = torch.tensor([ROOM_TYPES.index(room.plan.room_type) for room in rooms])
        self.sources = torch.tensor(sources)
        is_piece = self.tokens < WALL
        self.anchors = torch.zeros_like(self.tokens)
        self.anchors[is_piece] = torch.from_numpy(np.concatenate([anchors_of(room) for room in rooms]))
        self.bins = torch.zeros(*self.tokens.shape, len(ATTRIBUTES), dtype=torch.long)
        self.bins[is_piece] = self._bins(is_piece)

    def _bins(self, is_piece: Tensor) -> Tensor:
        boxes, anchors = self.boxes[is_piece], self.boxes[is_piece.nonzero()[:, 0], self.anchors[is_piece]]
        size_bins = (boxes[:, SIZE, None].clamp_min(0.01).log() - SIZES.log()).abs().argmin(-1)
        turns = ((boxes[:, TURN] - anchors[:, TURN]) * TURNS / math.tau).round().long() % TURNS
        levels = (boxes[:, BOTTOM] / LEVEL_STEP).round().long().clamp(ON_ANCHOR + 1, LEVELS - 1) * (
            boxes[:, BOTTOM] > 0
        )
        levels[(boxes[:, BOTTOM] - anchors[:, BOTTOM] - anchors[:, HEIGHT]).abs() < 1e-4] = ON_ANCHOR
        # With the true sizes, or what is flush with its anchor would be a bin off.
        y, x = Placing(boxes[:, SIZE], anchors, levels, turns).nearest(boxes[:, PLACE])
        return torch.column_stack([size_bins, self.anchors[is_piece], levels, turns, y, x])

    def batches(self, size: int, shares: Sequence[float]) -> Iterator[RoomBatch]:
        """Without end. `shares` are those of the sources. Examples of like length go together, to save padding."""
        weights = (self.tokens < WALL).sum(1) + 1.0
        weights *= (torch.tensor(shares) / self.sources.bincount(weights, len(shares)).clamp_min(1))[self.sources]
        while True:
            rooms = torch.multinomial(weights, size * _BATCHES_SORTED_TOGETHER, replacement=True)
            is_shown, following = self._split(rooms)
            groups = is_shown.sum(1).argsort().split(size)
            for group in torch.randperm(len(groups)).tolist():
                yield self._batch(rooms[groups[group]], is_shown[groups[group]], following[groups[group]])

    def _split(self, rooms: Tensor) -> tuple[Tensor, Tensor]:
        """Which tokens are shown, and which comes next or -1. Mostly, large pieces come first, as when moving in."""
        tokens, anchors = self.tokens[rooms], self.anchors[rooms]
        is_piece, is_first = tokens < WALL, torch.isin(tokens, torch.tensor([*map(furniture.CLASSES.index, _FIRST)]))
        order = (
            -(self.boxes[rooms][..., FOOTPRINT].prod(-1) + 0.02).log() - 2 * is_first + 0.5 * torch.randn(tokens.shape)
        )
        order -= 1.5 * (anchors > 0) * (tokens.gather(1, anchors) < WALL) * (self.boxes[rooms][..., BOTTOM] == 0)
        order = order.masked_fill(~is_piece, -100)
        for _ in range(4):
            order = torch.maximum(order, order.gather(1, anchors) + 0.01 * torch.rand(tokens.shape))
        shuffled = torch.where(torch.rand(len(rooms), 1) < _IN_ANY_ORDER, order + 3 * torch.randn(tokens.shape), order)
        ranks = shuffled.masked_fill(~is_piece, torch.inf).argsort(1).argsort(1)
        counts = (torch.rand(len(rooms)) * (is_piece.sum(1) + 1)).long()
        is_shown = torch.where(is_piece, ranks < counts[:, None], tokens != PADDING)
        can_follow = is_piece & ~is_shown & is_shown.gather(1, anchors)
        return is_shown, torch.where(can_follow.any(1), order.masked_fill(~can_follow, torch.inf).argmin(1), -1)

    def _batch(self, rooms: Tensor, is_shown: Tensor, following: Tensor) -> RoomBatch:
        kept = (~is_shown).byte().argsort(dim=1, stable=True)[:, : int(is_shown.sum(1).max())]
        tokens = self.tokens[rooms].masked_fill(~is_shown, PADDING).gather(1, kept)
        tokens[(tokens < WALL) & (torch.rand(tokens.shape) < _UNNAMED)] = vocabulary.TOKENS.index(furniture.UNKNOWN)
        boxes = self.boxes[rooms[:, None], kept]
        # Or the lengths of its walls would give away which of the few artists' rooms this is.
        scales = 1 + 0.04 * torch.randn(len(rooms), 1, 1)
        boxes[..., PLACE] *= scales
        boxes[..., FOOTPRINT] *= scales
        bins = dict(zip(ATTRIBUTES, self.bins[rooms, following].T, strict=True))
        bins["anchor"] = (is_shown.cumsum(1) - 1).gather(1, bins["anchor"][:, None])[:, 0] * (following >= 0)
        classes = torch.where(following < 0, STOP, self.tokens[rooms, following])
        return RoomBatch(tokens, boxes, self.room_types[rooms], self.sources[rooms], classes, bins)
