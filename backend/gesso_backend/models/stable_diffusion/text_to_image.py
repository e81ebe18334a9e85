"""A picture from a prompt alone, by diffusers' pipelines."""

from typing import Any

import torch
from diffusers import StableDiffusionPipeline, StableDiffusionXLPipeline
from torch import Tensor

from gesso_backend.models.stable_diffusion.prompts import Embedding
from gesso_backend.models.stable_diffusion.schedules import Scheduler
from gesso_backend.runtime.networks import pipeline_on


def sample(loaded: Any, positive: Embedding, negative: Embedding, generator: torch.Generator) -> Tensor:
    """Latents, at the size that the `StableDiffusion` was trained on: with no depth, a larger one repeats itself."""
    settings, side = loaded.model.settings, loaded.unet.config.sample_size
    scheduler = Scheduler.from_config(loaded.scheduler.config, clip_sample=False, set_alpha_to_one=True)
    parts = {"unet": loaded.unet, "vae": loaded.vae, "scheduler": scheduler, "text_encoder": None, "tokenizer": None}
    prompts = {"prompt_embeds": positive.tokens, "negative_prompt_embeds": negative.tokens}
    if positive.pooled is None or negative.pooled is None:
        kind = StableDiffusionPipeline
        parts |= {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    else:
        kind = StableDiffusionXLPipeline
        parts |= {"text_encoder_2": None, "tokenizer_2": None, "add_watermarker": False}
        prompts |= {"pooled_prompt_embeds": positive.pooled, "negative_pooled_prompt_embeds": negative.pooled}
    noise = torch.randn(1, loaded.channels, side, side, generator=generator)  # so a seed is the same in any precision
    loaded.reporter.expect(settings.steps)
    return pipeline_on(loaded.device, kind, **parts)(
        **{name: embedding[None] for name, embedding in prompts.items()},
        latents=noise.to(loaded.unet.dtype),
        num_inference_steps=settings.steps,
        guidance_scale=settings.guidance,
        output_type="latent",
        callback_on_step_end=lambda *_: loaded.reporter.advance(1) or {},
    ).images.float()
