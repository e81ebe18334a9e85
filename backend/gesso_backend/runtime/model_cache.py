"""The models of one backend process: loading them, placing them on the device, and evicting them."""

import logging
import math
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Fit, Model
from gesso_backend.runtime import attention, devices, failures, memory
from gesso_backend.runtime.offload import LoadedModel

log = logging.getLogger(__name__)

T = TypeVar("T")

_LARGE_GB = 0.005  # on disk. A smaller network's time goes on its calls, which bfloat16 does not shorten
_SPARE_ON_DEVICE, _SPARE_IN_SYSTEM = 16, 8  # gigabytes that must stay free: enough for SDXL, and for Blender
_STAYING = object()  # the key of the one model that stays loaded. The others are kept while there is memory to spare


class ModelCache:
    def __init__(self, device: torch.device | None = None) -> None:
        self.device = device or devices.best_device()
        devices.make_current(self.device)
        devices.enforce_cap(self.device)
        self.description = devices.describe(self.device)
        self.description.remember()
        self.oom_retries = 0  # how often the running job has run out of memory
        self.last_peak_gb: float | None = None  # of the last job that has ended
        self.memo: dict[Any, Any] = {}  # what features keep from one job for the next
        self._loaded: dict[object, LoadedModel] = {}
        self._origins: dict[object, tuple[Model, dict[Path, int]]] = {}

    def best(self, allowed: Sequence[Model]) -> Model:
        return next((model for model in allowed if model.fit(self.description) != Fit.NO), allowed[-1])

    def precision(self, model: Model) -> torch.dtype:
        """The device's own, if the family runs in that."""
        wanted = devices.precision(self.device)
        if self.device.type == "cpu":
            quicker = devices.has_bfloat16(self.device) and _gigabytes(model.paths()["base"]) > _LARGE_GB
            if quicker or model.fit(self.description) == Fit.NO:  # emulating it is slow, but swapping is slower
                wanted = torch.bfloat16
        return wanted if str(wanted).removeprefix("torch.") in model.family.precisions else torch.float32

    @torch.inference_mode()
    def get(self, model: Model, reporter: Reporter | None = None) -> Any:
        """Loaded if need be, and placed for the memory that is free now. It has the protocol of each of its tasks."""
        reporter = reporter or Reporter()
        if not model.base:
            return self._get(model, reporter)
        # Two entries, so that jobs with and without it share one copy of the base. The base is placed last, in what
        # is left, since it has weights that are idle meanwhile.
        own = replace(model, memory=replace(model.memory, weights=model.memory.weights - model.base.memory.weights))
        loaded = self._get(own, reporter, spared=None if self.description.offloads else _key(model.base))
        loaded.base = self._get(model.base, reporter, spared=_key(model))
        return loaded

    def _get(self, model: Model, reporter: Reporter, spared: object = None) -> LoadedModel:
        """`spared` is the key of a model that need not make room."""
        key = _key(model)
        files = [*model.paths().values(), *(lora.require() for lora, _ in model.loras)]
        # With the times, since someone who trains a LoRA saves it under one name again and again.
        origin = model, {file: file.is_file() and file.stat().st_mtime_ns for file in files}
        if key in self._loaded and self._origins[key] != origin:
            self._evict([key])
        self._release()
        self._make_room(model, key, spared)
        if key not in self._loaded:
            self._loaded[key] = pkgutil.resolve_name(model.family.loader)(model, self, reporter)
            self._origins[key] = origin
        self._loaded[key].reporter = reporter
        self._place(key)
        return self._loaded[key]

    @contextmanager
    def network(self, path: Path, load: Callable[[Path], nn.Module]) -> Iterator[Any]:
        """For a model that works in stages: one of its networks, on the device whole while this is open.

        Open one at a time, since closing one may evict all of them.
        """
        if path not in self._loaded:
            with failures.reading(path):
                network = load(path)
            self._loaded[path] = LoadedModel([network], self.device)
        self._loaded[path].offloader.keep(math.inf)
        yield self._loaded[path].networks[0]
        self._trim()

    def retry_on_oom(self, work: Callable[[], T]) -> T:
        """Does the work, and does it again with more room and less at a time whenever the memory runs out."""
        most = 3 if self.description.offloads else 1  # `memory.plan` says what each one gives up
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
        self._release()
        self._trim()
        devices.release_memory(self.device)

    @property
    def _others(self) -> list[object]:
        return [key for key in self._loaded if key is not _STAYING]

    @torch.inference_mode()
    def _release(self) -> None:
        for loaded in self._loaded.values():
            loaded.release()

    @torch.inference_mode()
    def _trim(self) -> None:
        """For when none of the others is in use."""
        system = torch.device("cpu")
        if self._others and self.device != system and devices.memory_gb(self.device)[0] < _SPARE_ON_DEVICE:
            for key in self._others:
                self._loaded[key].offloader.keep(0)
        if self._others and devices.memory_gb(system)[0] < _SPARE_IN_SYSTEM:
            self._evict(self._others)

    @torch.inference_mode()
    def _use_less_memory(self) -> None:
        self.oom_retries += 1
        self._evict(self._others if self.description.offloads else list(self._loaded))
        if _STAYING in self._loaded:
            self._place(_STAYING, grow=False)

    def _evict(self, keys: list[object]) -> None:
        for key in keys:
            self._loaded.pop(key).offloader.free()
        devices.release_memory(self.device)

    def _make_room(self, model: Model, key: object, spared: object) -> None:
        """By offloading the others as far as need be. Where the memory is the system's, they are evicted."""
        for other in [each for each in (*self._others, _STAYING) if each not in (key, spared) and each in self._loaded]:
            held = {each: loaded.offloader.resident_gb for each, loaded in self._loaded.items()}
            own, (free, total) = held.pop(key, 0), devices.memory_gb(self.device)
            # Weights that are mapped from their file count as free, but must be read again if they are pushed out.
            room = min(free + own, total - sum(held.values()))
            if (lacking := model.memory.resident * self.description.bytes_per_weight / 2 - room) <= 0:
                return
            if self.description.offloads:
                self._loaded[other].offloader.keep(max(held[other] - lacking, 0))
            else:
                self._evict([other])

    def _place(self, key: object, grow: bool = True) -> None:
        loaded, model = self._loaded[key], self._origins[key][0]
        free = devices.memory_gb(self.device)[0] + (resident := loaded.offloader.resident_gb)
        plan = memory.plan(model, self.description, free, self.oom_retries)
        log.info("%s in %.1f GB: %s", model.name, free, plan)
        loaded.apply_memory_plan(plan if grow else replace(plan, weights_gb=min(plan.weights_gb, resident)))


def _key(model: Model) -> object:
    return _STAYING if model.family.stays_loaded else model.name


def _gigabytes(weights: Path) -> float:
    files = weights.rglob("*.safetensors") if weights.is_dir() else [weights]
    return sum(file.stat().st_size for file in files) / devices.GB
