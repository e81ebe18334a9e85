"""The device that jobs run on, and its memory."""

import ctypes
import gc
import os
import platform
import re
import sys
from contextlib import suppress

import psutil
import torch

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError

GB = 1e9
_BAD_AT_HALF = r"GTX 16\d\d|\bT(4|5|6|10|12|20)[05]0\b|MX[45]50"  # Turing without tensor cores gives NaN


def best_device() -> torch.device:
    """GESSO_DEVICE if it is set, else the machine's accelerator, else the CPU."""
    if name := os.environ.get("GESSO_DEVICE"):
        try:
            return torch.zeros(1, device=name).device
        except (RuntimeError, AssertionError) as error:  # torch asserts where it was built without the device
            cause = f'GESSO_DEVICE is "{name}", which torch cannot use here.'
            raise GessoError(Code.OPTION, cause, "Set it to cpu, cuda, xpu or mps, or unset it.") from error
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def describe(device: torch.device) -> Device:
    return Device(device.type, _name(device), round(memory_gb(device)[1], 1), precision(device).itemsize)


def precision(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "cpu" or re.search(_BAD_AT_HALF, _name(device)) else torch.float16


def wide_precision(device: torch.device) -> torch.dtype:
    """For a network that overflows in fp16."""
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is emulated, it is slower than fp32."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def memory_gb(device: torch.device) -> tuple[float, float]:
    """Free and total, within GESSO_MEMORY_GB. What torch holds in reserve counts as free."""
    if device.type == "cpu":
        memory = psutil.virtual_memory()
        free, total, used = memory.available, memory.total, 0
    elif device.type == "mps":
        total, used = torch.mps.recommended_max_memory(), torch.mps.current_allocated_memory()
        free = total - used
    else:
        module = torch.get_device_module(device)
        (free, total), used = module.mem_get_info(device), module.memory_allocated(device)
        free += module.memory_reserved(device) - used
    return min(free / GB, _cap_gb() - used / GB), min(total / GB, _cap_gb())


def enforce_cap(device: torch.device) -> None:
    if device.type == "cuda":
        share = min(_cap_gb() * GB / torch.cuda.mem_get_info(device)[1], 1.0)
        torch.cuda.set_per_process_memory_fraction(share, device.index)


def fuses_attention(device: torch.device) -> bool:
    """Whether torch is sure to have a kernel that keeps no table of scores. On AMD's cards that varies."""
    return device.type == "cpu" or (device.type == "cuda" and not torch.version.hip)


def release_memory(device: torch.device) -> None:
    gc.collect()
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
    if sys.platform == "linux":
        with suppress(AttributeError):  # glibc keeps what was freed until it is asked
            ctypes.CDLL(None).malloc_trim(0)


def _name(device: torch.device) -> str:
    if device.type in ("cuda", "xpu"):
        return torch.get_device_module(device).get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"{platform.machine()} processor"


def _cap_gb() -> float:
    text = os.environ.get("GESSO_MEMORY_GB") or "inf"
    with suppress(ValueError):
        if (cap := float(text.replace(",", "."))) > 0:
            return cap
    raise GessoError(Code.OPTION, f'GESSO_MEMORY_GB is "{text}".', "Set it to a number of gigabytes, or unset it.")
