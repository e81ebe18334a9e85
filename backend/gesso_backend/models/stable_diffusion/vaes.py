"""Pictures to latents and back. Pictures are sRGB in 0..1, and both are float32."""

from typing import Any

import torch
from torch import Tensor


class TinyVae:
    """TAESD, which takes the UNet's latents as they are, at a twentieth of the arithmetic."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def encode(self, images: Tensor) -> Tensor:
        return self.network.encode(centred(images, self.network.dtype)).latents.float().contiguous()

    def decode(self, latents: Tensor) -> Tensor:
        return uncentred(self.network.decode(latents.to(self.network.dtype)).sample)


def centred(images: Tensor, dtype: torch.dtype) -> Tensor:
    return images.to(dtype) * 2 - 1


def uncentred(output: Tensor) -> Tensor:
    return (output.contiguous().float() / 2 + 0.5).clamp(0, 1)
