"""The first stage: an autoencoder whose latents can be resampled between views."""

import logging
import math
import random
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from training.acceleration import mixed_precision
from training.image_model.materials import Materials
from training.image_model.networks import LATENT_STRIDE, PIPELINE_FOLDER, new_vae, save_network
from training.image_model.settings import Settings
from training.image_model.solids import Views, random_views
from training.optimiser import Muon, schedule

PEAK_RATE = 3e-3

log = logging.getLogger(__name__)


def train_vae(materials: Materials, settings: Settings, out: Path) -> float:
    """Write a new VAE under `out`, and return its PSNR in dB on pictures that it has not seen."""
    rng = materials.rng
    views = random_views(rng, settings.solids, settings.size)
    batches = math.ceil(settings.pictures / settings.batch)
    pictures = torch.cat([_random_pictures(materials, views, settings.batch).half() for _ in range(batches)])

    vae = new_vae().to(rng.device)
    optimiser = Muon(vae.parameters())
    for step in schedule(optimiser, PEAK_RATE, settings.budget):
        batch = _random_crop(pictures[rng.below(len(pictures), settings.batch)], settings.size // 2).float()
        loss = _reconstruction_loss(vae, batch, resample=step % 3 == 0)
        optimiser.step(loss)
        if step % 500 == 0:
            log.info("vae: step %d, loss %.4f", step, loss.item())

    with torch.no_grad():
        unseen = _random_pictures(materials, views, min(settings.pictures, 64))
        latents = vae.encode(unseen).latent_dist.mean
        squared_error = F.mse_loss(vae.decode(latents).sample, unseen).item()
    vae.register_to_config(scaling_factor=round(1 / latents.std().item(), 4))
    save_network(vae, out / PIPELINE_FOLDER / "vae")
    return 10 * math.log10(2**2 / squared_error)


def _random_pictures(materials: Materials, views: Views, count: int) -> Tensor:
    """(count, 3, size, size), sRGB in -1..1."""
    chosen = views[materials.rng.below(len(views), count)]
    return materials.paint(chosen, materials.vocabulary.random_finishes(count)) * 2 - 1


def _random_crop(pictures: Tensor, side: int) -> Tensor:
    top, left = (random.randint(0, extent - side) for extent in pictures.shape[2:])
    return pictures[..., top : top + side, left : left + side]


def _reconstruction_loss(vae: Any, pictures: Tensor, resample: bool) -> Tensor:
    with mixed_precision(pictures.device):
        posterior = vae.encode(pictures).latent_dist
        latents = posterior.sample()
        if resample:
            latents, pictures = _turn_and_shrink(latents.float(), pictures)
        error = vae.decode(latents).sample.float() - pictures
    edge_error = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    divergence = posterior.kl().mean() / posterior.mean[0].numel()
    loss: Tensor = error.abs().mean() + 0.5 * edge_error + 3e-4 * divergence
    return loss


def _turn_and_shrink(latents: Tensor, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Transform both alike: latents that survive this can be carried from one view to another."""
    side = latents.shape[-1] * random.choice([3, 4]) // 4
    turns = random.randrange(4)
    latents = F.interpolate(latents, side, mode="bilinear")
    pictures = F.interpolate(pictures, side * LATENT_STRIDE, mode="bilinear", antialias=True)
    return latents.rot90(turns, (2, 3)), pictures.rot90(turns, (2, 3))
