"""One network from a checkpoint in the original layout, with every tensor accounted for."""

import re
from pathlib import Path
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKL, AutoencoderTiny, ControlNetModel, UNet2DConditionModel
from diffusers.loaders import single_file_utils as layouts
from safetensors import safe_open
from torch import Tensor
from transformers import CLIPTextModel, CLIPTextModelWithProjection, CLIPVisionModelWithProjection

from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.runtime.failures import require_match

CLASSES: dict[str, Any] = {
    "unet": UNet2DConditionModel,
    "controlnet": ControlNetModel,
    "vae": AutoencoderKL,
    "tiny_vae": AutoencoderTiny,
    "text_encoder": CLIPTextModel,
    "text_encoder_2": CLIPTextModelWithProjection,
    "image_encoder": CLIPVisionModelWithProjection,
}
# How the names of each part's tensors begin in a single file. A ControlNet has a file to itself.
_PREFIXES = {
    "unet": ("model.diffusion_model.",),
    "controlnet": ("",),
    "vae": ("first_stage_model.", "vae."),
    "text_encoder": ("cond_stage_model.", "conditioner.embedders.0."),
    "text_encoder_2": ("conditioner.embedders.1.",),
}


def empty_network(part: str, config: dict[str, Any]) -> Any:
    kind = CLASSES[part]
    with init_empty_weights(include_buffers=False):
        return kind(kind.config_class(**config)) if "encoder" in part else kind.from_config(config)


def from_single_file(part: str, family: str, path: Path, dtype: torch.dtype) -> Any:
    """Not diffusers' `from_single_file`, which fetches the configs from the hub, and lets tensors be missing."""
    network = empty_network(part, ARCHITECTURES[family][part])
    tensors = _renamed(part, network, _read_part(part, path, dtype))
    expected = network.state_dict().keys()
    if not any(name.startswith("text_model.") for name in expected):
        tensors = {name.removeprefix("text_model."): tensor for name, tensor in tensors.items()}
    require_match(path, expected - tensors.keys(), tensors.keys() - expected if "text" not in part else ())
    network.load_state_dict({name: tensors[name] for name in expected}, assign=True)
    return network.eval().requires_grad_(False)


def _read_part(part: str, path: Path, dtype: torch.dtype) -> dict[str, Tensor]:
    """Not mapped, since Windows counts a mapping as memory in use, and each part would keep the whole file's."""
    with safe_open(path, "pt", backend="pread") as file:
        names = [name for name in file.offset_keys() if name.startswith(_PREFIXES[part])]
        return {name: file.get_tensor(name).to(dtype) for name in names}


def _renamed(part: str, network: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """From the original layout to diffusers'."""
    if part == "text_encoder":
        return layouts.convert_ldm_clip_checkpoint(tensors)
    if part == "text_encoder_2":
        prefix = "conditioner.embedders.1.model."
        if (linear := tensors.get(f"{prefix}text_projection.weight")) is not None:  # as some merging tools save it
            tensors[f"{prefix}text_projection"] = linear.T
        return layouts.convert_open_clip_checkpoint(network, tensors, prefix)
    convert = {
        "unet": layouts.convert_ldm_unet_checkpoint,
        "vae": layouts.convert_ldm_vae_checkpoint,
        "controlnet": layouts.convert_controlnet_checkpoint,
    }
    renamed = convert[part](tensors, network.config)
    if part == "controlnet":  # the converter overlooks SDXL's extra embedding
        for name, tensor in tensors.items():
            if match := re.search(r"label_emb\.0\.([02])\.(\w+)", name):
                renamed[f"add_embedding.linear_{int(match[1]) // 2 + 1}.{match[2]}"] = tensor
    return {name: tensor for name, tensor in renamed.items() if tensor is not None}
