"""MV-Adapter's weights, and a pass through a UNet with them. The UNet is borrowed, and is left as it was."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from diffusers import T2IAdapter
from torch import Tensor, nn

from gesso_backend.models.mv_adapter.attention import DecoupledAttention, KeysAndValues
from gesso_backend.runtime.failures import reading, require_match

_PROCESSOR = ".processor."  # in a tensor's name, between the UNet's self-attention and the added layer


@dataclass(frozen=True)
class Branch:
    """All that one branch of guidance gives the UNet, and that no step changes."""

    text: dict[str, Any]  # the UNet's keywords, for six views
    control: list[Tensor]  # the control encoder's feature maps
    reference: Mapping[str, KeysAndValues]  # by self-attention. Empty without a picture
    mv_scale: float = 1.0
    ref_scale: float = 1.0


class MultiViewNetwork(nn.Module):
    def __init__(self, widths: Mapping[str, int], channels: list[int], reads_picture: bool) -> None:
        """widths: of the UNet's self-attentions, by name. channels: of the control encoder's feature maps."""
        super().__init__()
        self.layers = {name: DecoupledAttention(width, reads_picture) for name, width in widths.items()}
        self.attentions = nn.ModuleList(self.layers.values())  # first, since the encoder runs only once
        self.encoder = T2IAdapter(6, channels, num_res_blocks=2, downscale_factor=16, adapter_type="full_adapter_xl")

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], reads_picture: bool, file: Path) -> Self:
        """The file has no config, so its sizes are those of its tensors. `require_fit` compares them with a UNet."""
        with reading(file):
            widths = {name.partition(_PROCESSOR)[0]: len(each) for name, each in tensors.items() if _PROCESSOR in name}
            blocks = len({name.split(".")[2] for name in tensors if name.startswith("adapter.body.")})
            channels = [len(tensors[f"adapter.body.{block}.resnets.0.block1.bias"]) for block in range(blocks)]
            with torch.device("meta"):
                network = cls(widths, channels, reads_picture)
            expected = network.published_tensors().keys()
            require_match(file, expected - tensors.keys(), tensors.keys() - expected)
            for prefix, part in network._parts().items():
                part.load_state_dict({name: tensors[prefix + name] for name in part.state_dict()}, assign=True)
        return network.eval().requires_grad_(False)

    def published_tensors(self) -> dict[str, Tensor]:
        """By their names in the file."""
        parts = self._parts().items()
        return {prefix + name: each for prefix, part in parts for name, each in part.state_dict().items()}

    def require_fit(self, unet: Any, file: Path) -> None:
        wanted = {f"{name}, {width} wide" for name, width in self_attention_widths(unet).items()}
        own = {f"{name}, {layer.width} wide" for name, layer in self.layers.items()}
        require_match(file, wanted - own, own - wanted)

    def read_reference(self, unet: Any, latents: Tensor, text: dict[str, Any]) -> dict[str, KeysAndValues]:
        """From the self-attentions' inputs while the plain UNet looks at one clean picture."""
        found = {}

        def record(name: str, features: Tensor, _heads: int, output: Tensor) -> Tensor:
            found[name] = self.layers[name].keys_and_values(features)
            return output

        with _extended(unet, record):
            unet(latents.to(unet.dtype), latents.new_zeros(()), **text)
        return found

    def forward(self, unet: Any, latents: Tensor, timestep: float, branch: Branch) -> Tensor:
        """The UNet's output for the six views' latents, in float32."""

        def add(name: str, features: Tensor, heads: int, output: Tensor) -> Tensor:
            reference = branch.reference.get(name)
            return output + self.layers[name](features, heads, reference, branch.mv_scale, branch.ref_scale)

        time, control = latents.new_full((), timestep), list(branch.control)  # the UNet empties the list
        with _extended(unet, add):
            output = unet(latents.to(unet.dtype), time, down_intrablock_additional_residuals=control, **branch.text)
        return output.sample.float()

    def _parts(self) -> dict[str, nn.Module]:
        """By how their tensors' names begin in the file."""
        return {"": self.encoder} | {name + _PROCESSOR: layer for name, layer in self.layers.items()}


def self_attention_widths(unet: Any) -> dict[str, int]:
    return {name: layer.inner_dim for name, layer in _self_attentions(unet).items()}


def _self_attentions(unet: Any) -> dict[str, Any]:
    return {name: layer for name, layer in unet.named_modules() if name.endswith(".attn1")}


@dataclass(frozen=True)
class _ExtendedProcessor:
    name: str
    original: Any
    extend: Callable[[str, Tensor, int, Tensor], Tensor]

    def __call__(
        self, layer: Any, features: Tensor, encoder_hidden_states: Tensor | None, attention_mask: Tensor | None
    ) -> Tensor:
        output = self.original(layer, features, encoder_hidden_states, attention_mask)
        return self.extend(self.name, features, layer.heads, output)


@contextmanager
def _extended(unet: Any, extend: Callable[[str, Tensor, int, Tensor], Tensor]) -> Iterator[None]:
    """While it is open, each self-attention returns `extend` of its name, input, number of heads and own output."""
    layers = _self_attentions(unet)
    originals = {name: layer.processor for name, layer in layers.items()}
    try:
        for name, layer in layers.items():
            layer.set_processor(_ExtendedProcessor(name, originals[name], extend))
        yield
    finally:
        for name, layer in layers.items():
            layer.set_processor(originals[name])
