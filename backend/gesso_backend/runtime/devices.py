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
_NUMBERED = ("cuda", "xpu")  # the kinds of which a machine can have several
_BAD_AT_HALF = r"GTX 16\d\d|\bT(4|5|6|10|12|20)[05]0\b|MX[45]50"  # Turing without tensor cores gives NaN


def best_device() -> torch.device:
    """GESSO_DEVICE if it is set, else the machine's best GPU, else the CPU."""
    if name := os.environ.get("GESSO_DEVICE"):
        try:
            return torch.zeros(1, device=_best_of_its_kind(torch.device(name))).device
        except (RuntimeError, AssertionError) as error:  # torch asserts where it was built without the device
            cause = f'GESSO_DEVICE is "{name}", which torch cannot use here.'
            raise GessoError(Code.OPTION, cause, "Set it to cpu, cuda, xpu or mps, or unset it.") from error
    return _best_of_its_kind(torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu"))


def make_current(device: torch.device) -> None:
    """For this thread. Whatever names no device would otherwise start the first GPU too, or ask about that one."""
    if device.type in _NUMBERED and device.index is not None:
        torch.accelerator.set_device_index(device.index)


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
        used, reserved = module.memory_allocated(device), module.memory_reserved(device)
        try:
            free, total = module.mem_get_info(device)
        except RuntimeError:
            if device.type != "xpu":  # with many drivers, Intel's built-in graphics cannot tell what is free
                raise
            total = module.get_device_properties(device).total_memory
            free = total - reserved
        free += reserved - used
    return min(free / GB, _cap_gb() - used / GB), min(total / GB, _cap_gb())


def take_peak_gb(device: torch.device) -> float | None:
    """The most that tensors have held since the last call, where torch keeps count."""
    if device.type not in _NUMBERED:
        return None
    module = torch.get_device_module(device)
    peak = module.max_memory_allocated(device)
    module.reset_peak_memory_stats(device)
    return peak / GB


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


def _best_of_its_kind(device: torch.device) -> torch.device:
    if device.type not in _NUMBERED or device.index is not None:
        return device
    cards = [torch.device(device.type, index) for index in range(torch.accelerator.device_count())]
    return max(cards, key=_merit, default=device)


def _merit(card: torch.device) -> tuple[bool, bool, int]:
    """Whether this torch has kernels for it, whether it is a card of its own, and its memory.

    Memory alone would mislead, since graphics inside a processor report much of the system's.
    """
    found = torch.get_device_module(card).get_device_properties(card)
    if card.type == "xpu":
        return True, not getattr(found, "is_integrated_gpu", False), found.total_memory
    if torch.version.hip:
        targets = {found.gcnArchName.partition(":")[0]}
    else:  # a card also runs the kernels of the earlier minor versions
        targets = {f"sm_{found.major}{minor}" for minor in range(found.minor + 1)}
    return not targets.isdisjoint(torch.cuda.get_arch_list()), not found.is_integrated, found.total_memory


def _name(device: torch.device) -> str:
    if device.type in _NUMBERED:
        return torch.get_device_module(device).get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"{platform.machine()} processor"


def _cap_gb() -> float:
    text = os.environ.get("GESSO_MEMORY_GB") or "inf"
    with suppress(ValueError):
        if (cap := float(text.replace(",", "."))) > 0:
            return cap
    raise GessoError(Code.OPTION, f'GESSO_MEMORY_GB is "{text}".', "Set it to a number of gigabytes, or unset it.")
