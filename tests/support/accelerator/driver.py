"""What torch's own modules answer about the simulated cards."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.autograd.function import BackwardCFunction

_BACKWARD = BackwardCFunction.apply


class Generator(torch.Generator):
    """The processor's, which says that it is on the device that was asked for."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self._device = torch.device(device)

    @property
    def device(self):
        return self._device


class Stream(mock.Mock):
    """All work is done at once, so it has nothing to order. A class, since transformers names it in annotations."""

    def __init__(self, device=None, **child):
        super().__init__(**child)


def patches(gpu):
    """Replacements, by the dotted names of what they replace."""
    shared = {
        "torch.Generator": Generator,
        "torch.accelerator.current_accelerator": lambda check_available=False: torch.device(gpu.kind),
        "torch.accelerator.current_stream": lambda device=None: SimpleNamespace(is_capturing=lambda: False),
        "torch.accelerator.device_count": lambda: len(gpu.cards),
        "torch.accelerator.set_device_index": lambda index: setattr(gpu, "current", index),
        "torch.autograd.function.BackwardCFunction.apply": lambda *arguments: gpu.run_backward(_BACKWARD, *arguments),
    }
    own = {"cuda": _cuda, "xpu": _xpu, "mps": _mps}[gpu.kind](gpu)
    return shared | {f"torch.{gpu.kind}.{name}": replacement for name, replacement in own.items()}


def _discrete(gpu):
    def reset_peak(device=None):
        gpu.card(device).peak = gpu.card(device).held

    return {
        "empty_cache": lambda: None,
        "get_device_name": lambda device=None: gpu.card(device).name,
        "memory_allocated": lambda device=None: gpu.card(device).held,
        "memory_reserved": lambda device=None: gpu.card(device).held,
        "max_memory_allocated": lambda device=None: gpu.card(device).peak,
        "reset_peak_memory_stats": reset_peak,
    }


def _cuda(gpu):
    def properties(device=None):
        card = gpu.card(device)
        return SimpleNamespace(
            total_memory=card.total,
            is_integrated=card.integrated,
            major=card.capability[0],
            minor=card.capability[1],
            gcnArchName=card.target or card.name,
        )

    return _discrete(gpu) | {
        "Stream": Stream,
        "current_stream": Stream,
        "stream": nullcontext,
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90", "gfx1100"],
        "get_device_properties": properties,
        "is_bf16_supported": lambda including_emulation=True: gpu.card().capability >= (8, 0),
        "mem_get_info": lambda device=None: (gpu.card(device).total - gpu.card(device).held, gpu.card(device).total),
        "set_per_process_memory_fraction": lambda share, device=None: setattr(gpu.card(device), "share", share),
    }


def _xpu(gpu):
    """As Intel's built-in Arc graphics."""

    def mem_get_info(device=None):
        raise RuntimeError("The device doesn't support querying the available free memory.")

    def properties(device=None):
        return SimpleNamespace(total_memory=gpu.card(device).total, is_integrated_gpu=gpu.card(device).integrated)

    return _discrete(gpu) | {"mem_get_info": mem_get_info, "get_device_properties": properties}


def _mps(gpu):
    return {
        "empty_cache": lambda: None,
        "recommended_max_memory": lambda: gpu.card().total,
        "current_allocated_memory": lambda: gpu.card().held,
    }
