"""One of the networks of a diffusers folder, with every tensor accounted for."""

from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel
from transformers import CLIPTextModel, CLIPTextModelWithProjection, CLIPVisionModelWithProjection

from gesso_backend.runtime.failures import reading, require_match

CLASSES: dict[str, Any] = {
    "unet": UNet2DConditionModel,
    "controlnet": ControlNetModel,
    "vae": AutoencoderKL,
    "text_encoder": CLIPTextModel,
    "text_encoder_2": CLIPTextModelWithProjection,
    "image_encoder": CLIPVisionModelWithProjection,
}


def empty_network(part: str, config: dict[str, Any]) -> Any:
    kind = CLASSES[part]
    with init_empty_weights(include_buffers=False):
        return kind(kind.config_class(**config)) if "encoder" in part else kind.from_config(config)


def load_network(part: str, folder: Path, dtype: torch.dtype) -> Any:
    variant = "fp16" if any(folder.glob("*.fp16*.safetensors")) else None
    with reading(folder):
        network, report = CLASSES[part].from_pretrained(
            folder, dtype=dtype, variant=variant, use_safetensors=True, local_files_only=True, output_loading_info=True
        )
    require_match(folder, report["missing_keys"], report["unexpected_keys"])
    return network.eval().requires_grad_(False)
