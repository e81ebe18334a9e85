"""Working out a network's first self-attention once for both branches of guidance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor

from gesso_backend.runtime.lockstep import PerCall


class SharedByBranches:
    """The processor of the layers that come before any reading of the prompt, where the branches are still alike.

    In SD1.5 they attend over all the latents, and are among the costliest. SDXL has none, since its prompt enters with
    the time.
    """

    _branches = PerCall(1)

    def __init__(self, networks: Sequence[Any]) -> None:
        self._processors = {}
        for network in networks:
            layers = (layer for name, layer in network.down_blocks.named_modules() if name.endswith(".attn1"))
            if (first := next(layers, None)) and not (network.config.addition_embed_type or first.is_cross_attention):
                self._processors[first] = first.processor
                first.set_processor(self)

    @contextmanager
    def among(self, branches: int) -> Iterator[None]:
        self._branches = branches
        try:
            yield
        finally:
            self._branches = 1

    def __call__(self, layer: Any, features: Tensor, encoder_hidden_states: None, attention_mask: None) -> Tensor:
        """features: (branches x views, tokens, width)."""
        own = features[: len(features) // self._branches]
        return self._processors[layer](layer, own, encoder_hidden_states, attention_mask).repeat(self._branches, 1, 1)
