"""What makes a very small model train quickly."""

from collections.abc import Callable

import torch
from torch import Tensor

from gesso_backend.runtime.devices import has_bfloat16


def mixed_precision(device: torch.device) -> torch.autocast:
    # Casts cached in one step would be stale in a replayed graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device), cache_enabled=False)


def compiled(function: Callable[..., Tensor], device: torch.device) -> Callable[..., Tensor]:
    """Compile a network, whose norms and activations otherwise cost more than its convolutions."""
    if device.type != "cuda":
        return function
    # Inductor's own heuristic turns channels-last down for any network with a narrowing convolution.
    return torch.compile(function, dynamic=False, options={"force_layout_optimization": True})


def cuda_graphed(step: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Record a training step as one CUDA graph, which is launched in place of its thousands of kernels.

    The step is first run a few times. It must draw its own batch on the GPU and never wait for a result.
    """
    if device.type != "cuda":
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(3):  # Compilation, autotuning and the optimiser's allocations cannot be recorded.
            step()
        torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> Tensor:
        graph.replay()
        torch.cuda.synchronize()  # The schedule follows the clock, so the queue must not run ahead of it.
        return loss

    return replay
