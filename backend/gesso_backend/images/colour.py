"""sRGB and linear light, both with Rec. 709 primaries and in 0..1."""

import torch
from torch import Tensor

from gesso_backend.core.data import Bytes

# The means and deviations of its channels. transformers has them too, but takes most of a second to import.
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def to_linear(srgb: Tensor) -> Tensor:
    srgb = srgb.clamp(0, 1)
    return torch.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Tensor) -> Tensor:
    linear = linear.clamp(0, 1)
    return torch.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def to_bytes(values: Tensor) -> Bytes:
    return (255 * values).round_().clamp_(0, 255).byte().cpu().numpy()


def imagenet_normalised(pictures: Tensor) -> Tensor:
    """pictures: (batch, 3, height, width), sRGB in 0..1."""
    mean, deviation = pictures.new_tensor(_IMAGENET)[..., None, None]
    return (pictures - mean) / deviation
