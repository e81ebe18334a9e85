"""Keeping a model's weights on the device, or in the system's memory."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from gesso_backend.core.progress import Reporter
from gesso_backend.runtime import lockstep
from gesso_backend.runtime.devices import GB
from gesso_backend.runtime.memory import MemoryPlan
from gesso_backend.runtime.uploads import Uploader, streaming_uploader

# In parameters. A UNet's large layers are in its coarse levels, where a call that waits holds the least.
_LARGE_LAYER = 2**22
_MOST_BORROWED = 90_000_000  # which a VAE stays under, so that it is copied once for all its tiles


class LayerOffloader:
    """Keeps as many layers on the device as fit. Each of the others is *borrowed*: copied there when it is to run.

    Borrowed layers stay until the next large one is needed, and calls in lockstep wait for each other before that. Only
    offloaded layers have a hook. diffusers' group offloading would copy all of a network in each pass.
    """

    def __init__(self, networks: Iterable[nn.Module], device: torch.device) -> None:
        """The networks are in the system's memory, and the busiest comes first. They may overlap."""
        self.together = 1  # how many calls in lockstep have room to wait
        self._uploader, self._streamer = Uploader(device), streaming_uploader(device)
        self._sizes: dict[nn.Module, int] = {}
        self._cpu_weights: dict[nn.Module, list[Tensor]] = {}  # of the offloaded layers
        self._hooks: dict[nn.Module, RemovableHandle] = {}  # likewise
        self._borrowed: dict[nn.Module, int] = {}  # with their parameters
        for layer in (layer for network in networks for layer in network.modules()):
            for name, buffer in layer.named_buffers(recurse=False):
                setattr(layer, name, buffer.to(device))
            if (weights := _weights(layer)) and layer not in self._sizes:
                self._sizes[layer] = sum(weight.nbytes for weight in weights)
                self._offload(layer, [weight.data for weight in weights])

    @property
    def resident_gb(self) -> float:
        return sum(size for layer, size in self._sizes.items() if layer not in self._hooks) / GB

    @property
    def is_resident(self) -> bool:
        return not self._hooks

    def keep(self, gigabytes: float, check_cancelled: Callable[[], None] = lambda: None) -> None:
        """The first layers, as far as they fit."""
        self.release_borrowed()
        total = 0
        for layer, size in self._sizes.items():
            total += size
            if total > gigabytes * GB and layer not in self._hooks:
                self._offload(layer, [weight.data.cpu() for weight in _weights(layer)])
            elif total <= gigabytes * GB and layer in self._hooks:
                check_cancelled()
                self._fetch(layer, self._uploader)
                self._hooks.pop(layer).remove()
                del self._cpu_weights[layer]

    def release_borrowed(self) -> None:
        """For when no network is running."""
        self._streamer.stop()
        self._release(list(self._borrowed))

    def free(self) -> None:
        """Drops the weights, whoever still names their networks."""
        self.release_borrowed()
        for layer in self._sizes:
            _assign(layer, [torch.empty(0, dtype=weight.dtype) for weight in _weights(layer)])
        self._sizes, self._cpu_weights = {}, {}

    def _offload(self, layer: nn.Module, cpu_weights: list[Tensor]) -> None:
        self._cpu_weights[layer] = cpu_weights
        _assign(layer, cpu_weights)
        self._hooks[layer] = layer.register_forward_pre_hook(self._borrow)

    def _borrow(self, layer: nn.Module, _inputs: object) -> None:
        if layer in self._borrowed:
            return
        count = sum(weight.numel() for weight in self._cpu_weights[layer])
        if count >= _LARGE_LAYER or count + sum(self._borrowed.values()) > _MOST_BORROWED:
            lockstep.wait_for_others(self.together)
            if layer in self._borrowed:  # by an earlier call, meanwhile
                return
            # One that has layers of its own may be half way through its forward pass.
            self._release([each for each in self._borrowed if next(each.children(), None) is None])
        self._fetch(layer, self._streamer)
        self._borrowed[layer] = count

    def _fetch(self, layer: nn.Module, uploader: Uploader) -> None:
        _assign(layer, uploader.copies(self._cpu_weights[layer]))

    def _release(self, layers: list[nn.Module]) -> None:
        for layer in layers:
            _assign(layer, self._cpu_weights[layer])
            del self._borrowed[layer]


class LoadedModel:
    """What a family's loader makes. The cache sets its `reporter` for each job."""

    base: Any = None  # for a model that runs on another: that one, which the cache sets for each job too

    def __init__(self, networks: Iterable[nn.Module], device: torch.device, first: Iterable[nn.Module] = ()) -> None:
        """The earlier a network comes, the longer it stays on the device. `first` are parts that go before them all."""
        self.networks, self.device = list(networks), device
        self.offloader, self.reporter = LayerOffloader([*first, *self.networks], device), Reporter()

    def apply_memory_plan(self, plan: MemoryPlan) -> None:
        self.offloader.together = plan.together
        self.offloader.keep(plan.weights_gb, self.reporter.check_cancelled)

    def release(self) -> None:
        """Gives up what it holds on the device while it runs."""
        self.offloader.release_borrowed()


def _weights(layer: nn.Module) -> list[nn.Parameter]:
    return list(layer.parameters(recurse=False))


def _assign(layer: nn.Module, values: list[Tensor]) -> None:
    for weight, value in zip(_weights(layer), values, strict=True):
        weight.data = value
