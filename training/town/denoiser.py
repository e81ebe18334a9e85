"""Training one scale: it learns to restore masked cells, by cross-entropy on the clean tokens."""

import logging
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor

from gesso_backend.models.pyramid_diffusion.checkpoints import Scale, store_scale
from gesso_backend.models.pyramid_diffusion.network import ScaleDenoiser
from gesso_backend.models.pyramid_diffusion.tokens import FIRST_BAND, MASK, classes_of
from training.acceleration import mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.town.settings import CREDIT
from training.town.windows import ScaleWindows, layouts_of, shown_cells

STEPS_BETWEEN_SAVES = 250
HEIGHT_WEIGHT = 0.3

log = logging.getLogger(__name__)


def train_scale(
    scale: Scale, windows: ScaleWindows, folder: Path, budget: Budget, batch: int, rate: float
) -> list[float]:
    """Returns each step's loss. The scale is saved in `folder` as it goes."""
    network = scale.network.to(windows.rng.device)
    if not network.config.coarser_cell:
        scale.layouts |= (layouts := windows.usual_layouts())
        others = [style for style in scale.styles_with_heights if style not in layouts]
        scale.styles_with_heights = others + windows.styles_with_heights()
    optimiser, losses = Muon(network.parameters()), []
    began = budget.clock() - scale.seconds
    for step in schedule(optimiser, rate, budget):
        optimiser.step(loss := denoising_loss(network, windows, batch))
        losses.append(loss.item())
        scale.seconds, scale.windows = budget.clock() - began, scale.windows + batch
        if step % STEPS_BETWEEN_SAVES == 0:
            recent = sum(losses[-STEPS_BETWEEN_SAVES:]) / STEPS_BETWEEN_SAVES
            log.info("%d m: step %d, %.0f s, loss %.4f", network.config.cell, step, scale.seconds, recent)
            store_scale(scale, folder, CREDIT)
    store_scale(scale, folder, CREDIT)
    return losses


def denoising_loss(network: ScaleDenoiser, windows: ScaleWindows, batch: int) -> Tensor:
    clean, coarser, styles = windows.draw(batch)
    masked = ~shown_cells(clean, windows.rng)
    with mixed_precision(clean.device):
        logits = network(clean.masked_fill(masked, MASK), coarser, styles, layouts_of(clean))
    # With the classes on the second axis, softmax is vectorised over cells, which is several times faster.
    of_classes, of_bands = logits.permute(0, 3, 1, 2).contiguous().float().split(FIRST_BAND, 1)
    bands = clean.long() - FIRST_BAND  # negative where there is no height to learn
    class_losses = F.cross_entropy(of_classes, classes_of(clean).long(), reduction="none")
    band_losses = F.cross_entropy(of_bands, bands.clamp_min(-1), ignore_index=-1, reduction="none")
    losses = (class_losses + HEIGHT_WEIGHT * band_losses) * masked
    return (losses.sum((1, 2)) / masked.sum((1, 2)).clamp_min(1)).mean()
