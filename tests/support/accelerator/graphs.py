"""A stand-in for CUDA graphs. Like them, it replays the operations on the same memory, without their Python."""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class RecordedGraph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self._operations = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = function is torch.ops.aten.item.default or _WAITS & set(function.tags)
        assert not waits, f"{function} waits for the device, which a capture forbids"
        result = function(*args, **(kwargs or {}))
        self._operations.append((function, args, kwargs or {}, result))
        return result

    def replay(self):
        RecordedGraph.replays += 1
        for function, args, kwargs, result in self._operations:
            for kept, made in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if isinstance(kept, torch.Tensor) and kept.data_ptr() != made.data_ptr():  # else it is a view
                    kept.copy_(made)

    def pool(self):
        return None


@contextmanager
def capturing(graph, pool=None):
    with graph:
        yield
