"""Making the views' predictions of the clean picture (x0) agree."""

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.colour import to_srgb
from gesso_backend.texturing.blending import Layer, nearest, reproject
from gesso_backend.texturing.denoising import Brief, Easel

SYNC_UNTIL = 0.8  # the last steps are left free, to heal what resampling did


def sync_latents(easel: Easel, clean: Tensor) -> Tensor:
    layers = list(map(Layer.of, easel.views, clean))
    return torch.stack([reproject(layers, layer, easel.brief.settings.sync_power, nearest) for layer in layers])


def sync_colours(easel: Easel, clean: Tensor) -> Tensor:
    """Blend the decoded views, and apply only the change, so that the VAE's own error cancels."""
    layers = easel.layers(clean)
    changes = []
    for layer in layers:
        easel.brief.reporter.checkpoint()
        blended = reproject(layers, layer, easel.brief.settings.sync_power)
        after, before = easel.brief.painter.encode(to_srgb(torch.stack([blended, layer.image])))
        changes.append(after - before)
    return clean + torch.stack(changes)


def sync_steps(brief: Brief) -> tuple[range, set[int]]:
    """The steps that sync in latent space, and those that sync in colour."""
    settings = brief.settings
    end = max(round(SYNC_UNTIL * settings.steps), 1)
    switch = min(round(settings.latent_sync_until * settings.steps), end)
    spread = np.linspace(end - 1, switch, settings.colour_syncs if switch < end else 0)
    return {
        "auto": (range(switch), set(spread.round().astype(int).tolist())),
        "latent": (range(end), set()),
        "colour": (range(0), set(range(end))),
        "off": (range(0), set()),
    }[brief.sync]
