"""How long a step takes on this machine. It is kept on disk, so that the panel can say without starting torch."""

import os
from contextlib import suppress
from dataclasses import dataclass

from gesso_backend.core import paths, records
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.spec import TextureOptions

_FILE = "speeds.json"
_FEWEST_STEPS = 30  # in a job that is worth remembering
# Guesses for before the first job. An RTX 4090 reaches about 75, by MV-Adapter's published time.
_TFLOPS = {"cuda": 40.0, "xpu": 15.0, "mps": 5.0}
_TFLOPS_OF_A_CORE = 0.05


@dataclass(frozen=True)
class Speeds:
    seconds: dict[str, float]  # for a step of one view, with its share of all else that painting does


def remember(model: Model, options: TextureOptions, device: Device, steps: int, seconds: float) -> None:
    if steps >= _FEWEST_STEPS:
        with suppress(GessoError):  # no reason for a job to fail
            records.write(Speeds(_known() | {_key(model, options, device): seconds / steps}), paths.home() / _FILE)


def seconds_a_step(model: Model, options: TextureOptions, device: Device) -> float:
    tflops = _TFLOPS.get(device.kind) or _TFLOPS_OF_A_CORE * min(os.cpu_count() or 1, 8)
    guess = model.denoiser.settings.tflop / tflops
    return _known().get(_key(model, options, device), guess)


def _key(model: Model, options: TextureOptions, device: Device) -> str:
    return f"{model.name}, {options.quality}, {device.name}"


def _known() -> dict[str, float]:
    with suppress(GessoError):
        return records.read(Speeds, paths.home() / _FILE).seconds
    return {}
