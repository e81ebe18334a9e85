"""The first stage of training: volumes to latents and back."""

import logging
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.models.trellis.structure import Residual, StructureDecoder, StructureEncoder, Upsample
from training.acceleration import mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.shape_generator.saving import store
from training.shape_generator.settings import AUTOENCODER, FILES, VOXELS
from training.shape_generator.shapes import ShapeSet

PEAK_RATE = 4e-3
CROP = 32  # voxels. The networks are local, and most of a whole volume is empty

log = logging.getLogger(__name__)


def train_autoencoder(shapes: ShapeSet, weights: Path, budget: Budget, batch: int) -> list[float]:
    rng = shapes.rng
    encoder, decoder = StructureEncoder(AUTOENCODER).to(rng.device), _new_decoder().to(rng.device)
    optimiser, losses = Muon([*encoder.parameters(), *decoder.parameters()]), []
    for step in schedule(optimiser, PEAK_RATE, budget):
        drawn = shapes.draw(batch)
        x, y, z = (rng.below(VOXELS - CROP + 1, 3)).tolist()
        target = shapes.volumes(drawn, VOXELS, shapes.stretches(drawn))[..., x : x + CROP, y : y + CROP, z : z + CROP]
        with mixed_precision(rng.device):
            latents = encoder(target)
            # The noise teaches the decoder to forgive the flow's errors.
            logits = decoder(latents + rng.uniform(0, 0.4, batch, 1, 1, 1, 1) * torch.randn_like(latents))
        loss = 4 * F.binary_cross_entropy_with_logits(logits, target) + _dice_loss(logits, target)
        optimiser.step(loss + 0.01 * latents.square().mean())  # which keeps them off their bounds
        losses.append(loss.item())
        if step % 200 == 0:
            log.info("autoencoder: step %d, loss %.4f", step, sum(losses[-200:]) / 200)
    store(encoder, weights / FILES["sparse_structure_encoder"])
    store(decoder, weights / FILES["sparse_structure_decoder"])
    return losses


@torch.no_grad()
def _new_decoder() -> StructureDecoder:
    """It starts out predicting empty space, with no checkerboard."""
    decoder = StructureDecoder(AUTOENCODER)
    for layer in decoder.modules():
        if isinstance(layer, Residual):
            nn.init.zeros_(layer.conv2.weight)
        elif isinstance(layer, Upsample):
            for tensor in layer.parameters():
                tensor.copy_(tensor[::8].repeat_interleave(8, 0))
    decoder.get_parameter("out_layer.2.bias").fill_(-2)
    return decoder


def _dice_loss(logits: Tensor, target: Tensor) -> Tensor:
    """It weighs a thin shape as much as a bulky one."""
    made, wanted = logits.sigmoid().flatten(1), target.flatten(1)
    return (((made - wanted) ** 2).sum(1) / (made**2 + wanted**2).sum(1).clamp_min(20)).mean()
