"""The models that the check runs, with random weights, at full size or small."""

import torch
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.gpu import trellis2
from gesso_backend.core import paths
from gesso_backend.core.registry import user_models
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES, Config
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.runtime.devices import best_device, release_memory
from tests.support import random_models, random_moge, random_mv_adapter, random_shape_generators, random_trellis2

LORA = "random-lora"

# Marigold was tuned from Stable Diffusion 2.
SD2: dict[str, Config] = {
    "unet": {"cross_attention_dim": 1024, "attention_head_dim": [5, 10, 20, 20], "use_linear_projection": True},
    "vae": ARCHITECTURES["sd15"]["vae"],
    "text_encoder": {
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_hidden_layers": 23,
        "num_attention_heads": 16,
        "hidden_act": "gelu",
    },
}
CLIP_H: Config = {
    "hidden_size": 1280,
    "intermediate_size": 5120,
    "num_hidden_layers": 32,
    "num_attention_heads": 16,
    "hidden_act": "gelu",
    "patch_size": 14,
    "projection_dim": 1024,
}
DINOV2_LARGE: Config = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}

_BALL_RADIUS = 4.2  # in the first stage's 16 cells. It gives about 20,000 voxels, as a usual object has
_LOUD = 100.0  # against random features of about 1


def install(small: bool) -> None:
    """Into GESSO_HOME. At full size that takes 36 GB."""
    random_shape_generators.install_starter_encoders(full_depth=not small)
    random_moge.install(random_moge.SMALL if small else random_moge.FULL)
    if small:
        random_models.install_small("sd15")
        random_mv_adapter.install_small("mv-adapter")
        random_trellis2.install_small()
        random_models.install_small_marigold()
        random_models.install_small_adapter("sdxl")
        random_shape_generators.install_small_trellis("trellis")
        _install_lora(random_models.small_configs("sdxl")["unet"])
        return
    device, unet = best_device(), ARCHITECTURES["sdxl"]["unet"]
    for name, configs in ARCHITECTURES.items():
        random_models.install(name, configs, device)
    random_models.install_marigold(SD2, device)
    random_models.install_adapter("sdxl", unet, CLIP_H, tokens=16, inner=1280, device=device)
    random_mv_adapter.install("mv-adapter", unet, [320, 640, 1280, 1280])
    trellis2.install(device)
    random_shape_generators.install_trellis("trellis", "full", DINOV2_LARGE, steps=25, adjust=steer_to_a_ball)
    _install_lora(unet)
    release_memory(device)


def _install_lora(unet: Config) -> None:
    """Of rank 8, on every attention of SDXL's UNet."""
    generator, tensors = torch.Generator().manual_seed(0), {}
    for name, layer in empty_network("unet", unet).named_modules():
        if name.endswith(("to_q", "to_k", "to_v", "to_out.0")):
            for half, shape in (("A", (8, layer.in_features)), ("B", (layer.out_features, 8))):
                tensors[f"unet.{name}.lora_{half}.weight"] = (torch.randn(shape, generator=generator) / 30).half()
    save_file(tensors, file := paths.home() / f"{LORA}.safetensors")
    user_models.remember([user_models.UserModel(LORA, str(file), "lora", "sdxl", file.stat().st_size / 1e6)], ())


def steer_to_a_ball(role: str, tensors: dict[str, Tensor]) -> None:
    """Random weights would fill half of all voxels with noise, which no later stage is sized for.

    So the first stage's position embedding marks a ball, and one channel carries that mark through to the occupancy.
    Every layer still does its full work.
    """
    if role == "sparse_structure_flow_model":
        cells = torch.cartesian_prod(*[torch.arange(16) - 7.5] * 3)
        tensors["pos_emb"][:, 0] = torch.where(cells.norm(dim=1) < _BALL_RADIUS, 10 * _LOUD, -10 * _LOUD)
        tensors["out_layer.weight"][0, 0] = -1  # a velocity points away from the sample
    elif role == "sparse_structure_decoder":
        tensors["input_layer.weight"][0, 0, 1, 1, 1] = _LOUD
        for name, upsampling in tensors.items():
            if name.endswith(".conv.weight"):  # its first eight outputs unfold into the first channel
                upsampling[:8] = 0
                upsampling[:8, 0, 1, 1, 1] = 1
        tensors["out_layer.2.weight"].zero_()[0, 0, 1, 1, 1] = 1
        tensors["out_layer.2.bias"].fill_(-1)
    elif role == "slat_decoder_mesh":  # all the corners of every cube are inside
        tensors["out_layer.weight"][:8] = 0
        tensors["out_layer.bias"][:8] = -1
