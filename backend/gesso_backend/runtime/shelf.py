"""Networks that serve for only a part of a job. They are kept for the next one wherever there is memory to spare."""

from collections.abc import Callable, Hashable
from typing import Any

import torch

from gesso_backend.runtime import devices

_SPARE_ON_DEVICE, _SPARE_IN_SYSTEM = 16, 8  # gigabytes that must stay free: enough for SDXL, and for Blender


class Shelf:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._kept: dict[Hashable, Any] = {}  # each has a network's `to`

    def get(self, key: Hashable, load: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = load()
        return self._kept[key]

    def tidy(self) -> None:
        """For when none of them is in use."""
        system = torch.device("cpu")
        if self._kept and self._device != system and devices.memory_gb(self._device)[0] < _SPARE_ON_DEVICE:
            for network in self._kept.values():
                network.to(system)
        if self._kept and devices.memory_gb(system)[0] < _SPARE_IN_SYSTEM:
            self.clear()

    def clear(self) -> None:
        while self._kept:
            self._kept.popitem()[1].to(torch.device("meta"))  # frees the weights, whoever still names the network
