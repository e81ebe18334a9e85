"""IP-Adapter, through which an image model follows a reference picture."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers.models.attention_processor import IPAdapterAttnProcessor2_0, IPAdapterXFormersAttnProcessor
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from gesso_backend.images.image_files import GREY


class IPAdapter:
    """IP-Adapter Plus. It adds attention to the picture beside each of the UNet's attentions to the prompt."""

    def __init__(self, unet: Any, file: Path, encoder: Any) -> None:
        tensors = load_file(file)
        halves = {
            half: {name.removeprefix(f"{half}."): tensor for name, tensor in tensors.items() if name.startswith(half)}
            for half in ("image_proj", "ip_adapter")
        }
        unet._load_ip_adapter_weights(halves)
        unet.requires_grad_(False)
        self.encoder, kinds = encoder, (IPAdapterAttnProcessor2_0, IPAdapterXFormersAttnProcessor)
        self._layers = [layer for layer in unet.attn_processors.values() if isinstance(layer, kinds)]
        self.features = torch.empty(0)  # (2, 1, tokens, width): of no picture, then of the picture

    def set_image(self, picture: Image.Image, weight: float, device: torch.device) -> None:
        side = self.encoder.config.image_size
        # Padded, not cropped as usual, since concept art is seldom square and all of it matters.
        square = ImageOps.pad(picture, (side, side), Image.Resampling.BICUBIC, GREY)
        pixels = torch.from_numpy((np.asarray(square) / 255 - OPENAI_CLIP_MEAN) / OPENAI_CLIP_STD).permute(2, 0, 1)
        both = torch.stack([torch.zeros_like(pixels), pixels]).to(self.encoder.dtype).to(device)
        self.features = self.encoder(both, output_hidden_states=True).hidden_states[-2][:, None]
        for layer in self._layers:
            layer.scale = [weight]

    def embeds(self, branches: int, views: int) -> list[Tensor]:
        return [self.features[-branches:].repeat_interleave(views, 0)]
