"""A model as a job and the library see it: its parts, whether they are here, and whether it fits a device."""

import re
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import Family
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.manifest import ModelInfo
from gesso_backend.core.registry.user_models import UserModel


class Fit(Enum):
    YES = "fits"
    OFFLOADED = "fits, more slowly"
    NO = "does not fit"


@dataclass(frozen=True)
class Model(ModelInfo):
    name: str
    family: Family
    parts: dict[str, HubRepo | UserModel]  # by role. Its family says which it needs
    loras: tuple[tuple[UserModel, float], ...] = ()  # that a job adds, with their weights
    base: "Model | None" = None  # that it runs on. Its own parts and memory then include those of the base

    @property
    def denoiser(self) -> "Model":
        """What paints single views in a job with this model."""
        return self.base or self

    @property
    def sources(self) -> list[HubRepo]:
        """The parts that can be downloaded."""
        return [part for part in self.parts.values() if isinstance(part, HubRepo) and not part.bundled]

    @property
    def installed(self) -> bool:
        return all(part.locate() for part in self._present_or_needed.values())

    @property
    def _present_or_needed(self) -> dict[str, HubRepo | UserModel]:
        parts = self.parts.items()
        return {
            role: part for role, part in parts if not (isinstance(part, HubRepo) and part.optional) or part.locate()
        }

    def paths(self) -> dict[str, Path]:
        """By role. Raises GessoError for a part that is not here."""
        found = {}
        for role, part in self._present_or_needed.items():
            if isinstance(part, UserModel):
                found[role] = part.require()
            elif folder := part.locate():
                found[role] = folder
            else:
                lacking = part.missing_from(part.own_folder)[0]
                cause = f"{self.label} is not installed: {lacking} of {part.repository} is missing or incomplete."
                raise GessoError(Code.MODEL, cause, "Download it in Gesso's preferences, or with `gesso models get`.")
        return found

    def with_parts_of(self, other: "Model") -> "Model":
        memory = replace(self.memory, weights=self.memory.weights + other.memory.weights)
        return replace(self, parts=self.parts | other.parts, memory=memory)

    def credits(self) -> list[dict[str, Any]]:
        return [part.credit() for part in (*self._present_or_needed.values(), *(lora for lora, _ in self.loras))]

    def fit(self, device: Device) -> Fit:
        """By the device's total memory, not the free, so that "auto" means the same from one job to the next."""
        if self.memory.resident * device.bytes_per_weight / 2 <= device.memory_gb:
            return Fit.YES
        if not (device.offloads and self.family.offloads_layers):
            return Fit.NO
        return Fit.OFFLOADED if self.memory.working * device.bytes_per_weight / 2 <= device.memory_gb else Fit.NO

    @property
    def can_restyle(self) -> bool:
        """One that knows only a list of words would paint another material over what is there."""
        return not self.words

    def require_fit(self, device: Device) -> None:
        """A processor is let through, since it falls back on half precision and on swapping."""
        if device.kind != "cpu" and self.fit(device) == Fit.NO:
            offloads = device.offloads and self.family.offloads_layers
            needed = (self.memory.working if offloads else self.memory.resident) * device.bytes_per_weight / 2
            cause = f"{self.label} needs {needed:.1f} GB, and does not fit this device ({device})."
            raise GessoError(Code.MEMORY, cause, "Choose auto or a smaller model, or set GESSO_DEVICE to cpu.")

    def understands(self, prompt: str) -> bool:
        known = {word for groups in self.words.values() for group in groups for word in group.split()}
        return not known or not known.isdisjoint(re.findall(r"[^\W\d_]+", prompt.lower()))
