"""Telling from a library's exception that the memory ran out, or that the GPU failed."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gesso_backend.core.errors import Code, GessoError, summary


def is_out_of_memory(error: Exception) -> bool:
    """Metal, the CPU and NVIDIA's libraries raise a plain RuntimeError."""
    phrases = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(phrase in str(error) for phrase in phrases)


def is_out_of_system_memory(error: Exception) -> bool:
    """As when weights cannot be mapped. 1455 is Windows's "the paging file is too small"."""
    return bool(re.search(r"Cannot allocate memory|(os error |WinError )1455", str(error)))


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError, OSError) as error:
        if is_out_of_system_memory(error):
            remedy = "Close other programs, enlarge the page file, or choose a smaller model."
            raise GessoError(Code.MEMORY, "The system's memory ran out.", remedy) from error
        if is_out_of_memory(error):
            remedy = "Close other programs that use it, leave Rendered view, or choose a smaller model or size."
            raise GessoError(
                Code.MEMORY, "The device ran out of memory, even with the least at a time.", remedy
            ) from error
        if isinstance(error, torch.AcceleratorError):
            remedy = "Try again. If it recurs, update the driver, or choose another build in Gesso's preferences."
            raise GessoError(Code.BACKEND, f"The GPU failed ({summary(error)}).", remedy) from error
        raise
