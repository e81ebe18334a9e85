"""One loader for every painter, from folders in diffusers' layout. It never touches the network or a pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel
from safetensors import SafetensorError
from transformers import CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.manifest import PainterEntry
from gesso_backend.models.stable_diffusion import StableDiffusion
from gesso_backend.models.text import PromptEncoder


def load_painter(entry: PainterEntry, device: torch.device, dtype: torch.dtype) -> StableDiffusion:
    folders = entry.folders()
    base = folders["base"]

    def network(kind: Any, folder: Path) -> Any:
        return load_network(kind, folder, dtype).to(device)

    unet = network(UNet2DConditionModel, base / "unet")
    encoders = [(_tokenizer(base / "tokenizer"), network(CLIPTextModel, base / "text_encoder"))]
    if unet.config.addition_embed_type == "text_time":  # SDXL
        second = network(CLIPTextModelWithProjection, base / "text_encoder_2")
        encoders.append((_tokenizer(base / "tokenizer_2"), second))
    with _reading(base / "scheduler"):
        scheduler = DDIMScheduler.from_pretrained(base / "scheduler", local_files_only=True)
    vae = network(AutoencoderKL, folders.get("vae", base / "vae"))
    control = network(ControlNetModel, folders["depth"])
    return StableDiffusion(entry, PromptEncoder(encoders), unet, control, vae, scheduler)


def load_network(kind: Any, folder: Path, dtype: torch.dtype) -> Any:
    """Both libraries would only warn of a missing tensor and leave it random, which paints noise."""
    variant = "fp16" if any(folder.glob("*.fp16.safetensors")) else None
    with _reading(folder):
        network, report = kind.from_pretrained(
            folder, dtype=dtype, variant=variant, use_safetensors=True, local_files_only=True, output_loading_info=True
        )
    for problem, key in (("lack", "missing_keys"), ("have the unknown tensor", "unexpected_keys")):
        # Older CLIP files store this buffer of 0, 1, 2...
        if names := sorted(name for name in report[key] if not name.endswith("position_ids")):
            cause = f"The weights in {folder} {problem} {names[0]}, so they are not this model's."
            raise GessoError(Code.MODEL, cause, "Download them again.")
    return network.eval().requires_grad_(False)


def _tokenizer(folder: Path) -> CLIPTokenizer:
    with _reading(folder):
        return CLIPTokenizer.from_pretrained(folder, local_files_only=True)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"The model files in {folder} are damaged or incomplete."
        raise GessoError(Code.MODEL, cause, "Download them again.") from error
