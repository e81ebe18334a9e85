"""A whole texture job with the networks taken out, which leaves all that Gesso adds to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import cos, sin
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.models.protocols import Autoencoder, NoiseLevel
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache


class Instant:
    channels, vae_scale_factor, adapter = 4, 8, None

    @property
    def quick_vae(self) -> Autoencoder:
        return self

    def noise_schedule(self, steps: int) -> list[NoiseLevel]:
        return [NoiseLevel(1, sin(angle), cos(angle)) for angle in np.linspace(0.1, 1.5, steps)]

    def batch_size(self) -> int:
        return 12

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> list[Any]:
        return [view.depth_map() for view in views]

    def predict(
        self, latents: Tensor, level: NoiseLevel, conditions: Any, guidance: float, reference: Any = None
    ) -> tuple[Tensor, Tensor]:
        return latents / 2, latents

    def encode(self, images: Tensor) -> Tensor:
        return avg_pool2d(images, self.vae_scale_factor)[:, [0, 1, 2, 0]]

    def encode_solid_colour(self, size: int, grey: float) -> Tensor:
        return self.encode(torch.full((1, 3, size, size), grey))

    def decode(self, latents: Tensor) -> Tensor:
        return interpolate(latents[:, :3].sigmoid(), scale_factor=self.vae_scale_factor, mode="bilinear")


class NetworklessCache(ModelCache):
    """It takes the model of that name for installed, and loads the stand-ins, which are by family."""

    def __init__(self, name: str, stand_ins: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.model, self._stand_ins = catalogue.model(name), stand_ins or {}

    def best(self, allowed: Sequence[Model]) -> Model:
        return self.model

    def get(self, model: Model, reporter: Reporter | None = None) -> Any:
        return self._stand_ins.get(model.family.name) or Instant()


def run(request: TextureRequest) -> None:
    options = request.options
    texture.run(
        replace(request, options=replace(options, model="starter")), NetworklessCache(options.model), Reporter()
    )
