"""A UNet's deep features change slowly from step to step, so some steps can reuse them (DeepCache, Ma et al., 2024).

Such a step runs only the first convolution and the last layer. The ControlNet's part is reused with the rest.
"""

from typing import Any, Self

import torch
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor


class RecordingResnet(ResnetBlock2D):
    """The UNet's last ResNet block, which keeps its input while it is `recording`."""

    recording = False

    @classmethod
    def install(cls, unet: Any) -> Self:
        """In place, so that its tensors keep their names."""
        (resnet := unet.up_blocks[-1].resnets[-1]).__class__ = cls
        return resnet

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        if self.recording:
            self._input = features
        return super().forward(features, time)

    def take(self, unet: Any, latents: Tensor) -> Tensor:
        """After a whole pass on these latents: its input, less what the first convolution gave to that."""
        features, self._input = self._input, torch.empty(0)
        return _with_shallow(features, -unet.conv_in(latents))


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
