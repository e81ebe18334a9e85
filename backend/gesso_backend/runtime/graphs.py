"""CUDA graphs, which launch all the kernels of a network's pass at once. A small batch waits mostly for launches."""

import os
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten


class Graphs:
    """Runs a function plainly, captures it when it is next given arguments of those shapes, and then replays it.

    A replay runs no Python. So the function must not wait for the device, and all that it reads besides the tensors in
    its arguments must stay as it is, and where it is. It must be asked for, until it has run on a real GPU.
    """

    def __init__(self, device: torch.device, allowed: bool = True) -> None:
        self._is_on = allowed and device.type == "cuda" and os.environ.get("GESSO_CUDA_GRAPHS") == "1"
        self._warm: dict[Hashable, list[Any]] = {}  # with the other arguments, so that none of their ids is reused
        self._captured: dict[Hashable, tuple[Any, list[Tensor], Tensor]] = {}  # a graph, its inputs and its output
        self._pool: Any = None

    def run(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if not self._is_on:
            return function(*arguments)
        leaves, nesting = tree_flatten(arguments)
        shapes = ((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else id(leaf) for leaf in leaves)
        if (key := (function, str(nesting), *shapes)) not in self._warm:  # kernels are chosen, and caches filled
            self._warm[key] = [leaf for leaf in leaves if not isinstance(leaf, Tensor)]
            return function(*arguments)
        if key not in self._captured:
            own, graph = [leaf.clone() if isinstance(leaf, Tensor) else leaf for leaf in leaves], torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool):
                output = function(*tree_unflatten(own, nesting))
            self._captured[key], self._pool = (graph, _tensors(own), output), graph.pool()
        graph, inputs, output = self._captured[key]
        for kept, given in zip(inputs, _tensors(leaves), strict=True):
            kept.copy_(given)
        graph.replay()
        return output.clone()  # since the graphs share their memory


def _tensors(leaves: list[Any]) -> list[Tensor]:
    return [leaf for leaf in leaves if isinstance(leaf, Tensor)]
