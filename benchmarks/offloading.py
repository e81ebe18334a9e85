"""The bytes of weights that a whole default `sdxl` job on spot copies to a card that cannot hold them all.

The job, the memory plan and the offloader are the real ones. The networks are full-size and have no values: each runs
once on shapes, and from then on only calls its layers' hooks, in that order.
"""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from transformers import CLIPTokenizer

from benchmarks import assets
from benchmarks.memory import AS_IF_FUSED, OnShapes
from gesso_backend.core.device import Device
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES, SCHEDULE
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion
from gesso_backend.models.stable_diffusion.prompts import PromptEncoder
from gesso_backend.models.stable_diffusion.schedules import Scheduler
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.runtime import memory
from gesso_backend.runtime.devices import GB
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LayerOffloader

_FREE_GB = (10, 8, 7, 6, 4)
_CPU = torch.device("cpu")
_ENTERED = {  # by part: what the job calls, which is "" for the network itself
    "unet": [""],
    "controlnet": ["", "controlnet_cond_embedding"],
    "vae": ["encoder", "quant_conv", "post_quant_conv", "decoder"],
    "tiny_vae": ["encoder", "decoder"],
    "text_encoder": [""],
    "text_encoder_2": [""],
}


class _Replay:
    """Stands in for a network's forward pass. Its outputs have the right shapes, and one value."""

    def __init__(self, network: nn.Module) -> None:
        self.samples, self._twin, self._passes = 0, copy.deepcopy(network), dict[torch.Size, Any]()
        self._order: list[nn.Module] = []
        for own, twin in [*zip(network.modules(), self._twin.modules(), strict=True)][1:]:
            twin.register_forward_pre_hook(lambda *_, own=own: self._order.append(own))
        if hasattr(self._twin, "controlnet_cond_embedding"):  # as the denoiser leaves it
            self._twin.controlnet_cond_embedding = nn.Identity()

    def __call__(self, batch: Tensor, *args: Any, **kwargs: Any) -> Any:
        if batch.shape not in self._passes:
            self._order = []
            with AS_IF_FUSED, OnShapes():
                self._passes[batch.shape] = self._twin(batch.to("meta"), *args, **kwargs), self._order
        outputs, order = self._passes[batch.shape]
        for layer in order:
            for hook in layer._forward_pre_hooks.values():
                hook(layer, ())
        self.samples += len(batch)
        return tree_map_only(Tensor, lambda each: torch.full_like(each, 0.1, device=_CPU), outputs)


class _Card(ModelCache):
    """It computes on the CPU, and places SDXL as a card would."""

    def __init__(self) -> None:
        super().__init__(_CPU)
        configs: dict[str, Any] = ARCHITECTURES["sdxl"] | {"tiny_vae": {}}
        parts = {part: empty_network(part, config).half() for part, config in configs.items()}
        self.parts = {layer: part for part, network in parts.items() for layer in network.modules()}
        entered = [parts[part].get_submodule(name) for part, names in _ENTERED.items() for name in names]
        for network, replay in [(network, _Replay(network)) for network in entered]:
            network.forward = replay
        tokenizer = CLIPTokenizer.from_pretrained(catalogue.model("starter").paths()["base"] / "tokenizer")
        text = PromptEncoder([(tokenizer, parts[part]) for part in ("text_encoder", "text_encoder_2")], _CPU)
        networks = {part: parts[part] for part in ("unet", "controlnet", "vae", "tiny_vae")}
        model, scheduler = catalogue.model("sdxl"), Scheduler.from_config(SCHEDULE)
        self.denoiser = StableDiffusion(model, torch.device("meta"), text, scheduler=scheduler, **networks)
        self.denoiser.device = _CPU

    def best(self, allowed: Sequence[Model]) -> Model:
        return self.denoiser.model

    def get(self, *_: Any, **__: Any) -> Any:
        return self.denoiser


@torch.inference_mode()
def main() -> None:
    request = assets.request_for("spot", TextureOptions("a cow", "starter", seed=1))
    for free_gb in _FREE_GB:
        copied, passes = traffic(free_gb, partial(texture.run, request, reporter=Reporter()))
        parts = ", ".join(f"{part} {size / GB:.1f}" for part, size in copied.items())
        print(f"{free_gb} GB free: {copied.total() / GB:.1f} GB ({parts}) for {passes} passes of the UNet", flush=True)


def traffic(free_gb: float, job: Callable[[ModelCache], object]) -> tuple[Counter[str], int]:
    """The bytes by part, with the model already in place, and the pictures that went through the UNet."""
    copied = Counter[str]()

    def count(_: LayerOffloader, layer: nn.Module, *__: object) -> None:
        copied[card.parts[layer]] += sum(weight.nbytes for weight in layer.parameters(recurse=False))

    with mock.patch.object(LayerOffloader, "_fetch", count):
        denoiser = (card := _Card()).denoiser
        denoiser.apply_memory_plan(memory.plan(denoiser.model, Device("cuda", "a card", free_gb, 2), free_gb))
        copied.clear()
        job(card)
    return copied, denoiser.unet.forward.samples
