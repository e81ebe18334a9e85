"""Other ways to compute attention: xformers where it is right and faster, and in slices where none is fused."""

import importlib
import logging
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

log = logging.getLogger(__name__)

_MOST_SCORES = 2**25
_WORTHWHILE = 0.95  # of torch's time


class SlicedAttention(TorchFunctionMode):
    """While open, attention takes a few queries at a time. Unfused, one SD1.5 view's scores would fill 5 GB."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # Only the text encoders' is masked, and that is small.
        masked = kwargs.get("is_causal") or kwargs.get("attn_mask") is not None
        if function is not scaled_dot_product_attention or len(args) != 3 or masked:
            return function(*args, **kwargs)
        queries, keys, values = args
        count = max(_MOST_SCORES // keys.shape[:-1].numel(), 1)
        return torch.cat([function(some, keys, values, **kwargs) for some in queries.split(count, -2)], -2)


def hide_broken_xformers() -> None:
    """Call before importing diffusers, which imports any xformers that is installed, and fails with it."""
    try:
        importlib.import_module("xformers.ops")
    except Exception as error:  # noqa: BLE001 - a build for another torch raises anything
        log.info("Doing without xformers: %s", error)
        sys.modules["xformers"] = None  # type: ignore[assignment]


@cache
def xformers_wins(device: torch.device, dtype: torch.dtype) -> bool:
    if not (xformers := sys.modules.get("xformers")):
        return False
    side = 4096 if device.type == "cuda" else 256
    # (batch, tokens, heads, width), as in SDXL's largest attention
    parts = torch.randn(3, 2, side, 10, 64, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    try:
        theirs, their_time = _timed(lambda: xformers.ops.memory_efficient_attention(*parts))
    except (RuntimeError, NotImplementedError, ValueError) as error:
        log.info("xformers does not run here: %s", error)
        return False
    ours, our_time = _timed(lambda: scaled_dot_product_attention(*parts.transpose(2, 3)).transpose(1, 2))
    log.info("Attention takes %.2g s with xformers and %.2g s with torch", their_time, our_time)
    return torch.allclose(theirs, ours, atol=0.01) and their_time < _WORTHWHILE * our_time


def _timed(attend: Callable[[], Tensor]) -> tuple[Tensor, float]:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        (result := attend()).sum().item()  # which waits for the device
        times.append(time.perf_counter() - start)
    return result, min(times)
