"""The models of one backend process. The last painter used stays loaded."""

import torch

from gesso_backend.core.manifest import PainterEntry, candidates
from gesso_backend.models import devices
from gesso_backend.models.loading import load_painter
from gesso_backend.models.stable_diffusion import StableDiffusion


class Library:
    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or devices.best_device()
        self._loaded: StableDiffusion | None = None

    def choose(self, model: str) -> PainterEntry:
        """By the device's total memory, not the free, so that "auto" means the same from one job to the next."""
        allowed = candidates(model)
        room = devices.memory_gb(self.device)[1] * 2 / devices.precision(self.device).itemsize
        return next((entry for entry in allowed if entry.memory_gb <= room), allowed[-1])

    def painter(self, entry: PainterEntry) -> StableDiffusion:
        if self._loaded is None or self._loaded.entry != entry:
            self._loaded = None
            devices.release_memory(self.device)
            self._loaded = load_painter(entry, self.device, devices.precision(self.device))
        return self._loaded
