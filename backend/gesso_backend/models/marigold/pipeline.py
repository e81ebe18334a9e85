"""Marigold IID's appearance model, as a `texturing.delighting.ImageEstimator`."""

from collections.abc import Callable

import torch
from diffusers import DDIMScheduler
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import CLIPTokenizer

from gesso_backend.core.registry.model import Model
from gesso_backend.models.stable_diffusion.networks import load_network
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.memory import LayerOffloader, MemoryPlan, tile

STEPS, SIZE = 4, 768  # as it was published


class Marigold:
    def __init__(self, model: Model, device: torch.device, dtype: torch.dtype) -> None:
        folder, self._device = model.paths()["base"], device
        self._unet, self._vae = (load_network(part, model.family, folder / part, dtype) for part in ("unet", "vae"))
        with reading(folder):
            self._scheduler = DDIMScheduler.from_pretrained(folder / "scheduler", local_files_only=True)
            tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer", local_files_only=True)
        encoder = load_network("text_encoder", model.family, folder / "text_encoder", torch.float32)
        self._no_prompt = encoder(tokenizer("", return_tensors="pt").input_ids).last_hidden_state.to(device, dtype)
        self._check_cancelled: Callable[[], None] = lambda: None
        self._offloader = LayerOffloader([self._vae, self._unet], device)

    def to(self, _: torch.device) -> None:
        """Off the device, for the shelf."""
        self._offloader.keep(0)

    def apply_memory_plan(self, plan: MemoryPlan, check_cancelled: Callable[[], None]) -> None:
        self._check_cancelled = check_cancelled
        tile(self._vae, plan.tiled)
        self._offloader.keep(plan.weights_gb, self._check_cancelled)

    def estimate(self, image: Tensor, generator: torch.Generator) -> Tensor:
        dtype, scale = self._unet.dtype, self._vae.config.scaling_factor
        resized = interpolate(image[None] * 2 - 1, SIZE, mode="bilinear", antialias=True)
        seen = self._vae.encode(resized.to(dtype)).latent_dist.mean * scale
        # Two pictures are denoised as one: the albedo, and one with roughness in red and metallic in green.
        latents = torch.randn(1, 8, *seen.shape[2:], generator=generator, device="cpu").to(self._device)
        self._scheduler.set_timesteps(STEPS)
        for timestep in self._scheduler.timesteps.tolist():
            self._check_cancelled()
            output = self._unet(torch.cat([seen, latents.to(dtype)], 1), timestep, self._no_prompt).sample
            latents = self._scheduler.step(output.float(), timestep, latents).prev_sample
        pictures = torch.cat([self._vae.decode((half / scale).to(dtype)).sample for half in latents.chunk(2, 1)], 1)
        return interpolate(pictures[:, :5].float().clamp(-1, 1) / 2 + 0.5, image.shape[1:], mode="bilinear")[0]
