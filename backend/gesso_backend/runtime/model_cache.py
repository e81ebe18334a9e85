"""The models of one backend process. The last image model used stays loaded, and the others while there is room."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Fit, Model
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.models.marigold.pipeline import Marigold
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.models.stable_diffusion.lora import Lora
from gesso_backend.models.trellis.pipeline import Trellis
from gesso_backend.runtime import attention, devices, failures, memory
from gesso_backend.runtime.shelf import Shelf

log = logging.getLogger(__name__)

T = TypeVar("T")

_LARGE_GB = 1  # on disk. Smaller networks gain little time from bfloat16


class ModelCache:
    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or devices.best_device()
        devices.make_current(self.device)
        devices.enforce_cap(self.device)
        self.description = devices.describe(self.device)
        self.description.remember()
        self.oom_retries = 0  # how often the running job has run out of memory
        self.last_peak_gb: float | None = None  # of the last job that has ended
        self.visibility_cache: dict[bytes, torch.Tensor] = {}  # see `Planner`
        self._loaded: StableDiffusion | None = None
        self._loaded_from: object = None
        self._shelf = Shelf(self.device)

    def choose(self, options: TextureOptions) -> Model:
        return self.best(catalogue.candidates(options))

    def best(self, allowed: Sequence[Model]) -> Model:
        return next((model for model in allowed if model.fit(self.description) != Fit.NO), allowed[-1])

    def precision(self, model: Model) -> torch.dtype:
        """Of an image model or the estimator."""
        if self.device.type == "cpu":
            quicker = devices.has_bfloat16(self.device) and _gigabytes(model.paths()["base"]) > _LARGE_GB
            if quicker or model.fit(self.description) == Fit.NO:  # emulating it is slow, but swapping is slower
                return torch.bfloat16
        return devices.precision(self.device)

    @torch.inference_mode()
    def denoiser(self, model: Model, loras: Sequence[Lora] = (), reporter: Reporter | None = None) -> StableDiffusion:
        """Loaded if need be, and arranged for the memory that is free now."""
        check_cancelled = (reporter or Reporter()).check_cancelled
        files = [*model.paths().values(), *(lora.path for lora in loras)]
        # With the times, since someone who trains a LoRA saves it under one name again and again.
        origin = (model, list(loras), [(file, file.is_file() and file.stat().st_mtime_ns) for file in files])
        if self._loaded is None or self._loaded_from != origin:
            self._unload()
            self._loaded = load_denoiser(model, self.device, self.precision(model), loras, check_cancelled)
            self._loaded_from = origin
        self._loaded.check_cancelled = check_cancelled
        self._arrange(self._loaded)
        return self._loaded

    @torch.inference_mode()
    def estimator(self, reporter: Reporter) -> Marigold:
        model = catalogue.model(catalogue.PBR_ESTIMATOR)
        self._make_room(model)
        estimator = self._shelf.get(model.paths()["base"], lambda: Marigold(model, self.device, self.precision(model)))
        estimator.apply_memory_plan(
            memory.plan(model, self.description, devices.memory_gb(self.device)[0], self.oom_retries),
            reporter.check_cancelled,
        )
        return estimator

    def shape_generator(self, model: Model, reporter: Reporter) -> Trellis:
        self._make_room(model)
        return Trellis(model, self.device, devices.precision(self.device), reporter, self._shelf)

    def retry_on_oom(self, work: Callable[[], T]) -> T:
        """Does the work, and does it again with more room and less at a time whenever the memory runs out."""
        most = memory.most_oom_retries(self.description)
        for _ in range(most):
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if not failures.is_out_of_memory(error) or self.oom_retries == most:
                    raise
                log.info("Out of memory at retry %d: %s", self.oom_retries, str(error))
            self._use_less_memory()  # outside the handler, whose traceback holds the tensors
        return work()

    def run_job(self, job: Callable[[], T]) -> T:
        """A job can retry a stage on its own. Whatever else runs out of memory, the whole job is done again."""
        self.oom_retries = 0
        with attention.attention_for(self.device):
            return self.retry_on_oom(job)

    def end_job(self) -> None:
        self.last_peak_gb = devices.take_peak_gb(self.device)
        self.release_memory()

    def release_memory(self) -> None:
        self._shelf.tidy()
        devices.release_memory(self.device)

    def _use_less_memory(self) -> None:
        self.oom_retries += 1
        self._shelf.clear()
        if self._loaded and self.description.offloads:
            self.release_memory()
            self._arrange(self._loaded, grow=False)
        else:
            self._unload()

    def _unload(self) -> None:
        self._loaded = None
        self.release_memory()

    def _make_room(self, model: Model) -> None:
        """By offloading as much of the image model as need be. Where the memory is the system's, it is unloaded."""
        if not self._loaded:
            return
        resident, (free, total) = self._loaded.offloader.resident_gb, devices.memory_gb(self.device)
        # Weights that are mapped from their file count as free, but must be read again if they are pushed out.
        lacking = model.memory.resident * self.description.bytes_per_weight / 2 - min(free, total - resident)
        if lacking > 0 and self.description.offloads:
            self._loaded.offloader.keep(max(resident - lacking, 0))
        elif lacking > 0:
            self._unload()

    def _arrange(self, denoiser: StableDiffusion, grow: bool = True) -> None:
        resident = denoiser.offloader.resident_gb
        free = devices.memory_gb(self.device)[0] + resident
        plan = memory.plan(denoiser.model, self.description, free, self.oom_retries, denoiser.idle_gb)
        log.info("%s in %.1f GB: %s", denoiser.model.name, free, plan)
        denoiser.apply_memory_plan(plan if grow else replace(plan, weights_gb=min(plan.weights_gb, resident)))


def _gigabytes(weights: Path) -> float:
    files = weights.rglob("*.safetensors") if weights.is_dir() else [weights]
    return sum(file.stat().st_size for file in files) / devices.GB
