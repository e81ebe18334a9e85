"""The second stage: the UNet and its depth ControlNet learn to denoise the VAE's latents."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from training.acceleration import compiled, cuda_graphed, mixed_precision
from training.image_model import networks
from training.image_model.materials import Materials
from training.image_model.settings import Settings
from training.image_model.solids import random_views
from training.image_model.text import make_tokenizer, tokenize, train_text_encoder
from training.optimiser import Muon, schedule
from training.rng import Rng

PEAK_RATE = 1.5e-3
STEPS_BETWEEN_SAVES = 2000
PICTURES_AT_ONCE = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ViewExamples:
    """The training set, encoded once and kept on the device in fp16."""

    latents: Tensor  # (pictures, LATENT_CHANNELS, height, width), scaled to unit variance
    text: Tensor  # (pictures, tokens, TEXT_WIDTH)
    empty_text: Tensor  # (1, tokens, TEXT_WIDTH)
    solids: Tensor  # (pictures,), each picture's row of `depth`
    depth: Tensor  # (solids, 1, size, size)


def start_from_scratch(materials: Materials, settings: Settings, out: Path) -> None:
    """Complete a folder that holds only a VAE: a tokenizer, a trained text encoder and an untrained denoiser."""
    pipeline = out / networks.PIPELINE_FOLDER
    tokenizer = make_tokenizer(materials.vocabulary, pipeline / "tokenizer")
    budget = replace(settings.budget, seconds=min(settings.budget.seconds, 120))
    encoder = train_text_encoder(materials.vocabulary, tokenizer, materials.rng, 2 * settings.batch, budget)
    networks.save_network(encoder, pipeline / "text_encoder")
    networks.save_denoiser(networks.new_denoiser(), out)
    networks.save_scheduler_and_index(out)


def start_from(weights: Path, out: Path) -> None:
    """Copy a finished image model to `out`, to be trained further there."""
    if weights.resolve() == out.resolve():
        return
    for name in (networks.PIPELINE_FOLDER, networks.CONTROL_FOLDER):
        # copyfile leaves permissions behind, so copies of read-only files can be overwritten.
        shutil.copytree(weights / name, out / name, copy_function=shutil.copyfile, dirs_exist_ok=True)


def train_denoiser(materials: Materials, settings: Settings, weights: Path) -> list[float]:
    """Train the image model in `weights` in place, and return each step's loss. Only the denoiser changes."""
    rng = materials.rng
    pipeline = networks.load_pipeline(weights).to(rng.device)
    examples = make_examples(materials, pipeline, settings)
    log.info("denoiser: encoded %d pictures of %d solids", settings.pictures, settings.solids)

    denoiser = networks.Denoiser(pipeline.unet, pipeline.controlnet).train()
    predict = compiled(denoiser, rng.device)
    optimiser = Muon(denoiser.parameters())
    signal_shares = pipeline.scheduler.alphas_cumprod.to(rng.device)

    def train_step() -> Tensor:
        loss = _velocity_loss(predict, examples, signal_shares, rng, settings.batch)
        optimiser.step(loss)
        return loss.detach()

    take_step = cuda_graphed(train_step, rng.device)
    log.info("denoiser: training")
    losses = []
    for step in schedule(optimiser, PEAK_RATE, settings.budget):
        losses.append(take_step().item())
        if step % 500 == 0:
            log.info("denoiser: step %d, loss %.4f", step, sum(losses[-500:]) / 500)
        if step % STEPS_BETWEEN_SAVES == 0:
            networks.save_denoiser(denoiser, weights)
    networks.save_denoiser(denoiser, weights)
    return losses


@torch.no_grad()
def make_examples(materials: Materials, pipeline: Any, settings: Settings) -> ViewExamples:
    rng, vocabulary = materials.rng, materials.vocabulary

    def encode_pictures(pictures: Tensor) -> Tensor:
        with mixed_precision(rng.device):
            means: Tensor = pipeline.vae.encode(pictures * 2 - 1).latent_dist.mean
        return means.half() * float(pipeline.vae.config.scaling_factor)

    def encode_captions(captions: list[str]) -> Tensor:
        states: Tensor = pipeline.text_encoder(tokenize(pipeline.tokenizer, captions, rng.device))[0]
        return states.half()

    views = random_views(rng, settings.solids, settings.size)
    log.info("denoiser: traced %d solids", len(views))
    solids = rng.below(len(views), settings.pictures)
    latents, text = [], []
    for rows in solids.split(PICTURES_AT_ONCE):
        finishes = vocabulary.random_finishes(len(rows))
        latents.append(encode_pictures(materials.paint(views[rows], finishes)))
        text.append(encode_captions([vocabulary.random_caption(finish) for finish in finishes]))

    # Depth maps that were resized or antialiased have soft outlines.
    softened = F.avg_pool2d(views.depth, 3, stride=1, padding=1, count_include_pad=False)
    depth = torch.where(rng.chance(0.25, len(views), 1, 1, 1), softened, views.depth)
    return ViewExamples(torch.cat(latents), torch.cat(text), encode_captions([""]), solids, depth.half())


def _velocity_loss(
    predict: Callable[..., Tensor], examples: ViewExamples, signal_shares: Tensor, rng: Rng, batch: int
) -> Tensor:
    """The loss on a random batch. `signal_shares` is the signal's part of the variance at each timestep."""
    rows = rng.below(len(examples.latents), batch)
    clean = examples.latents[rows].float()
    depth = examples.depth[examples.solids[rows]].float()
    # Guidance needs a prediction without the prompt too.
    text = torch.where(rng.chance(0.1, batch, 1, 1), examples.empty_text, examples.text[rows]).float()

    # Pure noise comes more often, since that step sets the colour. Short samplers never visit the first timesteps.
    timesteps = (rng.below(len(signal_shares), batch) + 15).clamp_max(len(signal_shares) - 1)
    share = signal_shares[timesteps].view(-1, 1, 1, 1)
    alpha, sigma = share.sqrt(), (1 - share).sqrt()
    noise = torch.randn_like(clean)
    with mixed_precision(rng.device):
        strengths = rng.uniform(0.7, 1.1, batch, 1, 1, 1)
        velocity = predict(alpha * clean + sigma * noise, timesteps, text, depth, strengths)

    on_solid = F.max_pool2d(depth, networks.LATENT_STRIDE) > 0
    importance = 0.2 + on_solid  # The background is never baked.
    return (importance * (velocity - (alpha * noise - sigma * clean)) ** 2).mean()
