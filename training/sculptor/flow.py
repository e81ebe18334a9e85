"""The second stage of training: the flow learns to carry noise to a shape's latents, led by a picture or a caption."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn

from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.layers import plain_norm
from gesso_backend.models.trellis.structure import StructureFlow
from training.acceleration import fused, mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.sculptor.examples import Examples
from training.sculptor.settings import FILES, FLOW, PICTURE_SIZE, POOLED, SAMPLING, VOXELS
from training.sculptor.shapes import Shapes

PEAK_RATE = 2.5e-3
STEPS_BETWEEN_SAVES = 500
CAPTIONED, UNCONDITIONED = 0.45, 0.1  # shares of a batch
COMMON = 25  # shapes of one kind, beyond which it is favoured no further

log = logging.getLogger(__name__)


def train_flow(
    shapes: Shapes, examples: Examples, weights: Path, budget: Budget, batch: int, resume: bool = False
) -> list[float]:
    """Returns each step's loss. With `resume`, it goes on from the flow that was last saved in `weights`."""
    device, stem = shapes.dice.device, weights / FILES["sparse_structure_flow_model"]
    flow = (checkpoints.load(stem).train().requires_grad_() if resume else _new_flow()).to(device)
    flow.pos_emb = nn.Parameter(flow.pos_emb)  # with so few tokens, each place can have a code of its own
    pictured = _encoded(shapes, examples.shapes, examples.stretches, weights)
    every = torch.arange(len(commonness := shapes.commonness()), device=device)
    plain = _encoded(shapes, every, torch.ones(len(every), 3, device=device), weights)  # no caption tells a stretch
    # So small a model cannot learn hundreds of kinds of thing, and the common ones are those that people ask for.
    chances = commonness.clamp_max(COMMON)[examples.shapes] ** 0.8
    _write_pipeline(weights)
    predict, optimiser, losses = fused(flow, device), Muon(flow.parameters()), []
    for step in schedule(optimiser, PEAK_RATE, budget):
        rows, captioned = chances.multinomial(batch, True), shapes.dice.chance(CAPTIONED, batch, 1, 1)
        clean = plain[examples.shapes[rows]].where(captioned[..., None, None], pictured[rows])
        optimiser.descend(loss := _loss(predict, clean, _condition(shapes, examples, rows, captioned), shapes))
        losses.append(loss.item())
        if step % STEPS_BETWEEN_SAVES == 0:
            log.info("flow: step %d, loss %.4f", step, sum(losses[-STEPS_BETWEEN_SAVES:]) / STEPS_BETWEEN_SAVES)
            checkpoints.store(flow, stem)
    checkpoints.store(flow, stem)
    return losses


def _new_flow() -> StructureFlow:
    """Its gates start closed, and it predicts nothing."""
    flow = StructureFlow(FLOW)
    for name, tensor in flow.named_parameters():
        if "adaLN" in name or name.startswith("out_layer"):
            nn.init.zeros_(tensor)
    flow.pos_emb += 0.7 * torch.randn_like(flow.pos_emb)
    return flow


@torch.no_grad()
def _encoded(shapes: Shapes, owners: Tensor, stretches: Tensor, weights: Path) -> Tensor:
    encoder = checkpoints.load(weights / FILES["sparse_structure_encoder"]).to(shapes.dice.device)
    batches = zip(owners.split(16), stretches.split(16), strict=True)
    return torch.cat([encoder(shapes.volumes(some, VOXELS, scales)) for some, scales in batches])


def _condition(shapes: Shapes, examples: Examples, rows: Tensor, captioned: Tensor) -> Tensor:
    """With noise, or the flow would know each picture by heart. Copies of a caption's token act as the one does."""
    dice, count = shapes.dice, len(rows)
    pictures, captions = examples.tokens[rows].float(), shapes.captions(examples.shapes[rows])
    pictures = pictures + dice.uniform(0.1, 0.8, count, 1, 1) * torch.randn_like(pictures)
    captions = captions + dice.uniform(0, 0.6, count, 1, 1) * torch.randn_like(captions)
    tokens = plain_norm(captions.where(captioned, pictures))
    return tokens.masked_fill(dice.chance(UNCONDITIONED, count, 1, 1), 0)


def _loss(predict: Callable[..., Tensor], clean: Tensor, condition: Tensor, shapes: Shapes) -> Tensor:
    dice, count = shapes.dice, len(clean)
    # The outline is settled above 0.9, where the logit-normal seldom goes, so a fifth of the times are put there.
    times = dice.uniform(0.9, 1, count).where(dice.chance(1 / 5, count), (0.9 * dice.normal(count) + 1.1).sigmoid())
    noise, shares = torch.randn_like(clean), times.view(-1, 1, 1, 1, 1)
    with mixed_precision(dice.device):
        velocity = predict(clean.lerp(noise, shares), 1000 * times, condition)
    # Near time 0, a small error in the sample is a huge one in the velocity.
    return ((velocity.float() - (noise - clean)) * (shares / 0.4).clamp_max(1)).square().mean()


def _write_pipeline(weights: Path) -> None:
    arguments = {
        "models": FILES,
        "sparse_structure_sampler": {"params": asdict(SAMPLING)},
        "image_cond_size": PICTURE_SIZE,
        "image_cond_pool": POOLED,
    }
    (weights / "pipeline.json").write_text(json.dumps({"name": "StarterSculptor", "args": arguments}, indent=1) + "\n")
