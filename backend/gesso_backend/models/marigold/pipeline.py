"""Marigold as an `ImageEstimator`, by diffusers' pipeline."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler, MarigoldIntrinsicsPipeline, UNet2DConditionModel
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.memory import MemoryPlan
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.networks import load_network, pipeline_on, set_vae_tiling
from gesso_backend.runtime.offload import LoadedModel

STEPS, SIZE = 4, 768  # as it was published


class Marigold(LoadedModel):
    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        folder, dtype = model.paths()["base"], models.precision(model)
        vae = load_network(AutoencoderKL, folder / "vae", dtype)
        unet = load_network(UNet2DConditionModel, folder / "unet", dtype)
        with reading(folder):
            scheduler = DDIMScheduler.from_pretrained(folder / "scheduler", local_files_only=True)
            tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer", local_files_only=True)
        super().__init__([vae, unet], models.device)
        parts = {"scheduler": scheduler, "text_encoder": None, "tokenizer": None, "prediction_type": "intrinsics"}
        self._pipeline = pipeline_on(self.device, MarigoldIntrinsicsPipeline, vae=vae, unet=unet, **parts)
        # It only ever reads the empty prompt, so its text encoder need not stay.
        encoder = load_network(CLIPTextModel, folder / "text_encoder", torch.float32)
        self._pipeline.empty_text_embedding = encoder(tokenizer("", return_tensors="pt").input_ids).last_hidden_state

    def apply_memory_plan(self, plan: MemoryPlan) -> None:
        set_vae_tiling(self._pipeline.vae, plan.tiled)
        super().apply_memory_plan(plan)

    def estimate(self, image: Tensor, generator: torch.Generator) -> Tensor:
        """It predicts two pictures: the albedo, and one with roughness in red and metallic in green."""
        output = self._pipeline(image, STEPS, processing_resolution=SIZE, generator=generator, output_type="pt")
        return output.prediction.flatten(0, 1)[:5].float()
