"""Fitting an image model into the memory that is free."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from gesso_backend.core.device import Device
from gesso_backend.core.registry.model import Model
from gesso_backend.runtime.devices import GB

_LARGEST_BATCH = 12
_VAE_TILE = 512  # pixels
_CPU_BATCH_PIXELS = 2 * 256**2
_MARGIN = 0.8  # of the spare memory is planned with; the allocator wastes some


@dataclass(frozen=True)
class MemoryPlan:
    weights_gb: float  # how much of them stays on the device
    batch_size: int  # views at once
    tiled: bool  # the VAE
    displaced_gb: float = 0  # the weights that make way for each further view of a batch

    def weights_beside(self, views: int) -> float:
        return max(self.weights_gb - (views - 1) * self.displaced_gb, 0)


def most_oom_retries(device: Device) -> int:
    return 3 if device.offloads else 1


def plan(model: Model, device: Device, free_gb: float, oom_retries: int = 0, idle_gb: float = 0) -> MemoryPlan:
    """The quickest that should fit into `free_gb`, which counts this model's own weights as free.

    retry 1 works on the least at a time, 2 also offloads half of the weights, and 3 all of them. `idle_gb` of the
    weights take no part in a step.
    """
    needs, scale = model.memory, device.bytes_per_weight / 2
    if device.kind == "cpu":  # a batch's size changes the last bits, and a seed must repeat them on a busy machine
        free_gb = _MARGIN * device.memory_gb
    room = free_gb - scale * needs.working
    spare = _MARGIN * (room - scale * needs.weights) if not oom_retries else 0
    view = scale * needs.view
    if device.offloads and not oom_retries and 0 < view < scale * needs.weights - idle_gb - room:
        # What does not fit is copied once for each batch, so a view more saves more copying than its memory would.
        room = max(room, 0)
        return MemoryPlan(room, min(1 + int(room / view), _LARGEST_BATCH), tiled=True, displaced_gb=view)
    if device.kind == "cpu":
        batch_size = 1 if oom_retries or not model.settings else _CPU_BATCH_PIXELS // model.settings.view_size**2
    elif device.kind == "mps":
        batch_size = 1  # its memory is the system's too, and running short there means swapping, not an error
    else:
        batch_size = min(1 + int(spare / view), _LARGEST_BATCH) if view else 1
    if not device.offloads:
        room = math.inf
    elif oom_retries > 1:
        room = min(room, scale * needs.weights) / 2 if oom_retries == 2 else 0
    return MemoryPlan(max(room, 0), max(batch_size, 1), tiled=spare <= scale * needs.whole_vae)


def tile(vae: Any, tiled: bool) -> None:
    vae.use_tiling, vae.tile_sample_min_size = tiled, _VAE_TILE
    vae.tile_latent_min_size = _VAE_TILE // 2 ** (len(vae.config.block_out_channels) - 1)


class LayerOffloader:
    """Keeps as many layers on the device as fit. Each of the others visits it for the moment in which it runs.

    diffusers offloads all of a network or none, but a card that holds four fifths should fetch only the fifth.
    """

    def __init__(self, networks: Iterable[nn.Module], device: torch.device) -> None:
        """The networks are in the system's memory, and the busiest comes first."""
        self._device = device
        self._sizes: dict[nn.Module, int] = {}
        self._cpu_weights: dict[nn.Module, list[Tensor]] = {}  # the weights' copies in the system's memory
        self._offloaded: dict[nn.Module, list[RemovableHandle]] = {}  # with the hooks that fetch and dismiss them
        for layer in (layer for network in networks for layer in network.modules()):
            for name, buffer in layer.named_buffers(recurse=False):
                setattr(layer, name, buffer.to(device))
            if weights := _weights(layer):
                self._sizes[layer] = sum(weight.nbytes for weight in weights)
                self._cpu_weights[layer] = [weight.data for weight in weights]
                self._offload(layer)

    @property
    def resident_gb(self) -> float:
        return sum(size for layer, size in self._sizes.items() if layer not in self._offloaded) / GB

    def keep(
        self, gigabytes: float, check_cancelled: Callable[[], None] = lambda: None, lasting_gb: float = math.inf
    ) -> None:
        """Those beyond the first `lasting_gb` will soon make way. They keep their copy, so that leaving is free."""
        total = 0
        for layer, size in self._sizes.items():
            total += size
            if total > gigabytes * GB:
                if layer not in self._offloaded:
                    self._offload(layer)
                continue
            if layer in self._offloaded:
                check_cancelled()
                self._fetch(layer)
                for hook in self._offloaded.pop(layer):
                    hook.remove()
            if total <= lasting_gb * GB:
                self._cpu_weights.pop(layer, None)

    def _offload(self, layer: nn.Module) -> None:
        if layer not in self._cpu_weights:
            self._cpu_weights[layer] = [weight.data.cpu() for weight in _weights(layer)]
        self._release(layer)
        self._offloaded[layer] = [
            layer.register_forward_pre_hook(self._fetch),
            layer.register_forward_hook(self._release, always_call=True),
        ]

    def _fetch(self, layer: nn.Module, *_: object) -> None:
        # A blocking copy would wait, for each of thousands of tensors, until the device has nothing left to do.
        # Only CUDA promises to have read the source by the time that the call returns.
        unwaited = self._device.type == "cuda"
        _assign(layer, [weight.to(self._device, non_blocking=unwaited) for weight in self._cpu_weights[layer]])

    def _release(self, layer: nn.Module, *_: object) -> None:
        _assign(layer, self._cpu_weights[layer])


def _weights(layer: nn.Module) -> list[nn.Parameter]:
    return list(layer.parameters(recurse=False))


def _assign(layer: nn.Module, values: list[Tensor]) -> None:
    for weight, value in zip(_weights(layer), values, strict=True):
        weight.data = value
