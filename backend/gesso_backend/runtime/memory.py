"""Fitting a model into the memory that is free."""

import math
from dataclasses import dataclass

from gesso_backend.core.device import Device
from gesso_backend.core.registry.families import DenoiserSettings
from gesso_backend.core.registry.model import Model
from gesso_backend.runtime.lockstep import TOGETHER

_LARGEST_BATCH = 12
_CPU_BATCH_PIXELS = 2 * 256**2
_MARGIN = 0.8  # of the spare memory is planned with; the allocator wastes some


@dataclass(frozen=True)
class MemoryPlan:
    weights_gb: float  # how much of them stays on the device
    batch_size: int  # views at once
    tiled: bool  # the VAE
    together: int = 1  # the batches that pass through an offloaded layer while it is on the device


def plan(model: Model, device: Device, free_gb: float, oom_retries: int = 0) -> MemoryPlan:
    """The quickest that should fit into `free_gb`, which counts this model's own weights as free.

    Each retry halves the views in lockstep. The first also does without batches, the second offloads half of the
    weights, and the third all.
    """
    needs, scale = model.memory, device.bytes_per_weight / 2
    if device.kind == "cpu":  # a batch's size changes the last bits, and a seed must repeat them on a busy machine
        free_gb = _MARGIN * device.memory_gb
    room = free_gb - scale * needs.working
    spare = _MARGIN * (room - scale * needs.weights) if not oom_retries else 0
    view = scale * needs.view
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
    together = TOGETHER >> oom_retries
    if room < scale * needs.weights / 4:  # they then wait in the UNet's first half too, beside the ControlNet's outputs
        together //= 2
    return MemoryPlan(max(room, 0), max(batch_size, 1), spare <= scale * needs.whole_vae, max(together, 1))
