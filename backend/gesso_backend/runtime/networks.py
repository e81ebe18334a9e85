"""The networks of diffusers and transformers: loading them with every tensor accounted for, and running pipelines."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from gesso_backend.runtime.failures import reading, require_match

_VAE_TILE = 512  # pixels
_MOST_COMPILATIONS = 64  # of one kind of block, which has one for each width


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


def set_compiled(blocks: Iterable[nn.Module], allowed: bool) -> None:
    """Blocks of one class share their compiled code. It must be asked for, until it has run on a real GPU."""
    if compiles := allowed and os.environ.get("GESSO_COMPILE") == "1":
        torch._dynamo.config.recompile_limit = _MOST_COMPILATIONS
        torch._dynamo.config.suppress_errors = True  # without a compiler, the blocks run as they are
    for block in blocks:
        vars(block).pop("forward", None)
        if compiles:
            block.forward = torch.compile(block.forward)
