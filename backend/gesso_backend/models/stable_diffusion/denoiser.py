"""Stable Diffusion with a depth ControlNet, as an `AdaptableDenoiser` and a `TextToImage`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from diffusers import StableDiffusionPipeline, StableDiffusionXLPipeline
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad

from gesso_backend.core.registry.model import Model
from gesso_backend.models.protocols import CacheMode, NoiseLevel
from gesso_backend.models.stable_diffusion import deepcache
from gesso_backend.models.stable_diffusion.ip_adapter import IPAdapter
from gesso_backend.models.stable_diffusion.prompts import Embedding, PromptEncoder
from gesso_backend.models.stable_diffusion.reference_attention import ReferenceAttention
from gesso_backend.models.stable_diffusion.schedules import Scheduler
from gesso_backend.rendering.view import View
from gesso_backend.runtime.devices import GB
from gesso_backend.runtime.memory import MemoryPlan
from gesso_backend.runtime.networks import pipeline_on, set_vae_tiling
from gesso_backend.runtime.offload import LoadedModel


@dataclass(frozen=True)
class ViewCondition:
    depth: Tensor  # (size, size), near 1, background 0
    negative: Embedding
    positive: Embedding
    kept: dict[str, Tensor] = field(default_factory=dict)  # what one step leaves for the next


class StableDiffusion(LoadedModel):
    def __init__(
        self,
        model: Model,
        device: torch.device,
        text: PromptEncoder,
        unet: Any,
        controlnet: Any,
        vae: Any,
        scheduler: Any,
        adapter: IPAdapter | None = None,
    ) -> None:
        self.model, self.text, self.scheduler = model, text, scheduler
        self.unet, self.controlnet, self.vae, self.adapter = unet, controlnet, vae, adapter
        self.channels: int = vae.config.latent_channels
        self.vae_scale_factor: int = 2 ** (len(vae.config.block_out_channels) - 1)
        encoders = [*text.networks, *([adapter.encoder] if adapter else [])]
        self.idle_gb = sum(weight.nbytes for encoder in encoders for weight in encoder.parameters()) / GB
        super().__init__([vae, unet, controlnet, *encoders], device)  # the VAE is small, and runs for every tile
        # A depth map is embedded once, and not at each step for each branch.
        self._embed_depth, controlnet.controlnet_cond_embedding = controlnet.controlnet_cond_embedding, nn.Identity()
        self._attention, self._deepcache = ReferenceAttention(unet), deepcache.RecordingResnet.install(unet)
        self._strength, self._plan = model.settings.controlnet_conditioning_scale, MemoryPlan(0, 1, tiled=False)
        self._solid_colours: dict[tuple[int, float, bool], Tensor] = {}

    def apply_memory_plan(self, plan: MemoryPlan) -> None:
        self._plan = plan
        set_vae_tiling(self.vae, plan.tiled)
        self._keep_weights_beside(1)

    def noise_schedule(self, steps: int) -> list[NoiseLevel]:
        self.scheduler.set_timesteps(steps)
        timesteps = self.scheduler.timesteps.tolist()
        signals = self.scheduler.alphas_cumprod[timesteps].tolist()
        return [NoiseLevel(t, signal**0.5, (1 - signal) ** 0.5) for t, signal in zip(timesteps, signals, strict=True)]

    def batch_size(self) -> int:
        return self._plan.batch_size

    def set_reference_image(self, picture: Image.Image, weight: float) -> None:
        assert self.adapter
        self.adapter.set_image(picture, weight, self.device)

    def draw(self, prompt: str, negative_prompt: str, generator: torch.Generator) -> Tensor:
        """By diffusers' pipeline, at the size of its training: with no depth, a larger picture repeats itself."""
        self._make_way(1)
        embeddings = self.text.encode([prompt, negative_prompt])
        positive, negative = embeddings[prompt], embeddings[negative_prompt]
        settings, side = self.model.settings, self.unet.config.sample_size
        scheduler = Scheduler.from_config(self.scheduler.config, clip_sample=False, set_alpha_to_one=True)
        parts = {"unet": self.unet, "vae": self.vae, "scheduler": scheduler, "text_encoder": None, "tokenizer": None}
        prompts = {"prompt_embeds": positive.tokens, "negative_prompt_embeds": negative.tokens}
        if positive.pooled is None or negative.pooled is None:
            kind = StableDiffusionPipeline
            parts |= {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        else:
            kind = StableDiffusionXLPipeline
            parts |= {"text_encoder_2": None, "tokenizer_2": None, "add_watermarker": False}
            prompts |= {"pooled_prompt_embeds": positive.pooled, "negative_pooled_prompt_embeds": negative.pooled}
        noise = torch.randn(1, self.channels, side, side, generator=generator)  # in fp32, to suit any precision
        self.reporter.expect(settings.steps)
        output = pipeline_on(self.device, kind, **parts)(
            **{name: embedding[None] for name, embedding in prompts.items()},
            latents=noise.to(self.unet.dtype),
            num_inference_steps=settings.steps,
            guidance_scale=settings.guidance,
            output_type="latent",
            callback_on_step_end=lambda *_: self.reporter.advance(1) or {},  # type: ignore[func-returns-value]
        )
        return self.decode(output.images.float())[0]

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> list[ViewCondition]:
        embeddings, darkest = self.text.encode([*prompts, negative]), self.model.settings.darkest_depth
        return [
            ViewCondition(view.depth_map(darkest).to(self.unet.dtype), embeddings[negative], embeddings[prompt])
            for view, prompt in zip(views, prompts, strict=True)
        ]

    def predict(
        self,
        latents: Tensor,
        level: NoiseLevel,
        conditions: Sequence[ViewCondition],
        guidance: float,
        reference: dict[Any, Tensor] | None = None,
        cache_mode: CacheMode = CacheMode.OFF,
    ) -> tuple[Tensor, Tensor]:
        self._make_way(len(latents))
        self._attention.reference, self._attention.views = reference, len(latents)
        try:
            output = self._guided(latents, level.timestep, conditions, guidance, cache_mode)
        finally:
            self._attention.reference, self._deepcache.recording = None, False
        return self.clean_and_noise(latents, output, level)

    def clean_and_noise(self, latents: Tensor, output: Tensor, level: NoiseLevel) -> tuple[Tensor, Tensor]:
        if self.scheduler.config.prediction_type == "v_prediction":
            return level.alpha * latents - level.sigma * output, level.sigma * latents + level.alpha * output
        return (latents - level.sigma * output) / level.alpha, output

    def encode(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        self._make_way(1)
        encoded = [self.vae.encode(image.to(self.vae.dtype) * 2 - 1).latent_dist for image in images.split(1)]
        latents = torch.cat([each.mean for each in encoded]).float()
        if noise is not None:
            latents += torch.cat([each.std for each in encoded]) * noise
        return latents * self.vae.config.scaling_factor

    def encode_prompts(self, prompts: Sequence[str]) -> list[Embedding]:
        embeddings = self.text.encode(prompts)
        return [embeddings[prompt] for prompt in prompts]

    def encode_solid_colour(self, size: int, grey: float) -> Tensor:
        if (key := (size, grey, self.vae.use_tiling)) not in self._solid_colours:
            self._solid_colours[key] = self.encode(torch.full((1, 3, size, size), grey, device=self.device))
        return self._solid_colours[key]

    def decode(self, latents: Tensor) -> Tensor:
        self._make_way(1)
        latents = (latents / self.vae.config.scaling_factor).to(self.vae.dtype)
        images = torch.cat([self.vae.decode(latent).sample for latent in latents.split(1)])
        return (images.float() / 2 + 0.5).clamp(0, 1)

    def decode_preview(self, latents: Tensor) -> Tensor:
        colours = torch.einsum("vlhw,lc->vchw", pad(latents, (0, 0, 0, 0, 0, 1), value=1), self._latent_colours)
        return interpolate(colours, scale_factor=self.vae_scale_factor, mode="bilinear")

    def _make_way(self, views: int) -> None:
        if self._plan.displaced_gb:
            self._keep_weights_beside(views)

    def _keep_weights_beside(self, views: int) -> None:
        lasting_gb = self._plan.weights_beside(self._plan.batch_size)
        self.offloader.keep(self._plan.weights_beside(views), self.reporter.check_cancelled, lasting_gb)

    def _guided(
        self,
        latents: Tensor,
        timestep: float,
        conditions: Sequence[ViewCondition],
        guidance: float,
        cache_mode: CacheMode,
    ) -> Tensor:
        """The batch is (branches of guidance, views). Nothing here waits for the device."""
        branches = 2 if guidance > 1 else 1
        latents = latents.to(self.unet.dtype).repeat(branches, 1, 1, 1)
        time = torch.full((), timestep, device=self.device)
        texts = [each.negative for each in conditions] * (branches - 1) + [each.positive for each in conditions]
        inputs = self.text_inputs(texts, latents.shape[-1] * self.vae_scale_factor)
        own = inputs
        if self.adapter:
            embeds = self.adapter.embeds(branches, len(conditions))
            own = inputs | {"added_cond_kwargs": inputs.get("added_cond_kwargs", {}) | {"image_embeds": embeds}}

        if cache_mode == CacheMode.READ:
            deep = torch.stack([condition.kept["deep"][-branches:] for condition in conditions], 1).flatten(0, 1)
            output = deepcache.shallow_pass(self.unet, deep, latents, time, own)
        else:
            residuals = self._residuals(latents, time, conditions, inputs)
            self._deepcache.recording = cache_mode == CacheMode.WRITE
            output = self.unet(latents, time, **residuals, **own).sample
            if cache_mode == CacheMode.WRITE:
                deep = self._deepcache.take(self.unet, latents)
                for view, condition in enumerate(conditions):
                    condition.kept["deep"] = deep[view :: len(conditions)]
        if branches == 1:
            return output.float()
        negative, positive = output.float().chunk(2)
        return negative + guidance * (positive - negative)

    def text_inputs(self, texts: Sequence[Embedding], size: int) -> dict[str, Any]:
        inputs: dict[str, Any] = {"encoder_hidden_states": torch.stack([text.tokens for text in texts])}
        if pooled := [text.pooled for text in texts if text.pooled is not None]:
            frame = pooled[0].new_full((len(texts), 6), size)  # SDXL's original size, crop corner and target size
            frame[:, 2:4] = 0
            inputs["added_cond_kwargs"] = {"text_embeds": torch.stack(pooled), "time_ids": frame}
        return inputs

    def _residuals(
        self, latents: Tensor, time: Tensor, conditions: Sequence[ViewCondition], inputs: dict[str, Any]
    ) -> dict[str, Any]:
        """The ControlNet's, as the UNet takes them."""
        for condition in conditions:
            if "depth" not in condition.kept:
                condition.kept["depth"] = self._embed_depth(condition.depth.expand(1, 3, -1, -1))
        depth = torch.cat([condition.kept["depth"] for condition in conditions] * (len(latents) // len(conditions)))
        down, middle = self.controlnet(
            latents, time, controlnet_cond=depth, conditioning_scale=self._strength, return_dict=False, **inputs
        )
        return {"down_block_additional_residuals": down, "mid_block_additional_residual": middle}

    @cached_property
    def _latent_colours(self) -> Tensor:
        """The affine map from a latent to sRGB, (channels + 1, 3), fitted to this VAE on patches of random colour."""
        patches = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0), device="cpu")
        image = interpolate(patches, 32 * self.vae_scale_factor, mode="bilinear")
        latents = pad(self.encode(image.to(self.device))[0].flatten(1).T.cpu(), (0, 1), value=1)
        colours = avg_pool2d(image, self.vae_scale_factor)[0].flatten(1).T
        return (torch.linalg.pinv(latents, rtol=0.02) @ colours).to(self.device)
