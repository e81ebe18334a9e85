"""Self-attention that also looks at a reference view, so that all views settle on one style."""

from typing import Any

import torch
from diffusers.models.attention_processor import AttnProcessor2_0
from torch import Tensor

from gesso_backend.runtime.lockstep import PerCall


class ReferenceAttention:
    """The processor of a UNet's self-attention layers. The batch is (branches of guidance, views)."""

    # By layer: features that each view's keys and values also come from. The first view fills an empty one.
    reference = PerCall[dict[Any, Tensor] | None](None)
    views = PerCall(1)

    def __init__(self, unet: Any) -> None:
        self._attend = AttnProcessor2_0()
        for name, layer in unet.named_modules():
            if name.endswith(".attn1"):  # attn2 reads the prompt
                layer.set_processor(self)

    def __call__(
        self, layer: Any, features: Tensor, encoder_hidden_states: Tensor | None, attention_mask: Tensor | None
    ) -> Tensor:
        """features: (branches x views, tokens, width). Branches never see each other."""
        context = encoder_hidden_states  # in the starter, some of these layers read the prompt too
        if context is None and self.reference is not None:
            if is_first := layer not in self.reference:
                self.reference[layer] = features[:: self.views].clone()
            if self.views > 1 or not is_first:  # attending to itself twice would change nothing
                context = torch.cat([features, self.reference[layer].repeat_interleave(self.views, 0)], 1)
        return self._attend(layer, features, context, attention_mask)
