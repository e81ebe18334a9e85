"""Copying a layer's weights to the device: when they are needed, or on CUDA, ahead of that."""

import os
from typing import Any

import torch
from torch import Tensor

_AHEAD = 2**27  # bytes, which is more than is borrowed between two of SDXL's large layers


class Uploader:
    def __init__(self, device: torch.device) -> None:
        self._device = device

    def copies(self, weights: list[Tensor]) -> list[Tensor]:
        # A blocking copy would wait, for each of thousands of tensors, until the device has nothing left to do.
        # Only CUDA promises to have read the source by the time that the call returns.
        return [weight.to(self._device, non_blocking=self._device.type == "cuda") for weight in weights]

    def stop(self) -> None:
        """Gives up all that it holds."""


class PrefetchingUploader(Uploader):
    """Expects the layers in the order of the last pass, and copies them on a second stream while earlier ones run.

    A layer is known by the identity of its list of weights. Their pinned copies take their places in that list, since
    only pinned memory can be read while the host moves on.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._stream = torch.cuda.Stream(device)
        self._last = 0
        self._following: dict[int, list[Tensor]] = {}
        self._started: dict[int, tuple[list[Tensor], Any]] = {}  # the copies, and the event at which they are whole

    def copies(self, weights: list[Tensor]) -> list[Tensor]:
        self._following[self._last], self._last = weights, id(weights)
        copies = self._finished(id(weights)) if id(weights) in self._started else super().copies(weights)
        expected = self._expected_after(weights)
        for mistaken in self._started.keys() - expected.keys():
            self._finished(mistaken)
        for key, each in expected.items():
            if key not in self._started:
                self._start(each)
        return copies

    def stop(self) -> None:
        for key in list(self._started):
            self._finished(key)
        self._following.clear()

    def _expected_after(self, weights: list[Tensor]) -> dict[int, list[Tensor]]:
        expected, size, key = dict[int, list[Tensor]](), 0, id(weights)
        while size < _AHEAD and (each := self._following.get(key)) and each is not weights and id(each) not in expected:
            expected[key := id(each)] = each
            size += sum(weight.nbytes for weight in each)
        return expected

    def _start(self, weights: list[Tensor]) -> None:
        weights[:] = [weight.pin_memory() for weight in weights]
        # They are allocated for the main stream, which may not have finished with that memory yet.
        copies = [torch.empty_like(weight, device=self._device) for weight in weights]
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._stream):
            for copy, weight in zip(copies, weights, strict=True):
                copy.copy_(weight, non_blocking=True)
        self._started[id(weights)] = copies, self._stream.record_event()

    def _finished(self, key: int) -> list[Tensor]:
        """Copies that are dropped must be waited for too, or their memory would be reused while it is written."""
        copies, event = self._started.pop(key)
        torch.cuda.current_stream(self._device).wait_event(event)
        return copies


def streaming_uploader(device: torch.device) -> Uploader:
    """For the layers that are copied again and again. Prefetching must be asked for, until it has run on a real GPU."""
    prefetches = device.type == "cuda" and os.environ.get("GESSO_PREFETCH") == "1"
    return PrefetchingUploader(device) if prefetches else Uploader(device)
