"""Stable Diffusion with a depth ControlNet, as an `AdaptableDenoiser` and a `TextToImage`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from diffusers.models.attention import FeedForward
from diffusers.models.resnet import ResnetBlock2D
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad

from gesso_backend.core.registry.model import Model
from gesso_backend.models.protocols import CLEAN, Autoencoder, NoiseLevel
from gesso_backend.models.solver import Solver
from gesso_backend.models.stable_diffusion.first_attention import SharedByBranches
from gesso_backend.models.stable_diffusion.ip_adapter import IPAdapter
from gesso_backend.models.stable_diffusion.prompts import Embedding, PromptEncoder
from gesso_backend.models.stable_diffusion.reference_attention import ReferenceAttention
from gesso_backend.models.stable_diffusion.schedules import noise_levels
from gesso_backend.models.stable_diffusion.vaes import TinyVae, centred, uncentred
from gesso_backend.rendering.view import PACKED_VIEWS, Shot, View
from gesso_backend.runtime.graphs import Graphs
from gesso_backend.runtime.memory import MemoryPlan
from gesso_backend.runtime.networks import set_compiled, set_vae_tiling
from gesso_backend.runtime.offload import LoadedModel


@dataclass(frozen=True)
class ViewCondition:
    depth: Tensor | None  # (size, size), near 1, background 0
    negative: Embedding
    positive: Embedding
    is_packed: bool = False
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
        tiny_vae: Any = None,
    ) -> None:
        self.model, self.text, self.scheduler = model, text, scheduler
        self.unet, self.controlnet, self.vae, self.adapter = unet, controlnet, vae, adapter
        self.channels: int = vae.config.latent_channels
        self.vae_scale_factor: int = 2 ** (len(vae.config.block_out_channels) - 1)
        encoders = [*text.networks, *([adapter.encoder] if adapter else [])]
        self._tiny_vae = TinyVae(tiny_vae) if tiny_vae else None
        networks = [*([tiny_vae] if tiny_vae else []), unet, controlnet, vae, *encoders]  # previews need the first
        # Views that waited for the weights of the finest levels would hold twice as much.
        super().__init__(networks, device, first=unet.up_blocks[-2:])
        # A depth map is embedded once, and not at each step for each branch.
        self._embed_depth, controlnet.controlnet_cond_embedding = controlnet.controlnet_cond_embedding, nn.Identity()
        self._attention = ReferenceAttention(unet)
        self._first_attention, self._graphs = SharedByBranches([unet, controlnet]), Graphs(device, allowed=False)
        self._strength, self._plan = model.settings.controlnet_conditioning_scale, MemoryPlan(0, 1, tiled=False)
        self._solid_colours: dict[tuple[int, float, bool], Tensor] = {}

    def apply_memory_plan(self, plan: MemoryPlan) -> None:
        self._plan = plan
        set_vae_tiling(self.vae, plan.tiled)
        super().apply_memory_plan(plan)
        # A graph keeps the memory of a pass to itself, which only a roomy card can spare.
        self._graphs = Graphs(self.device, self.offloader.is_resident and not plan.tiled)
        layers = (layer for network in (self.unet, self.controlnet) for layer in network.modules())
        blocks = [layer for layer in layers if isinstance(layer, ResnetBlock2D | FeedForward)]
        set_compiled(blocks, self.offloader.is_resident)

    def release(self) -> None:
        self._graphs = Graphs(self.device, allowed=False)
        super().release()

    @property
    def quick_vae(self) -> Autoencoder:
        return self._tiny_vae or self

    def noise_schedule(self, steps: int, own_spacing: bool = False) -> list[NoiseLevel]:
        return noise_levels(self.scheduler, steps, own_spacing or self.model.settings.trailing)

    def batch_size(self) -> int:
        return self._plan.batch_size

    def set_reference_image(self, picture: Image.Image, weight: float) -> None:
        assert self.adapter
        self.adapter.set_image(picture, weight, self.device)

    def draw(self, prompt: str, negative_prompt: str, generator: torch.Generator) -> Tensor:
        """At the size of its training: with no depth, a larger picture repeats itself."""
        settings, side = self.model.settings, self.unet.config.sample_size
        negative, positive = self.encode_prompts([negative_prompt, prompt])
        condition = ViewCondition(None, negative, positive)
        levels = self.noise_schedule(settings.steps)
        latents = torch.randn(1, self.channels, side, side, generator=generator, device="cpu").to(self.device)
        solver = Solver([*levels, CLEAN], settings.solver_order)
        self.reporter.expect(settings.steps)
        for step, level in enumerate(levels):
            latents = solver.step(*self.predict(latents, level, [condition], settings.guidance), step)
            self.reporter.advance(1)
        return self.decode(latents)[0]

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> list[ViewCondition]:
        embeddings, darkest = self.text.encode([*prompts, negative]), self.model.settings.darkest_depth
        depths = [view.depth_map(darkest).to(self.unet.dtype) for view in views]
        return [
            ViewCondition(depth, embeddings[negative], embeddings[prompt], view.shot == Shot.PACKED)
            for view, depth, prompt in zip(views, depths, prompts, strict=True)
        ]

    def predict(
        self,
        latents: Tensor,
        level: NoiseLevel,
        conditions: Sequence[ViewCondition],
        guidance: float,
        reference: dict[Any, Tensor] | None = None,
    ) -> tuple[Tensor, Tensor]:
        pack = _packed if conditions[0].is_packed else lambda views: views
        pictures, prompted = pack(latents), conditions[:: PACKED_VIEWS if conditions[0].is_packed else 1]
        depths = [] if conditions[0].depth is None else [*map(self._embedded_depth, conditions)]
        self._attention.reference, self._attention.views = reference, len(pictures)
        try:
            output = self._guided(pictures, level.timestep, prompted, depths, guidance)
        finally:
            self._attention.reference = None
        output = _unpacked(output)[: len(latents)] if conditions[0].is_packed else output
        return self.clean_and_noise(latents, output, level)

    def clean_and_noise(self, latents: Tensor, output: Tensor, level: NoiseLevel) -> tuple[Tensor, Tensor]:
        if self.scheduler.config.prediction_type == "v_prediction":
            return level.alpha * latents - level.sigma * output, level.sigma * latents + level.alpha * output
        return (latents - level.sigma * output) / level.alpha, output

    def encode(self, images: Tensor, noise: Tensor | None = None) -> Tensor:
        encoded = [self.vae.encode(each).latent_dist for each in self._by_picture(centred(images, self.vae.dtype), 1)]
        latents = torch.cat([each.mean for each in encoded]).float().contiguous()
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
        latents = (latents / self.vae.config.scaling_factor).to(self.vae.dtype)
        batches = self._by_picture(latents, self.vae_scale_factor)
        return uncentred(torch.cat([self.vae.decode(each).sample for each in batches]))

    def decode_preview(self, latents: Tensor) -> Tensor:
        if self._tiny_vae:
            return torch.cat([*map(self._tiny_vae.decode, self._by_picture(latents, self.vae_scale_factor))])
        colours = torch.einsum("vlhw,lc->vchw", pad(latents, (0, 0, 0, 0, 0, 1), value=1), self._latent_colours)
        return interpolate(colours, scale_factor=self.vae_scale_factor, mode="bilinear")

    def _by_picture(self, views: Tensor, stride: int) -> Sequence[Tensor]:
        """Batches that have as many pixels as a view of the usual size, or one view each."""
        return views.split(PACKED_VIEWS if 2 * stride * views.shape[-1] == self.model.settings.view_size else 1)

    def _guided(
        self,
        latents: Tensor,
        timestep: float,
        conditions: Sequence[ViewCondition],
        depths: list[Tensor],
        guidance: float,
    ) -> Tensor:
        """The batch is (branches of guidance, pictures). Nothing here waits for the device."""
        branches = 2 if guidance > 1 else 1
        latents = latents.to(self.unet.dtype).repeat(branches, 1, 1, 1)
        time = torch.full((), timestep, device=self.device)
        texts = [each.negative for each in conditions] * (branches - 1) + [each.positive for each in conditions]
        inputs = self.text_inputs(texts, latents.shape[-1] * self.vae_scale_factor)
        embeds = self.adapter.embeds(branches, len(conditions)) if self.adapter else None
        arguments = latents, time, depths, inputs, embeds, branches
        if self._attention.reference is None:
            output = self._graphs.run(self._networks, *arguments)
        else:  # which each pass reads or fills in Python
            output = self._networks(*arguments)
        if branches == 1:
            return output.float()
        negative, positive = output.float().chunk(2)
        return negative + guidance * (positive - negative)

    def _networks(
        self, latents: Tensor, time: Tensor, depths: list[Tensor], inputs: dict[str, Any], embeds: Any, branches: int
    ) -> Tensor:
        """`embeds` are those of a reference picture, which only the UNet reads."""
        with self._first_attention.among(branches):
            residuals = self._residuals(latents, time, depths, inputs) if depths else {}
            if embeds is not None:
                inputs = inputs | {"added_cond_kwargs": inputs.get("added_cond_kwargs", {}) | {"image_embeds": embeds}}
            return self.unet(latents, time, **residuals, **inputs).sample.contiguous()

    def text_inputs(self, texts: Sequence[Embedding], size: int) -> dict[str, Any]:
        inputs: dict[str, Any] = {"encoder_hidden_states": torch.stack([text.tokens for text in texts])}
        if pooled := [text.pooled for text in texts if text.pooled is not None]:
            frame = pooled[0].new_full((len(texts), 6), size)  # SDXL's original size, crop corner and target size
            frame[:, 2:4] = 0
            inputs["added_cond_kwargs"] = {"text_embeds": torch.stack(pooled), "time_ids": frame}
        return inputs

    def _embedded_depth(self, condition: ViewCondition) -> Tensor:
        if "depth" not in condition.kept and condition.depth is not None:
            condition.kept["depth"] = self._embed_depth(condition.depth.expand(1, 3, -1, -1))
        return condition.kept["depth"]

    def _residuals(self, latents: Tensor, time: Tensor, depths: list[Tensor], inputs: dict[str, Any]) -> dict[str, Any]:
        """The ControlNet's, as the UNet takes them. The depths are joined here, so that no waiting call holds them."""
        depth = torch.cat(depths)
        depth = depth if depth.shape[-1] == latents.shape[-1] else _packed(depth)
        depth = depth.repeat(len(latents) // len(depth), 1, 1, 1)
        down, middle = self.controlnet(
            latents, time, controlnet_cond=depth, conditioning_scale=self._strength, return_dict=False, **inputs
        )
        drained = (down.pop(0) for _ in range(len(down)))  # so that each is freed once the UNet has added it
        return {"down_block_additional_residuals": drained, "mid_block_additional_residual": middle}

    @cached_property
    def _latent_colours(self) -> Tensor:
        """The affine map from a latent to sRGB, (channels + 1, 3), fitted to this VAE on patches of random colour."""
        patches = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0), device="cpu")
        image = interpolate(patches, 32 * self.vae_scale_factor, mode="bilinear")
        latents = pad(self.encode(image.to(self.device))[0].flatten(1).T.cpu(), (0, 1), value=1)
        colours = avg_pool2d(image, self.vae_scale_factor)[0].flatten(1).T
        return (torch.linalg.pinv(latents, rtol=0.02) @ colours).to(self.device)


def _packed(views: Tensor) -> Tensor:
    """(views, channels, side, side) as pictures of two by two. The first views are repeated to fill the last one."""
    count = -(-len(views) // PACKED_VIEWS) * PACKED_VIEWS
    filled = views.index_select(0, torch.arange(count, device=views.device) % len(views))
    return filled.unflatten(0, (-1, 2, 2)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)


def _unpacked(pictures: Tensor) -> Tensor:
    return pictures.unflatten(3, (2, -1)).unflatten(2, (2, -1)).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
