"""Other ways to compute attention: by xformers where it is installed, and in slices where torch fuses none.

Each is a mode that stands in for torch's own function, so it serves every network. diffusers' `set_attention_backend`
would not do: the processors of Stable Diffusion's UNet ignore it.
"""

import importlib
import logging
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from gesso_backend.runtime import devices

log = logging.getLogger(__name__)

_MOST_SCORES = 2**25
_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")  # torch's, in their order


def attention_for(device: torch.device) -> AbstractContextManager[Any]:
    """While it is open, all attention is computed in the way that suits the device."""
    if uses_xformers(device, devices.precision(device)):
        return XformersAttention()
    return nullcontext() if devices.fuses_attention(device) else SlicedAttention()


class SlicedAttention(TorchFunctionMode):
    """Takes a few queries at a time. Unfused, one SD1.5 view's scores would fill 5 GB."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is not scaled_dot_product_attention:
            return function(*args, **kwargs)
        named = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
        mask = named.get("attn_mask")
        if named.get("is_causal") or (mask is not None and mask.shape[-2] > 1):  # only the text encoders', so small
            return function(**named)
        return self.attend(**named)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        """Each is (..., tokens, width), and in the networks (batch, heads, tokens, width)."""
        count = max(_MOST_SCORES // key.shape[:-1].numel(), 1)
        slices = [scaled_dot_product_attention(some, key, value, **options) for some in query.split(count, -2)]
        return torch.cat(slices, -2)


class XformersAttention(SlicedAttention):
    def attend(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        if query.ndim == 4 and options.get("attn_mask") is None:
            with suppress(NotImplementedError):  # it has no kernel for this width, precision or device
                return _by_xformers(query, key, value, **options)
        return super().attend(query, key, value, **options)


def _by_xformers(query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
    from diffusers.models.attention_dispatch import dispatch_attention_fn  # see `hide_broken_xformers`

    tokens_first = (part.transpose(1, 2) for part in (query, key, value))
    return dispatch_attention_fn(*tokens_first, **options, backend="xformers").transpose(1, 2)


def hide_broken_xformers() -> None:
    """Call before importing diffusers, which imports any xformers that is installed, and fails with it."""
    try:
        importlib.import_module("xformers.ops")
    except Exception as error:  # noqa: BLE001 - a build for another torch raises anything
        log.info("Doing without xformers: %s", error)
        sys.modules["xformers"] = None  # type: ignore[assignment]


@cache
def uses_xformers(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether it is installed, and gives on this device what torch does."""
    if device.type != "cuda" or not sys.modules.get("xformers"):
        return False
    query, key, value = torch.randn(3, 1, 2, 64, 64, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    try:
        theirs = _by_xformers(query, key, value)
    except Exception as error:  # noqa: BLE001 - as above
        log.info("xformers does not run here: %s", error)
        return False
    return torch.allclose(theirs, scaled_dot_product_attention(query, key, value), atol=0.01)
