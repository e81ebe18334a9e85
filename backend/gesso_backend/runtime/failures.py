"""Explaining failures: the memory ran out, the GPU failed, or a model's files or outputs are unsound."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError, summary


def is_out_of_memory(error: Exception) -> bool:
    """Metal, the CPU and NVIDIA's libraries raise a plain RuntimeError."""
    phrases = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(phrase in str(error) for phrase in phrases)


def is_out_of_system_memory(error: Exception) -> bool:
    """As when weights cannot be mapped. 1455 is Windows's "the paging file is too small"."""
    return bool(re.search(r"Cannot allocate memory|(os error |WinError )1455", str(error)))


@contextmanager
def explaining_failures(
    memory_cause: str = "The device ran out of memory, even with the least at a time.",
    memory_remedy: str = "Close other programs that use it, leave Rendered view, or choose a smaller model or size.",
) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError, OSError) as error:
        if is_out_of_system_memory(error):
            remedy = "Close other programs, enlarge the page file, or choose a smaller model."
            raise GessoError(Code.MEMORY, "The system's memory ran out.", remedy) from error
        if is_out_of_memory(error):
            raise GessoError(Code.MEMORY, memory_cause, memory_remedy) from error
        if isinstance(error, torch.AcceleratorError):
            remedy = "Try again. If it recurs, update the driver, or choose another build in Gesso's preferences."
            raise GessoError(Code.BACKEND, f"The GPU failed ({summary(error)}).", remedy) from error
        raise


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, RuntimeError, SafetensorError) as error:
        if is_out_of_memory(error) or is_out_of_system_memory(error):
            raise
        cause = f"The model files at {path} are damaged or incomplete."
        raise GessoError(Code.MODEL, cause, "Download them again.") from error


def finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        remedy = "Check that its files are whole, or try another model or less guidance."
        raise GessoError(Code.MODEL, "The model returned NaN instead of a result.", remedy)
    return values


def not_black(pictures: Tensor) -> Tensor:
    """Overflow in half precision can leave pictures of pure black, which no prompt yields."""
    if pictures.numel() and pictures.max() < 1e-4:
        raise GessoError(Code.MODEL, "The model returned only black.", "Check its files, or try another model.")
    return pictures


def require_match(path: Path, missing: Iterable[str], unknown: Iterable[str]) -> None:
    """The libraries would only warn of a missing tensor and leave it random, which paints noise."""
    for problem, found in (("lack", missing), ("have the unknown tensor", unknown)):
        # Older CLIP files store this buffer of 0, 1, 2...
        if names := sorted(name for name in found if not name.endswith("position_ids")):
            cause = f"The weights at {path} {problem} {names[0]}, so they are not this model's."
            raise GessoError(Code.MODEL, cause, "Download them again.")
