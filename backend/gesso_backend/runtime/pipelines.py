"""Running diffusers' pipelines on networks that the cache has placed."""

from typing import Any

import torch

_VAE_TILE = 512  # pixels


def pipeline_on(device: torch.device, kind: Any, **parts: Any) -> Any:
    """A pipeline would take the place of its weights for its device, but those that are offloaded lie elsewhere."""
    pipeline = type(kind.__name__, (kind,), {"_execution_device": device})(**parts)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def set_vae_tiling(vae: Any, tiled: bool) -> None:
    vae.use_tiling, vae.tile_sample_min_size = tiled, _VAE_TILE
    vae.tile_latent_min_size = _VAE_TILE // 2 ** (len(vae.config.block_out_channels) - 1)
