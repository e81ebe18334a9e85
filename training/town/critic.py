"""Learnt features of a plan's crops, for the Fréchet distance and MMD. It learns which patch a crop is from."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.ground_plans import CLASSES
from training.optimiser import Budget, Muon, schedule
from training.town.measures import CROP, crops, random_crops

_WIDTHS, _BATCH = (24, 32, 48, 64), 32


class PlanCritic(nn.Module):
    def __init__(self, patches: int) -> None:
        super().__init__()
        halvings = [nn.Conv2d(narrow, wide, 3, 2, 1) for narrow, wide in pairwise(_WIDTHS)]
        layers = [nn.Conv2d(len(CLASSES), _WIDTHS[0], 4, 4), *halvings]
        self.layers = nn.Sequential(*(each for layer in layers for each in (layer, nn.SiLU())))
        self.head = nn.Linear(_WIDTHS[-1], patches)

    def forward(self, classes: Bytes) -> Tensor:
        """(crops, channels), from (crops, rows, columns)."""
        cells = F.embedding(torch.tensor(classes).int(), torch.eye(len(CLASSES)))
        return F.layer_norm(self.layers(cells.permute(0, 3, 1, 2)).mean((2, 3)), _WIDTHS[-1:])

    @torch.no_grad()
    def features(self, plans: Sequence[Bytes]) -> Tensor:
        """Of crops that overlap by half."""
        return torch.cat([self(crops(plan, CROP, CROP // 2)) for plan in plans])


def train_critic(training: Bytes, steps: int, rng: np.random.Generator) -> PlanCritic:
    critic = PlanCritic(len(training))
    optimiser = Muon(critic.parameters())
    for step in schedule(optimiser, 5e-3, Budget(steps=steps)):
        batch, patches = random_crops(training, _BATCH, rng)
        batch = np.ascontiguousarray(np.rot90(batch, step, (1, 2)))
        optimiser.step(F.cross_entropy(critic.head(critic(batch)), torch.from_numpy(patches)))
    return critic
