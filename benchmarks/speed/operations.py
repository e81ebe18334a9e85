"""How many operations a job gives a device outside the networks, and how often it waits for the device."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import assets
from benchmarks.speed import networkless
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest

# They bring values to the host, or have a result whose size only the device knows.
_READING = {"cpu", "tolist", "item", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
_READING |= {"nonzero", "argwhere", "masked_select", "unique", "bincount", "isin", "repeat_interleave"}


class Operations(TorchDispatchMode):
    """Every call that reaches torch's kernels, even one that only makes a view of a tensor."""

    count = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        return operation(*args, **kwargs or {})


class Waits(TorchFunctionMode):
    """As if every tensor were on a GPU."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := function.__name__) in _READING or (name in ("__getitem__", "__setitem__") and _is_mask(args[1])):
            self.add(name)
        return function(*args, **kwargs or {})

    def add(self, name: str) -> None:
        self.counts[name] += 1


def _is_mask(index: object) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(part, Tensor) and (part.dtype == torch.bool or not part.ndim) for part in parts)


def counted(request: TextureRequest) -> dict[str, int]:
    with Waits() as waits, Operations() as operations:  # type: ignore[no-untyped-call]
        networkless.run(request)
    return {"operations": operations.count, "waits": waits.counts.total()}


def measure() -> dict[str, Any]:
    """The keys with a target are at SD1.5's settings."""
    figures = {
        f"{name}_{model}": counted(assets.request_for(name, TextureOptions("any", model, seed=1)))
        for name, model in (("knight", "sd15"), ("knight", "sdxl"), ("spot", "sd15"))
    }
    return {f"{what}_knight": count for what, count in figures["knight_sd15"].items()} | {"operations": figures}
