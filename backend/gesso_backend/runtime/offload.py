"""Keeping a model's weights on the device, or in the system's memory."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from gesso_backend.core.progress import Reporter
from gesso_backend.runtime.devices import GB
from gesso_backend.runtime.memory import MemoryPlan


class LayerOffloader:
    """Keeps as many layers on the device as fit. Each of the others is copied there for the moment in which it runs.

    Only those have hooks. diffusers' group offloading offloads all of a network: 7.6 GB to copy in each pass through
    SDXL's UNet and ControlNet. With 8 GB free this copies 2.3 GB, as `benchmarks.memory` counts.
    """

    def __init__(self, networks: Iterable[nn.Module], device: torch.device) -> None:
        """The networks are in the system's memory, and the busiest comes first."""
        self._device = device
        self._sizes: dict[nn.Module, int] = {}
        self._cpu_weights: dict[nn.Module, list[Tensor]] = {}  # the weights' copies in the system's memory
        self._offloaded: dict[nn.Module, list[RemovableHandle]] = {}  # with the hooks that fetch and release them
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

    def free(self) -> None:
        """Drops the weights, whoever still names their networks."""
        for layer in self._sizes:
            _assign(layer, [torch.empty(0, dtype=weight.dtype) for weight in _weights(layer)])
        self._sizes, self._cpu_weights = {}, {}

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


class LoadedModel:
    """What a family's loader makes. The cache sets its `reporter` for each job."""

    idle_gb = 0.0  # of the weights, which take no part in a step
    base: Any = None  # for a model that runs on another: that one, which the cache sets for each job too

    def __init__(self, networks: Iterable[nn.Module], device: torch.device) -> None:
        self.networks, self.device = list(networks), device
        self.offloader, self.reporter = LayerOffloader(self.networks, device), Reporter()

    def apply_memory_plan(self, plan: MemoryPlan) -> None:
        self.offloader.keep(plan.weights_gb, self.reporter.check_cancelled)


def _weights(layer: nn.Module) -> list[nn.Parameter]:
    return list(layer.parameters(recurse=False))


def _assign(layer: nn.Module, values: list[Tensor]) -> None:
    for weight, value in zip(_weights(layer), values, strict=True):
        weight.data = value
