"""Fitting a model into the memory that is free."""

import math
from dataclasses import dataclass

from gesso_backend.core.device import Device
from gesso_backend.core.registry.families import DenoiserSettings
from gesso_backend.core.registry.model import Model

_LARGEST_BATCH = 12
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


def plan(model: Model, device: Device, free_gb: float, oom_retries: int = 0, idle_gb: float = 0) -> MemoryPlan:
    """The quickest that should fit into `free_gb`, which counts this model's own weights as free.

    The first retry works on the least at a time, the second also offloads half of the weights, and the third all.
    `idle_gb` of the weights take no part in a step.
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
        view_size = model.settings.view_size if isinstance(model.settings, DenoiserSettings) else 0
        batch_size = 1 if oom_retries or not view_size else _CPU_BATCH_PIXELS // view_size**2
    elif device.kind == "mps":
        batch_size = 1  # its memory is the system's too, and running short there means swapping, not an error
    else:
        batch_size = min(1 + int(spare / view), _LARGEST_BATCH) if view else 1
    if not device.offloads:
        room = math.inf
    elif oom_retries > 1:
        room = min(room, scale * needs.weights) / 2 if oom_retries == 2 else 0
    return MemoryPlan(max(room, 0), max(batch_size, 1), tiled=spare <= scale * needs.whole_vae)
