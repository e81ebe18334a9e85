"""A UNet's deep features change slowly from step to step, so some steps can reuse them (DeepCache, Ma et al., 2024).

Such a step runs only the first convolution and the last layer. The ControlNet's part is reused with the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor


@contextmanager
def recording(unet: Any) -> Iterator[list[Tensor]]:
    """After a whole pass, the list holds the last layer's input, less what the first convolution gave to it."""
    found: list[Tensor] = []

    def first(_layer: Any, _inputs: Any, output: Tensor) -> None:
        found[:] = [output]

    def last(_layer: Any, inputs: tuple[Tensor, ...]) -> None:
        found[:] = [_with_shallow(inputs[0], -found[0])]

    with unet.conv_in.register_forward_hook(first), unet.up_blocks[-1].resnets[-1].register_forward_pre_hook(last):
        yield found


def shallow_pass(unet: Any, deep: Tensor, latents: Tensor, timestep: Tensor, inputs: dict[str, Any]) -> Tensor:
    """What the UNet would give for these inputs, if its deep features were those that were recorded."""
    text, added, block = inputs["encoder_hidden_states"], inputs.get("added_cond_kwargs"), unet.up_blocks[-1]
    time = unet.time_embedding(unet.get_time_embed(latents, timestep))
    if (more := unet.get_aug_embed(time, text, added)) is not None:
        time = time + more
    features = block.resnets[-1](_with_shallow(deep, unet.conv_in(latents)), time)
    if hasattr(block, "attentions"):
        text = unet.process_encoder_hidden_states(text, added)
        features = block.attentions[-1](features, encoder_hidden_states=text, return_dict=False)[0]
    return unet.conv_out(unet.conv_act(unet.conv_norm_out(features)))


def _with_shallow(deep: Tensor, shallow: Tensor) -> Tensor:
    """The skip connection is the last of the channels."""
    features = deep.clone()
    features[:, -shallow.shape[1] :] += shallow
    return features
