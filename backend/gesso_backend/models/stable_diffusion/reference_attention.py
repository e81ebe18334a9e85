"""Self-attention that also looks at a reference view, so that all views settle on one style."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn


@contextmanager
def attending_to_reference(reference: dict[Any, Tensor], network: nn.Module, views: int) -> Iterator[None]:
    """While open, each view's keys and values also come from `reference`, which the first view fills if it is empty.

    The batch is laid out as (branches of guidance, views), and branches never see each other.
    """

    def widen(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs.get("encoder_hidden_states") is not None:  # in the starter, some of these read the prompt too
            return None
        (features,) = args  # (branches x views, tokens, width)
        if layer not in reference:
            reference[layer] = features[::views].clone()
            if views == 1:  # attending to itself twice would change nothing
                return None
        context = torch.cat([features, reference[layer].repeat_interleave(views, 0)], 1)
        return args, kwargs | {"encoder_hidden_states": context}

    layers = [layer for name, layer in network.named_modules() if name.endswith(".attn1")]  # attn2 reads the prompt
    hooks = [layer.register_forward_pre_hook(widen, with_kwargs=True) for layer in layers]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
