"""The second stage of training: the flow learns to carry noise to a shape's latents, led by a picture or a caption."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.layers import ConditionTokens, layer_norm
from gesso_backend.models.trellis.structure import StructureFlow
from training.acceleration import compiled, mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.shape_generator.examples import ShapeExamples
from training.shape_generator.saving import store
from training.shape_generator.settings import FILES, FLOW, PICTURE_SIZE, POOLED, SAMPLING, VOXELS
from training.shape_generator.shapes import ShapeSet

PEAK_RATE = 2.5e-3
STEPS_BETWEEN_SAVES = 500
CAPTIONED, UNCONDITIONED = 0.55, 0.1  # shares of a batch
COMMON = 25  # shapes of one kind, beyond which it is favoured no further
SLENDER = 2  # the extra weight of cells that hold a slender part

log = logging.getLogger(__name__)


def train_flow(
    shapes: ShapeSet, examples: ShapeExamples, weights: Path, budget: Budget, batch: int, resume: bool = False
) -> list[float]:
    """Returns each step's loss. With `resume`, it goes on from the flow that was last saved in `weights`."""
    device, stem = shapes.rng.device, weights / FILES["sparse_structure_flow_model"]
    flow = (checkpoints.load(stem).train().requires_grad_() if resume else _new_flow()).to(device)
    flow.pos_emb = nn.Parameter(flow.pos_emb)  # with so few tokens, each place can have a code of its own
    pictured = _encoded(shapes, examples.shapes, examples.stretches, weights)
    every = torch.arange(len(commonness := shapes.commonness()), device=device)
    plain = _encoded(shapes, every, torch.ones(len(every), 3, device=device), weights)  # no caption tells a stretch
    # So small a model cannot learn hundreds of kinds of thing, and the common ones are those that people ask for.
    # A caption says less than a picture, and a missing leg costs little loss, so captions lean further, to thin shapes.
    common = commonness.clamp_max(COMMON)
    chances = torch.stack([common**0.8, common**2 * (0.15 + shapes.thinness())])[:, examples.shapes]
    _write_pipeline(weights)
    predict, optimiser, losses = compiled(flow, device), Muon(flow.parameters()), []
    for step in schedule(optimiser, PEAK_RATE, budget):
        captioned = shapes.rng.chance(CAPTIONED, batch, 1, 1)
        for_pictures, for_captions = chances.multinomial(batch, True)
        rows = for_captions.where(captioned.flatten(), for_pictures)
        targets = plain[examples.shapes[rows]].where(captioned[..., None, None], pictured[rows])
        optimiser.step(loss := _loss(predict, targets, _condition(shapes, examples, rows, captioned), shapes))
        losses.append(loss.item())
        if step % STEPS_BETWEEN_SAVES == 0:
            log.info("flow: step %d, loss %.4f", step, sum(losses[-STEPS_BETWEEN_SAVES:]) / STEPS_BETWEEN_SAVES)
            store(flow, stem)
    store(flow, stem)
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
def _encoded(shapes: ShapeSet, owners: Tensor, stretches: Tensor, weights: Path) -> Tensor:
    """(shapes, channels + 1, x, y, z): the latents, and last how much each cell counts in the loss."""
    encoder = checkpoints.load(weights / FILES["sparse_structure_encoder"]).to(shapes.rng.device)
    batches = zip(owners.split(16), stretches.split(16), strict=True)
    volumes = (shapes.volumes(some, VOXELS, scales) for some, scales in batches)
    return torch.cat([torch.cat([encoder(some), _importance(some > 0.5)], 1) for some in volumes])


def _importance(solid: Tensor) -> Tensor:
    """A leg or a trunk takes up few cells, yet the shape is lost without it. They are what wearing away removes."""
    core = ~_grown(~solid, 2)
    return 1 + SLENDER * F.max_pool3d((solid & ~_grown(core, 3)).float(), VOXELS // FLOW.resolution)


def _grown(mask: Tensor, voxels: int) -> Tensor:
    for axis in (2, 3, 4) * voxels:
        mask = mask | mask.roll(1, axis) | mask.roll(-1, axis)
    return mask


def _condition(shapes: ShapeSet, examples: ShapeExamples, rows: Tensor, captioned: Tensor) -> Tensor:
    """With noise, or the flow would know each picture by heart. Copies of a caption's token act as the one does."""
    rng, count = shapes.rng, len(rows)
    pictures, captions = examples.tokens[rows].float(), shapes.captions(examples.shapes[rows])
    pictures = pictures + rng.uniform(0.1, 0.8, count, 1, 1) * torch.randn_like(pictures)
    captions = captions + rng.uniform(0, 0.6, count, 1, 1) * torch.randn_like(captions)
    tokens = layer_norm(captions.where(captioned, pictures))
    return tokens.masked_fill(rng.chance(UNCONDITIONED, count, 1, 1), 0)


def _loss(predict: Callable[..., Tensor], targets: Tensor, condition: Tensor, shapes: ShapeSet) -> Tensor:
    rng, count, clean, importance = shapes.rng, len(targets), targets[:, :-1], targets[:, -1:]
    # The outline is settled above 0.9, where the logit-normal seldom goes, so a fifth of the times are put there.
    times = rng.uniform(0.9, 1, count).where(rng.chance(1 / 5, count), (0.9 * rng.normal(count) + 1.1).sigmoid())
    noise, shares = torch.randn_like(clean), times.view(-1, 1, 1, 1, 1)
    with mixed_precision(rng.device):
        velocity = predict(clean.lerp(noise, shares), 1000 * times, [ConditionTokens(condition)])[0]
    # Near time 0, a small error in the sample is a huge one in the velocity.
    return (importance * ((velocity.float() - (noise - clean)) * (shares / 0.4).clamp_max(1)).square()).mean()


def _write_pipeline(weights: Path) -> None:
    arguments = {
        "models": FILES,
        "sparse_structure_sampler": {"params": asdict(SAMPLING)},
        "image_cond_size": PICTURE_SIZE,
        "image_cond_pool": POOLED,
    }
    (weights / "pipeline.json").write_text(json.dumps({"name": "StarterSculptor", "args": arguments}, indent=1) + "\n")
