"""One loader for every image model: downloaded, bundled or the user's own. It never touches the network or a pickle."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import CLIPTokenizer

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion
from gesso_backend.models.stable_diffusion.ip_adapter import IPAdapter
from gesso_backend.models.stable_diffusion.lora import fuse
from gesso_backend.models.stable_diffusion.prompts import PromptEncoder
from gesso_backend.models.stable_diffusion.schedules import load_scheduler
from gesso_backend.models.stable_diffusion.single_file import CLASSES, from_single_file
from gesso_backend.runtime import devices
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.networks import load_network

_ENCODERS = {"text_encoder": ("tokenizer", "<|endoftext|>"), "text_encoder_2": ("tokenizer_2", "!")}  # and its padding


def load(model: Model, models: ModelCache, reporter: Reporter) -> StableDiffusion:
    loras = [(file.require(), weight) for file, weight in model.loras]
    return load_denoiser(model, models.device, models.precision(model), loras, reporter.check_cancelled)


def load_denoiser(
    model: Model,
    device: torch.device,
    dtype: torch.dtype,
    loras: Sequence[tuple[Path, float]] = (),
    check_cancelled: Callable[[], None] = lambda: None,
) -> StableDiffusion:
    """Its weights stay in the system's memory until it gets a memory plan."""
    paths = model.paths()
    base = paths["base"]
    scheduler = load_scheduler(base, model.settings.trailing)

    def network(part: str, dtype: torch.dtype = dtype) -> Any:
        check_cancelled()
        if (path := paths.get(part) or (base / part if base.is_dir() else base)).is_dir():
            return load_network(CLASSES[part], path, dtype)
        with reading(path):
            return from_single_file(part, model.family.name, path, dtype)

    encoders = {part: network(part) for part in list(_ENCODERS)[: 2 if model.family.name == "sdxl" else 1]}
    unet, controlnet = network("unet"), network("controlnet")
    # SDXL's original VAE overflows in fp16, as do many that come inside checkpoints.
    risky = dtype == torch.float16 and isinstance(model.parts["base"], UserModel)
    vae = network("vae", devices.wide_precision(device) if risky else dtype)

    if isinstance(distilled := model.parts.get("lora"), HubRepo):
        loras = [(paths["lora"] / distilled.files[0], 1.0), *loras]
    for file, weight in loras:
        check_cancelled()
        fuse(file, weight, unet, encoders)

    adapter = None
    if isinstance(source := model.parts.get("adapter"), HubRepo):
        encoder = load_network(CLASSES["image_encoder"], paths["image_encoder"] / "models/image_encoder", dtype)
        with reading(file := paths["adapter"] / source.files[0]):
            adapter = IPAdapter(unet, file, encoder)

    text = PromptEncoder([(_tokenizer(model, part), encoder) for part, encoder in encoders.items()], device)
    tiny_vae = network("tiny_vae") if "tiny_vae" in paths else None
    if device.type == "cpu":  # its convolutions then reorder nothing. On a GPU, this layout is slower
        for each in filter(None, (vae, tiny_vae)):
            each.to(memory_format=torch.channels_last)
    return StableDiffusion(model, device, text, unet, controlnet, vae, scheduler, adapter, tiny_vae)


def _tokenizer(model: Model, encoder: str) -> CLIPTokenizer:
    paths, (name, padding) = model.paths(), _ENCODERS[encoder]
    if borrowed := paths.get("tokenizer"):  # all have one vocabulary, and differ in their padding
        folder = borrowed / "tokenizer" if isinstance(model.parts["tokenizer"], HubRepo) else borrowed
    else:
        folder = paths["base"] / name
    with reading(folder):
        overrides = {"pad_token": padding, "model_max_length": 77} if borrowed else {}
        return CLIPTokenizer.from_pretrained(folder, local_files_only=True, **overrides)
