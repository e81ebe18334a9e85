"""From a cut-out picture to the DINOv3 tokens that the flows attend to."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from transformers import DINOv3ViTConfig, DINOv3ViTModel

from gesso_backend.images.colour import imagenet_normalised
from gesso_backend.images.foreground import SOLID, square_around
from gesso_backend.models.trellis.layers import layer_norm
from gesso_backend.runtime.failures import require_match

_LARGEST = 1024  # pixels
_HEAD_DEPTH = 64


def on_black(cutout: Image.Image) -> Image.Image:
    """From RGBA to an sRGB square that the object spans, with no margin."""
    if (scale := _LARGEST / max(cutout.size)) < 1:
        small = cutout.resize(
            (int(cutout.width * scale) or 1, int(cutout.height * scale) or 1), Image.Resampling.LANCZOS
        )
        if (np.asarray(small.getchannel("A")) > SOLID).sum() > 4:  # else shrinking has wiped out a thin object
            cutout = small
    pixels = np.asarray(cutout.crop(square_around(cutout, 1)), np.float32) / 255
    return Image.fromarray((pixels[..., :3] * pixels[..., 3:] * 255).astype(np.uint8))


def resized(square: Image.Image, size: int) -> Tensor:
    """(1, 3, size, size), sRGB in 0..1."""
    pixels = np.array(square.resize((size, size), Image.Resampling.LANCZOS))
    return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255


def dinov3_tokens(dino: Any, pictures: Tensor) -> Tensor:
    """(batch, tokens, width), from before its final norm."""
    pixels = imagenet_normalised(pictures)
    return layer_norm(dino.model(dino.embeddings(pixels), dino.rotary_emb(pixels)).last_hidden_state)


def load_dinov3(file: Path) -> Any:
    """Strictly, and in fp32, which it needs. The ungated copy has no config, so the sizes are the tensors'."""
    tensors = load_file(file)
    _, registers, width = tensors["embeddings.register_tokens"].shape
    config = DINOv3ViTConfig(
        hidden_size=width,
        intermediate_size=len(tensors["layer.0.mlp.up_proj.bias"]),
        num_hidden_layers=len({name.split(".")[1] for name in tensors if name.startswith("layer.")}),
        num_attention_heads=width // _HEAD_DEPTH,
        num_register_tokens=registers,
    )
    dino, report = DINOv3ViTModel.from_pretrained(
        None, config=config, state_dict=tensors, dtype=torch.float32, output_loading_info=True
    )
    require_match(file, report["missing_keys"], report["unexpected_keys"])
    return dino.eval().requires_grad_(False)
