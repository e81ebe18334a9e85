"""The most bytes that a job's tensors hold at once. The networks run at full size on shapes alone, so it needs no GPU.

A GPU also spends memory on its driver and on the scratch space of convolutions, which this cannot see.
"""

import weakref
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from diffusers import DDIMScheduler
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from gesso_backend.core.library import catalogue
from gesso_backend.core.noise_levels import NoiseLevel
from gesso_backend.models.architectures import ARCHITECTURES
from gesso_backend.models.devices import GB
from gesso_backend.models.memory import Plan
from gesso_backend.models.networks import empty_network
from gesso_backend.models.stable_diffusion import Condition, StableDiffusion
from gesso_backend.models.text import Embedding, PromptEncoder


class Tally(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak = self._held = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        known = {id(each.untyped_storage()) for each in args if isinstance(each, Tensor)}
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor) and id(storage := tensor.untyped_storage()) not in known:
                known.add(id(storage))
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, count: int) -> None:
        self._held += count
        self.peak = max(self.peak, self._held)


def peak_gb(work: Callable[[], object]) -> float:
    with Tally() as tally:
        work()
    return tally.peak / GB


@torch.no_grad()
def network_peaks(name: str) -> dict[str, float]:
    """In gigabytes, in half precision, with guidance and shared attention."""
    model, meta = catalogue.model(name), torch.device("meta")
    assert model.settings
    parts = {part: empty_network(part, config).half() for part, config in ARCHITECTURES[name].items()}
    text = PromptEncoder([(None, network) for part, network in parts.items() if "text" in part], meta)
    painter = StableDiffusion(model, meta, text, parts["unet"], parts["depth"], parts["vae"], DDIMScheduler())
    size = model.settings.view_size

    def empty(*shape: int) -> Tensor:
        return torch.empty(shape, device=meta, dtype=torch.float16)

    def step(views: int) -> object:
        prompt = Embedding(empty(77, painter.unet.config.cross_attention_dim), empty(1280) if name == "sdxl" else None)
        conditions = [Condition(empty(size, size), prompt, prompt)] * views
        return painter.predict(empty(views, 4, size // 8, size // 8), NoiseLevel(500, 0.5, 0.5), conditions, 6, {})

    def vae(tiled: bool) -> object:
        painter.adopt(Plan(torch.inf, 1, tiled))
        return painter.decode(painter.encode(empty(1, 3, size, size)))

    # As a GPU's fused attention does, this keeps no table of scores.
    with mock.patch("torch.nn.functional.scaled_dot_product_attention", lambda query, *_, **__: query.clone()):
        tiled, whole, one, two = map(peak_gb, (lambda: vae(True), lambda: vae(False), lambda: step(1), lambda: step(2)))
    peaks = {"one view": one, "each further view": two - one, "tiled VAE": tiled, "whole VAE": whole}
    return {"weights": painter.placement.resident_gb} | peaks


def main() -> None:
    for name in ARCHITECTURES:
        print(name, ", ".join(f"{what} {gigabytes:.2f} GB" for what, gigabytes in network_peaks(name).items()))
