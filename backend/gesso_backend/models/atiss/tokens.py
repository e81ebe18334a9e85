"""A room as an unordered set of boxes, and the bins in which the next box is chosen.

Only the boxes' places relative to each other are ever used, so a room may lie anywhere and be turned any way.
"""

import math

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.rooms.boxes import BOTTOM, DEPTH, FOOTPRINT, HEIGHT, PLACE, TURN, WIDTH, X, Y
from gesso_backend.core.rooms.floor_plans import OPENINGS, FloorPlan, NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES, UNKNOWN

TOKENS = (*CLASSES, UNKNOWN, "wall", *OPENINGS, "padding")
WALL, PADDING = TOKENS.index("wall"), TOKENS.index("padding")
STOP = len(CLASSES)  # in place of the next class
SOURCES = ("generated", "designed")  # of the training rooms

SIZES = torch.logspace(math.log10(0.02), math.log10(4.5), 112)  # metres, 5% apart
TURNS = 8  # from the anchor's
ON_FLOOR, ON_ANCHOR = 0, 1  # The other levels hang on a wall, with their undersides this many steps up.
LEVELS, LEVEL_STEP = 22, 0.1
_ALIGNED = torch.linspace(0, 1, 15)
_OVERLAPPING = torch.linspace(0, 1, 7)[1:]
_GAPS = torch.tensor([0.05, 0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.9, 1.15, 1.45, 1.8, 2.2, 2.7, 3.3])
OFFSETS = 2 * (len(_ALIGNED) + len(_OVERLAPPING) + len(_GAPS)) - 1
RELATIONS = 18


def room_tokens(plan: FloorPlan, pieces: NamedBoxes) -> tuple[Tensor, Tensor]:
    """The tokens and their boxes. The pieces come last."""
    walls = plan.walls()
    everything = NamedBoxes(["wall"] * len(walls), walls) + plan.openings + pieces
    tokens = [TOKENS.index(name) for name in everything.classes]
    return torch.tensor(tokens), torch.from_numpy(everything.boxes.astype(np.float32))


def _turned(x: Tensor, y: Tensor, turns: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = turns.cos(), turns.sin()
    return x * cos - y * sin, x * sin + y * cos


def _reaches(boxes: Tensor, turns: Tensor) -> tuple[Tensor, Tensor]:
    """Half of the extents in X and Y of the boxes, if they had those turns."""
    cos, sin = turns.cos().abs() / 2, turns.sin().abs() / 2
    return boxes[..., WIDTH] * cos + boxes[..., DEPTH] * sin, boxes[..., WIDTH] * sin + boxes[..., DEPTH] * cos


def relations(viewers: Tensor, boxes: Tensor) -> Tensor:
    """(batch, viewers, boxes, RELATIONS): how each box lies, along each viewer's own axes."""
    viewer, box = viewers[:, :, None], boxes[:, None]
    turn = box[..., TURN] - viewer[..., TURN]
    x, y = _turned(box[..., X] - viewer[..., X], box[..., Y] - viewer[..., Y], -viewer[..., TURN])
    reach_x, reach_y = _reaches(box, turn)
    gap_x, gap_y = x.abs() - reach_x - viewer[..., WIDTH] / 2, y.abs() - reach_y - viewer[..., DEPTH] / 2
    rise = box[..., BOTTOM] - viewer[..., BOTTOM]
    gap_z = torch.maximum(rise - viewer[..., HEIGHT], -rise - box[..., HEIGHT])
    gap = torch.maximum(gap_x, gap_y)
    lengths = [x / 2, y / 2, x.abs() * 3, y * 4, gap_x, gap_y, gap_x * 8, gap_y * 8, gap_z * 8, gap / 2, gap * 8]
    lengths += [torch.maximum(gap, gap_z) * 8, torch.maximum(gap_x, gap_y - 0.6) * 8, reach_x / 2, reach_y / 2]
    return torch.stack([*(length.tanh() for length in lengths), turn.cos(), turn.sin(), (2 * turn).cos()], -1)


class Placing:
    """The places that a batch of boxes can take, once their sizes, anchors, levels and turns are chosen.

    They lie on a grid along the anchor's sides. Its lines include those at which the two are centred, have their edges
    in line, and touch, so a back is flush with a wall of any length. X is the more sideways axis for the new box.
    """

    def __init__(self, sizes: Tensor, anchors: Tensor, levels: Tensor, turns: Tensor) -> None:
        turn = turns * (math.tau / TURNS)
        quarter = (turns * 4 // TURNS) * (math.tau / 4)
        on_anchor = anchors[:, BOTTOM] + anchors[:, HEIGHT]
        bottoms = torch.where(levels == ON_ANCHOR, on_anchor, levels * LEVEL_STEP)
        self._boxes = torch.column_stack([anchors[:, PLACE], bottoms, sizes, anchors[:, TURN] + turn])
        self._axes = anchors[:, TURN] + quarter
        self.xs, self.ys = map(_offsets, _reaches(anchors, quarter), _reaches(self._boxes, turn - quarter))

    def row(self, y: Tensor) -> Tensor:
        """(batch, OFFSETS, 7): the box at every x."""
        boxes = self._boxes[:, None].repeat(1, OFFSETS, 1)
        boxes[..., PLACE] += torch.stack(_turned(self.xs, self.ys.gather(1, y[:, None]), self._axes[:, None]), -1)
        return boxes

    def nearest(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """The bins of y and x. Of those that nearly coincide, it takes the one nearest to the middle."""
        x, y = _turned(places[:, X] - self._boxes[:, X], places[:, Y] - self._boxes[:, Y], -self._axes)
        outwards = 2e-4 * (torch.arange(OFFSETS) - OFFSETS // 2).abs()
        errors = (torch.stack([self.ys - y[:, None], self.xs - x[:, None]])).abs() + outwards
        return errors[0].argmin(1), errors[1].argmin(1)


def _offsets(anchor_reach: Tensor, reach: Tensor) -> Tensor:
    in_line, touching = (anchor_reach - reach).abs()[:, None], (anchor_reach + reach)[:, None]
    aligned, overlapping, gaps = (shares.to(reach.device) for shares in (_ALIGNED, _OVERLAPPING, _GAPS))
    half = torch.cat([in_line * aligned, torch.lerp(in_line, touching, overlapping), touching + gaps], 1)
    return torch.cat([-half[:, 1:].flip(1), half], 1)


def floor_areas(tokens: Tensor, boxes: Tensor) -> Tensor:
    """By the divergence theorem, from the walls."""
    _, inwards = _turned(boxes[..., X], boxes[..., Y], -boxes[..., TURN])
    return (inwards * boxes[..., WIDTH] * (tokens == WALL)).sum(-1) / 2


def covered_areas(tokens: Tensor, boxes: Tensor) -> Tensor:
    return (boxes[..., FOOTPRINT].prod(-1) * (tokens < WALL) * (boxes[..., BOTTOM] < LEVEL_STEP)).sum(-1)
