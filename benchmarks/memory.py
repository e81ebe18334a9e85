"""The most bytes that a job's tensors hold at once, and the bytes that offloading moves.

The networks run at full size on shapes alone, so it needs no GPU. A GPU also spends memory on its driver and on the
scratch space of convolutions, which this cannot see.
"""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import torch
from diffusers import DDIMScheduler
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from gesso_backend.core.device import Device
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.models.mv_adapter import sampling
from gesso_backend.models.mv_adapter.network import MultiViewNetwork, self_attention_widths
from gesso_backend.models.protocols import NoiseLevel
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion, ViewCondition
from gesso_backend.models.stable_diffusion.prompts import Embedding, PromptEncoder
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.runtime.devices import GB
from gesso_backend.runtime.lockstep import in_lockstep
from gesso_backend.runtime.memory import MemoryPlan, plan
from gesso_backend.runtime.uploads import Uploader

# As a GPU's fused attention does, this keeps no table of scores.
AS_IF_FUSED = mock.patch("torch.nn.functional.scaled_dot_product_attention", lambda query, *_, **__: query.clone())


class OnShapes(TorchFunctionMode):
    """Lets tensors that have values meet those that have none."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(isinstance(each, Tensor) and each.is_meta for each in tree_leaves(args)):
            args = tree_map_only(Tensor, lambda each: each.to("meta"), args)
        return function(*args, **kwargs or {})


class Tally(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak = self._held = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        known = {id(each.untyped_storage()) for each in args if isinstance(each, Tensor)}
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor) and id(storage := tensor.untyped_storage()) not in known:
                known.add(id(storage))
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, count: int) -> None:
        self._held += count
        self.peak = max(self.peak, self._held)


def peak_gb(work: Callable[[], object]) -> float:
    with Tally() as tally:
        work()
    return tally.peak / GB


class MemoryCounter:
    """An image model with no values, in half precision, and the pieces of a job's work."""

    def __init__(self, name: str) -> None:
        self.model, meta = catalogue.model(name), torch.device("meta")
        parts = {part: empty_network(part, config).half() for part, config in ARCHITECTURES[name].items()}
        text = PromptEncoder([(None, network) for part, network in parts.items() if "text" in part], meta)
        self.denoiser = StableDiffusion(
            self.model, meta, text, parts["unet"], parts["controlnet"], parts["vae"], DDIMScheduler()
        )
        self._size = self.model.settings.view_size

    def step(self, views: int, reference: dict[Any, Tensor]) -> None:
        """With guidance and shared attention."""
        pooled = _empty(1280) if self.model.family.name == "sdxl" else None
        prompt = Embedding(_empty(77, self.denoiser.unet.config.cross_attention_dim), pooled)
        conditions = [ViewCondition(_empty(self._size, self._size), prompt, prompt)] * views
        latents = _empty(views, 4, self._size // 8, self._size // 8)
        self.denoiser.predict(latents, NoiseLevel(500, 0.5, 0.5), conditions, 6, reference)

    @AS_IF_FUSED
    def round_trip(self) -> None:
        """Of one view, through the VAE."""
        self.denoiser.decode(self.denoiser.encode(_empty(1, 3, self._size, self._size)))


def _empty(*shape: int) -> Tensor:
    return torch.empty(shape, device="meta", dtype=torch.float16)


@torch.no_grad()
def network_peaks(name: str) -> dict[str, float]:
    """In gigabytes."""
    counter, peaks = MemoryCounter(name), {}
    for label, tiled in (("tiled VAE", True), ("whole VAE", False)):
        counter.denoiser.apply_memory_plan(MemoryPlan(torch.inf, 1, tiled))
        peaks[label] = peak_gb(counter.round_trip)
    with AS_IF_FUSED:
        one, two = (peak_gb(partial(counter.step, views, {})) for views in (1, 2))
    return {"weights": counter.denoiser.offloader.resident_gb, "one view": one, "each further view": two - one} | peaks


@torch.no_grad()
@AS_IF_FUSED
def multi_view_peaks(name: str) -> dict[str, float]:
    """In gigabytes. The six views' figure includes the control encoder, the reference's pass and a guided step."""
    settings, base = catalogue.model(name).settings, MemoryCounter("sdxl").denoiser
    with torch.device("meta"):
        widths, channels = self_attention_widths(base.unet), base.unet.config.block_out_channels
        network = MultiViewNetwork(widths, [*channels, channels[-1]], settings.reads_picture).half()
    size, prompt = settings.view_size, Embedding(_empty(77, 2048), _empty(1280))

    def paint() -> None:
        latents, control = _empty(6, 4, size // 8, size // 8).float(), _empty(6, 6, size, size).float()
        reference = base.encode(control[:1, :3]) if settings.reads_picture else None
        branches = sampling.guidance_branches(base, network, control, [prompt, prompt], reference)
        ((clean, _),) = sampling.denoising_steps(base, network, latents, branches, [settings.guidance])
        base.decode(clean)

    def weights(*networks: torch.nn.Module) -> float:
        return sum(weight.nbytes for each in networks for weight in each.parameters()) / GB

    peaks = {
        "all weights": weights(network, *base.networks),
        "weights in a step": weights(network, base.unet, base.vae),
    }
    for label, tiled in (("six views", True), ("six views with a whole VAE", False)):
        base.apply_memory_plan(MemoryPlan(torch.inf, 1, tiled))
        peaks[label] = peak_gb(paint)
    return peaks


@torch.no_grad()
def offloaded_step(name: str, free_gb: float, views: int = 8) -> dict[str, float]:
    """In gigabytes, on a card with this much free memory. The peak has the borrowed layers, and the waiting views."""
    copied: list[int] = []

    def copies(_: Uploader, weights: list[Tensor]) -> list[Tensor]:
        copied.extend(weight.nbytes for weight in weights)
        return [weight.clone() for weight in weights]

    counter, reference = MemoryCounter(name), dict[Any, Tensor]()
    counter.denoiser.apply_memory_plan(plan(counter.model, Device("cuda", "a card", free_gb, 2), free_gb))
    with mock.patch.object(Uploader, "copies", copies), AS_IF_FUSED:
        peak = peak_gb(lambda: in_lockstep([partial(counter.step, 1, reference)] * views))
    return {"resident": counter.denoiser.offloader.resident_gb, "peak beside that": peak, "copied": sum(copied) / GB}


def main() -> None:
    for name in ARCHITECTURES:
        print(name, _listed(network_peaks(name)))
    for name, model in catalogue.models().items():
        if ModelTask.MULTI_VIEW_GENERATOR in model.family.tasks:
            print(name, _listed(multi_view_peaks(name)))
    for name, free_gb in (*(("sdxl", size) for size in (10, 8, 7, 6, 5, 4)), ("sd15", 3), ("sd15", 2)):
        print(f"{name}, a step of 8 views in {free_gb} GB:", _listed(offloaded_step(name, free_gb)), flush=True)


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{what} {gigabytes:.2f} GB" for what, gigabytes in figures.items())
