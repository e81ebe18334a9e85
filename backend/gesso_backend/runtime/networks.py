"""The networks of diffusers and transformers: loading them with every tensor accounted for, and running pipelines."""

from pathlib import Path
from typing import Any

import torch

from gesso_backend.runtime.failures import reading, require_match

_VAE_TILE = 512  # pixels


def load_network(kind: Any, folder: Path, dtype: torch.dtype, allow_unused: bool = False) -> Any:
    variant = "fp16" if any(folder.glob("*.fp16*.safetensors")) else None
    with reading(folder):
        network, report = kind.from_pretrained(
            folder, dtype=dtype, variant=variant, use_safetensors=True, local_files_only=True, output_loading_info=True
        )
    require_match(folder, report["missing_keys"], () if allow_unused else report["unexpected_keys"])
    return network.eval().requires_grad_(False)


def pipeline_on(device: torch.device, kind: Any, **parts: Any) -> Any:
    """A pipeline would take the place of its weights for its device, but those that are offloaded lie elsewhere."""
    pipeline = type(kind.__name__, (kind,), {"_execution_device": device})(**parts)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def set_vae_tiling(vae: Any, tiled: bool) -> None:
    vae.use_tiling, vae.tile_sample_min_size = tiled, _VAE_TILE
    vae.tile_latent_min_size = _VAE_TILE // 2 ** (len(vae.config.block_out_channels) - 1)
