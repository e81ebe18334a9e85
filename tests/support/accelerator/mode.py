"""Keeps track of which tensors are on the simulated device. The mark is on a tensor's storage, so views share it."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch.overrides import TorchFunctionMode

from tests.support.accelerator import rules
from tests.support.accelerator.rules import CPU, device_of, tensors_in

# A GPU sums these in single precision. Most processors are also very slow at them in half.
_WIDENED = {"conv2d", "conv3d", "linear", "matmul", "scaled_dot_product_attention"}


@dataclass
class Card:
    gigabytes: float = 24
    name: str = "Simulated GPU"
    integrated: bool = False
    capability: tuple[int, int] = (8, 6)  # NVIDIA's
    target: str = ""  # AMD's
    share: float = 1.0  # of the memory, which this process may use
    held: int = 0  # bytes
    peak: int = 0

    @property
    def total(self):
        return int(self.gigabytes * 1e9)


class Allocation:
    """It lives as long as the storage that holds it."""

    def __init__(self, card, device, size):
        self.card, self.device, self.size = card, device, 0
        if card.held + size > card.share * card.total:
            raise torch.OutOfMemoryError(f"{device} is out of memory: {size} bytes more, with {card.held} held")
        self.size = size
        card.held += size
        card.peak = max(card.peak, card.held)

    def __del__(self):
        self.card.held -= self.size


class Accelerator(TorchFunctionMode):
    def __init__(self, kind, cards):
        super().__init__()
        self.kind, self.cards, self.current = kind, cards, 0
        self.waits = Counter()  # by operation
        self.uploaded = self.downloaded = 0  # bytes
        self._loss_device = CPU

    def card(self, device=None):
        return self.cards[self._resolved(self.kind if device is None else device).index]

    def run_backward(self, backward, context, *gradients):
        """Of a custom `autograd.Function`, which torch calls from outside this mode."""
        self._mark(gradients, self._loss_device)
        with self:
            return backward(context, *gradients)

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        match name:
            case "__get__":
                return self._attribute(function, args[0])
            case "__set__" | "_parse_to" | "device" | "size" | "dim" | "__len__":
                return function(*args, **kwargs)
            case "pin_memory":
                return args[0]
            case "backward":
                self._loss_device = device_of(args[0])
                return function(*args, **kwargs)
            case "cpu" | "cuda":
                return self._to(args[0], name)
            case "to" | "type_as":
                return self._to(*args, **kwargs)
            case "as_tensor" if isinstance(args[0], torch.Tensor):
                return self._to(*args, **kwargs)
        return self._compute(name, function, args, kwargs)

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if name == "device":
            return device_of(tensor)
        if name in ("is_cpu", "is_cuda", "is_mps", "is_xpu"):
            return name == f"is_{device_of(tensor).type}"
        value = getter(tensor)
        if name == "grad":
            self._mark([value], device_of(tensor))
        return value

    def _to(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            device = device_of(args[0])
        source = device_of(tensor)
        target = source if device is None else self._resolved(device)
        real = target if target.type == "meta" else tensor.device
        result = tensor.to(real, dtype, copy=copy or source != target, memory_format=layout or torch.preserve_format)
        self._mark([result], target)
        if source != target and not result.is_meta:
            if target == CPU:
                self.downloaded += result.nbytes
            else:
                self.uploaded += result.nbytes
            if not non_blocking:
                self.waits["to"] += 1
        return result

    def _compute(self, name, function, args, kwargs):
        tensors = list(tensors_in([*args, *kwargs.values()]))
        source = next((device for device in map(device_of, tensors) if device.type == self.kind), CPU)
        target = CPU if name in rules.FACTORIES else source
        if name.startswith("new_") or name == "__getitem__":
            target = device_of(args[0])
        if kwargs.get("device") is not None:
            target = self._resolved(kwargs["device"])
            if target.type == self.kind:
                kwargs = kwargs | {"device": CPU}
        if source != CPU:
            rules.check_operands(name, args, tensors)
        if target.type != "meta":
            rules.check_operation(name, tensors, kwargs, target)
        if self.kind in (source.type, target.type) and rules.waits(name, args, kwargs, target):
            self.waits[name] += 1

        if name in _WIDENED and source != CPU and all(tensor.dtype == torch.float16 for tensor in tensors):
            result = function(*map(_widened, args), **{key: _widened(value) for key, value in kwargs.items()}).half()
        else:
            result = function(*args, **kwargs)
        if target.type == self.kind:
            given = [tensor.untyped_storage() for tensor in tensors]
            self._mark([each for each in tensors_in([result]) if each.untyped_storage() not in given], target)
        return result

    def _mark(self, values, device):
        if device.type != self.kind:
            return
        for tensor in tensors_in(values):
            rules.check_result(tensor, device)
            if device_of(tensor) == CPU:
                storage = tensor.untyped_storage()
                storage.allocation = Allocation(self.card(device), device, storage.nbytes())

    def _resolved(self, device):
        device = torch.device(self.kind, device) if isinstance(device, int) else torch.device(device)
        if device.type in ("cpu", "meta"):
            return torch.device(device.type)
        if device.type != self.kind or (device.index or 0) >= len(self.cards):
            raise rules.Refused(f"There is no device {device}")
        return torch.device(self.kind, self.current if device.index is None else device.index)


def _widened(value):
    return value.float() if isinstance(value, torch.Tensor) else value
