"""The device that jobs run on, and its memory."""

import gc
import os

import psutil
import torch

from gesso_backend.core.errors import Code, GessoError

GB = 1e9


def best_device() -> torch.device:
    """GESSO_DEVICE if it is set, else the machine's accelerator, else the CPU."""
    if name := os.environ.get("GESSO_DEVICE"):
        try:
            return torch.zeros(1, device=name).device
        except (RuntimeError, AssertionError) as error:  # torch asserts where it was built without the device
            cause = f'GESSO_DEVICE is "{name}", which torch cannot use here.'
            raise GessoError(Code.OPTION, cause, "Set it to cpu, cuda or mps, or unset it.") from error
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def precision(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "cpu" else torch.float16


def memory_gb(device: torch.device) -> tuple[float, float]:
    """Free and total. What torch holds in reserve counts as free."""
    if device.type == "cpu":
        memory = psutil.virtual_memory()
        return memory.available / GB, memory.total / GB
    if device.type == "mps":
        total = torch.mps.recommended_max_memory()
        return (total - torch.mps.current_allocated_memory()) / GB, total / GB
    module = torch.get_device_module(device)
    free, total = module.mem_get_info(device)
    return (free + module.memory_reserved(device) - module.memory_allocated(device)) / GB, total / GB


def is_out_of_memory(error: Exception) -> bool:
    """Metal and the CPU raise a plain RuntimeError."""
    phrases = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(phrase in str(error) for phrase in phrases)


def release_memory(device: torch.device) -> None:
    gc.collect()
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
