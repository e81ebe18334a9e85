"""What the diffusion works on: one token a cell, which tells its class and, on a building, its band of height."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.core.towns.ground_plans import BUILDING, CLASSES, UNDECIDED

BAND_HEIGHTS = (4, 7, 9, 12, 16, 22, 31, 45, 70, 120)  # metres
# Tokens up to BUILDING are the classes, and that one is a building of unknown height. The bands follow.
FIRST_BAND = len(CLASSES)
MASK = FIRST_BAND + len(BAND_HEIGHTS)  # the absorbing state, which is also the number of a network's outputs

# What a cell of each class counts for when a plan shrinks. By a plain vote, narrow streets would fall apart.
_VOTES = {"road": 3.05, "bridge": 3.1, "rail": 2.0, "pavement": 1.7, "water": 1.3, "building": 0.95}


def to_tokens(classes: Tensor, heights: Tensor) -> Tensor:
    middles = torch.tensor(BAND_HEIGHTS, device=heights.device).float()
    bands = torch.bucketize(heights.float(), (middles[1:] * middles[:-1]).sqrt())
    tokens = torch.where((classes == BUILDING) & (heights > 0), FIRST_BAND + bands, classes)
    return tokens.masked_fill(classes == UNDECIDED, MASK).to(torch.uint8)


def classes_of(tokens: Tensor) -> Tensor:
    return tokens.clamp_max(BUILDING).masked_fill(tokens == MASK, UNDECIDED)


def heights_of(tokens: Tensor) -> Tensor:
    metres = torch.tensor([0] * FIRST_BAND + [*BAND_HEIGHTS, 0], dtype=torch.uint8, device=tokens.device)
    return metres[tokens.int()]


def shrink(tokens: Tensor, cell: int, stride: int | None = None) -> Tensor:
    """(rows, columns) of 1 m tokens as cells of `cell` metres, one for every `stride` metres.

    A cell is masked if its masked part outvotes the rest. A building has the greatest height in its cell.
    """
    if cell == 1:
        return tokens
    classes, stride = classes_of(tokens), stride or cell
    # In a cell of 2 m a street is safe, so the votes only break ties.
    power = 1.0 if cell > 2 else 0.1
    votes = [_VOTES.get(name, 1.0) ** power for name in CLASSES] + [0.9]
    shares = [
        F.avg_pool2d((classes == one).float()[None], cell, stride)[0] for one in (*range(len(CLASSES)), UNDECIDED)
    ]
    winners = torch.stack([share * vote for share, vote in zip(shares, votes, strict=True)], -1).argmax(-1)
    tallest = F.max_pool2d(tokens.masked_fill(tokens == MASK, 0).float()[None], cell, stride)[0]
    return torch.where(winners == BUILDING, tallest, winners).masked_fill(winners > BUILDING, MASK).to(torch.uint8)
