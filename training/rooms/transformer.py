"""Training: cross-entropy on the next piece's class and on each of its attributes, given those before it."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.models.atiss.checkpoints import store_network
from gesso_backend.models.atiss.network import RoomTransformer
from gesso_backend.models.atiss.tokens import SOURCES, STOP
from training.acceleration import mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.rooms.cleaning import cleaned
from training.rooms.dataset import load_rooms
from training.rooms.examples import RoomBatch, RoomExamples
from training.rooms.variants import variants_of

CREDIT = "Trained on rooms of ProcTHOR's generator and of AI2-THOR, by the Allen Institute for AI (Apache-2.0)"
SHARES = (0.55, 0.45)  # of the examples, by source
VARIANTS = 40  # of each of the artists' rooms
STEPS_BETWEEN_SAVES = 1000

log = logging.getLogger(__name__)


def load_examples(data: Path, held_out: bool) -> RoomExamples:
    generated, designed = (
        [cleaned(room, source) for room in load_rooms(data, source) if room.held_out == held_out] for source in SOURCES
    )
    rng, floors = np.random.default_rng(0), [room.plan for room in generated]
    designed = [variant for room in designed for variant in variants_of(room, floors, VARIANTS, rng)]
    rooms, sources = generated + designed, [0] * len(generated) + [1] * len(designed)
    return RoomExamples(rooms + [room.mirrored() for room in rooms], 2 * sources)


def train(network: RoomTransformer, data: Path, folder: Path, budget: Budget, batch: int, rate: float) -> list[float]:
    """Returns each step's loss. The network is saved in `folder` as it goes."""
    batches, held_out = load_examples(data, False).batches(batch, SHARES), load_examples(data, True)
    optimiser, losses = Muon(network.train().parameters()), []
    for step in schedule(optimiser, rate, budget):
        optimiser.step(loss := torch.stack([*losses_of(network, next(batches)).values()]).sum())
        losses.append(loss.item())
        if step % STEPS_BETWEEN_SAVES == 0:
            log.info("step %d, loss %.3f", step, np.mean(losses[-STEPS_BETWEEN_SAVES:]))
            for source, shares in zip(SOURCES, ((1, 0), (0, 1)), strict=True):
                log.info("  held out, %s: %s", source, _mean_losses(network, held_out.batches(batch, shares)))
            store_network(network, folder, CREDIT)
    store_network(network, folder, CREDIT)
    return losses


def losses_of(network: RoomTransformer, batch: RoomBatch) -> dict[str, Tensor]:
    """By attribute, in nats for each example."""
    losses, goes_on = {}, batch.classes != STOP

    def choose(name: str, logits: Tensor) -> Tensor:
        losses[name] = (F.cross_entropy(logits.float(), batch.bins[name], reduction="none") * goes_on).mean()
        return batch.bins[name]

    with mixed_precision(batch.tokens.device):
        rooms = network.encode(batch.tokens, batch.boxes, batch.room_types, batch.sources)
        losses["class"] = F.cross_entropy(network.class_logits(rooms).float(), batch.classes)
        network.place(rooms, batch.classes * goes_on, choose)
    return losses


@torch.no_grad()
def _mean_losses(network: RoomTransformer, batches: Iterator[RoomBatch]) -> str:
    losses = [losses_of(network.eval(), batch) for batch in itertools.islice(batches, 12)]
    network.train()
    return ", ".join(f"{name} {np.mean([one[name] for one in losses]):.2f}" for name in losses[0])
