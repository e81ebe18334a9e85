"""The floating-point operations of all the networks in a job, counted on the shapes of full-size tensors.

The job itself is real, down to its cameras. Each kind of call that it makes to a model is run once without values.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import torch
from diffusers import DDIMScheduler
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import assets
from benchmarks.speed.networkless import Instant, NetworklessCache
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.models.mv_adapter import sampling
from gesso_backend.models.mv_adapter.network import MultiViewNetwork, self_attention_widths
from gesso_backend.models.protocols import Autoencoder, MultiViewInputs, NoiseLevel
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion, ViewCondition
from gesso_backend.models.stable_diffusion.prompts import Embedding, PromptEncoder
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.rendering.view import Shot, View
from gesso_backend.runtime.memory import MemoryPlan

_META = torch.device("meta")
_PROMPT = Embedding(torch.empty(77, 2048, device=_META), torch.empty(1280, device=_META))
_UPSTREAM_STEPS = 50  # of MV-Adapter, all with guidance


class _Tally:
    def __init__(self) -> None:
        self.flop, self._known = 0, dict[Hashable, int]()

    def add(self, key: Hashable, work: Callable[[], object], times: int = 1) -> None:
        if key not in self._known:
            with FlopCounterMode(display=False) as counter:
                work()
            self._known[key] = counter.get_total_flops()
        self.flop += times * self._known[key]


class _CountedVae(Instant):
    def __init__(self, tally: _Tally, real: Autoencoder) -> None:
        self._tally, self._vae = tally, real

    def encode(self, images: Tensor) -> Tensor:
        self._add(self._vae.encode, images)
        return super().encode(images)

    def decode(self, latents: Tensor) -> Tensor:
        self._add(self._vae.decode, latents)
        return super().decode(latents)

    def _add(self, method: Callable[[Tensor], Tensor], batch: Tensor) -> None:
        self._tally.add((method, batch.shape[1:]), lambda: method(batch[:1].to(_META)), len(batch))


class _CountedSdxl(_CountedVae):
    def __init__(self, tally: _Tally) -> None:
        parts = {part: empty_network(part, config) for part, config in ARCHITECTURES["sdxl"].items()}
        text = PromptEncoder([(None, network) for part, network in parts.items() if "text" in part], _META)
        networks, tiny_vae = (parts[part] for part in ("unet", "controlnet", "vae")), empty_network("tiny_vae", {})
        self.real = StableDiffusion(catalogue.model("sdxl"), _META, text, *networks, DDIMScheduler(), None, tiny_vae)  # type: ignore[call-arg]
        self.real.apply_memory_plan(MemoryPlan(torch.inf, self.batch_size(), tiled=False))
        super().__init__(tally, self.real)
        self.has_tiny_vae = True
        layers = (layer for network in text.networks for layer in network.modules() if isinstance(layer, nn.Linear))
        self.prompt_flop = 2 * 77 * sum(layer.weight.numel() for layer in layers)

    @property
    def quick_vae(self) -> Autoencoder:
        return _CountedVae(self._tally, self.real.quick_vae) if self.has_tiny_vae else self

    def conditions(self, views: Sequence[View], prompts: Sequence[str], negative: str) -> list[Any]:
        self._tally.flop += self.prompt_flop * len({*prompts, negative})
        depth = torch.empty(views[0].size, views[0].size, device=_META)
        condition = ViewCondition(depth, _PROMPT, _PROMPT, views[0].shot == Shot.PACKED)
        embed = self.real._embedded_depth
        self._tally.add(("depth", len(depth)), lambda: embed(replace(condition, kept={})), len(views))
        embed(condition)
        return [condition] * len(views)

    def predict(
        self, latents: Tensor, level: NoiseLevel, conditions: Any, guidance: float, reference: Any = None
    ) -> tuple[Tensor, Tensor]:
        """Attending to a reference costs the same for every picture of a batch, so one batch stands for the rest."""
        key, fresh = (latents.shape, guidance > 1, reference is None), None if reference is None else dict[Any, Any]()
        self._tally.add(key, lambda: self.real.predict(latents.to(_META), level, conditions, guidance, fresh))
        return super().predict(latents, level, conditions, guidance)


class _CountedMVAdapter:
    def __init__(self, tally: _Tally, base: _CountedSdxl) -> None:
        self._tally, self._base, unet = tally, base, base.real.unet
        with _META:
            channels = [*unet.config.block_out_channels, unet.config.block_out_channels[-1]]
            self._network = MultiViewNetwork(self_attention_widths(unet), channels, reads_picture=False)

    def generate(self, inputs: MultiViewInputs, *_: object) -> Tensor:
        return self.count(inputs.views[0].size, inputs.guidances)

    def count(self, size: int, guidances: Sequence[float]) -> Tensor:
        real, latents = self._base.real, torch.zeros(6, 4, size // 8, size // 8)

        def branches() -> Any:
            control = torch.empty(6, 6, size, size, device=_META)
            return sampling.guidance_branches(real, self._network, control, [_PROMPT] * 2, None)

        self._tally.flop += 2 * self._base.prompt_flop
        self._tally.add("control", branches)
        branch, passes = branches()[1], sum(1 + (guidance > 1) for guidance in guidances)
        self._tally.add("six views", lambda: self._network(real.unet, latents.to(_META), 500, branch), passes)
        return self._base.decode(latents)


@torch.inference_mode()
def measure() -> dict[str, Any]:
    tally = _Tally()
    stand_ins = {"sdxl": (sdxl := _CountedSdxl(tally)), "mv-adapter": (adapter := _CountedMVAdapter(tally, sdxl))}

    def pflop(work: Callable[[], object]) -> float:
        tally.flop = 0
        work()
        return round(tally.flop / 1e15, 3)

    def job(request: TextureRequest, model: str = "sdxl", quality: str = "full") -> float:
        """Without its bake, in which no network takes part."""
        request, models = (
            replace(request, options=replace(request.options, quality=quality)),
            NetworklessCache(model, stand_ins),
        )
        return pflop(lambda: texture.paint(request, ResolvedOptions.of(request, models.model), models, Reporter()))

    options = TextureOptions("mossy stone", seed=1)
    meshes = {name: job(assets.request_for(name, options)) for name in assets.NAMES}
    spot, size = assets.request_for("spot", options), catalogue.model("mv-adapter").settings.view_size
    others = {
        "sdxl_fast": job(spot, quality="fast"),
        "mv_adapter": job(spot, "mv-adapter"),
        "mv_adapter_fast": job(spot, "mv-adapter", "fast"),
        "mv_adapter_upstream": pflop(lambda: adapter.count(size, [7] * _UPSTREAM_STEPS)),
    }
    sdxl.has_tiny_vae = False
    return {
        "pflop_sdxl": meshes["spot"],
        "pflop_sdxl_worst": max(meshes.values()),
        "pflop_fast_vs_mv_adapter": round(others["mv_adapter_fast"] / others["mv_adapter_upstream"], 3),
        "pflop_sdxl_by_mesh": meshes,
        "pflop_on_spot": others | {"sdxl_without_tiny_vae": job(spot)},
    }
