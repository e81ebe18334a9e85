"""A whole job against the stock pipeline, on full-size networks with random weights."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import torch
from diffusers import (
    AutoPipelineForImage2Image,
    StableDiffusionControlNetPipeline,
    StableDiffusionXLControlNetPipeline,
    UniPCMultistepScheduler,
)
from transformers import CLIPTokenizer

from benchmarks import assets
from benchmarks.speed import networkless
from benchmarks.speed.timing import ROUNDS, Times, alternating, ratio, seconds
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.planning import plan_views
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.features.texture.subject import Subject
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.single_file import CLASSES
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.networks import load_network
from tests.support.random_models import install_full_size

_PROMPT = "mossy stone"
# A default job would take two cores hours. So they paint fewer views in fewer steps, in which all else weighs more.
_ON_A_CPU = TextureOptions(_PROMPT, "sd15", seed=1, views=2, steps=4)
_FAST_ON_A_CPU, _FAST_VIEW = replace(_ON_A_CPU, size=512, steps=12, refine=False), 256  # pixels


def measure() -> dict[str, Any]:
    models, mesh = ModelCache(), assets.mesh_of(assets.load("spot"))
    on_cpu = models.device.type == "cpu"
    options = _ON_A_CPU if on_cpu else TextureOptions(_PROMPT, "sdxl", seed=1)
    install_full_size(options.model)
    stock = _Stock(catalogue.model(options.model), models)

    def job(options: TextureOptions) -> None:
        models.memo.clear()  # as for a mesh that is new to it
        texture.run(TextureRequest(mesh, options), models, Reporter())

    def against_stock(options: TextureOptions, rounds: int, **others: Callable[[], object]) -> Times:
        stock.prepare(TextureRequest(mesh, replace(options, quality="full")))
        return alternating({"gesso": partial(job, options), "stock": stock.run, **others}, not on_cpu, rounds)

    fast = replace(_FAST_ON_A_CPU if on_cpu else options, quality="fast")
    spec = manifest().models[options.model]
    small = replace(spec, settings=replace(spec.settings, view_size=_FAST_VIEW)) if on_cpu else spec
    with mock.patch.dict(manifest().models, {options.model: small}):
        job(replace(fast, steps=1))
        figures = ratio("fast_vs_stock", against_stock(fast, ROUNDS), "gesso", "stock")
    geometry = partial(networkless.run, TextureRequest(mesh, options))
    times = against_stock(options, 1) if on_cpu else against_stock(options, ROUNDS, geometry=geometry)
    figures |= {"geometry_share": None} if on_cpu else ratio("geometry_share", times, "geometry", "gesso")
    settings = {"model": options.model, "size": options.size} | stock.settings
    return {"painting": settings} | ratio("texture_vs_stock", times, "gesso", "stock") | figures


class _Stock:
    """It makes as many pictures as a job has, in as many steps. Those that refine start from a picture."""

    def __init__(self, model: Model, models: ModelCache) -> None:
        paths, dtype, self._device = model.paths(), models.precision(model), models.device
        # Only the loading is Gesso's, which knows the published files' names. The networks are diffusers' own.
        parts = [part for part in ARCHITECTURES[model.family.name] if part != "controlnet"]
        networks = {part: load_network(CLASSES[part], paths.get(part) or paths["base"] / part, dtype) for part in parts}
        networks["controlnet"] = load_network(CLASSES["controlnet"], paths["controlnet"], dtype)
        networks["scheduler"] = UniPCMultistepScheduler.from_pretrained(paths["base"] / "scheduler")
        for name in (part.replace("text_encoder", "tokenizer") for part in parts[2:]):
            networks[name] = CLIPTokenizer.from_pretrained(paths["base"] / name)
        kind = StableDiffusionXLControlNetPipeline if model.family.name == "sdxl" else StableDiffusionControlNetPipeline
        unused = (
            {}
            if model.family.name == "sdxl"
            else {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        )
        self._pipeline = kind(**networks, **unused).to(models.device)
        self._refiner = AutoPipelineForImage2Image.from_pipe(self._pipeline, controlnet=networks["controlnet"])
        for pipeline in (self._pipeline, self._refiner):
            pipeline.set_progress_bar_config(disable=True)
        self.settings: dict[str, Any] = {"dtype": str(dtype)}

    def prepare(self, request: TextureRequest) -> None:
        resolved = ResolvedOptions.of(request, catalogue.model(request.options.model))
        subject, own = Subject.of(request, resolved, self._device, Reporter()), resolved.settings
        plan = plan_views(request, resolved, subject, {}, lambda: None)
        self._inputs = {
            "prompt": _PROMPT,
            "image": torch.rand(1, 3, own.view_size, own.view_size),
            "negative_prompt": own.negative_prompt,
            "guidance_scale": own.guidance,
            "controlnet_conditioning_scale": own.controlnet_conditioning_scale,
            "num_inference_steps": own.steps,
        }
        # Each is a number of pictures, and their strength.
        self._passes = [(len(plan.together), 1.0)]
        self._passes += [
            (math.ceil(len(views) * views[0].share), each.generate) for views, each in plan.further_groups()
        ]
        self._passes += [(len(each.cameras), each.strength) for each in plan.close_passes]
        self._batch = min((size for size in (1, 2, 4, 8) if size <= len(plan.together)), key=self._trial)
        self.settings |= {"view_size": own.view_size, "steps": own.steps, "views": plan.count}
        self.settings |= {"pictures_and_strengths": self._passes, "stock_batch": self._batch}

    def run(self) -> None:
        for count, strength in self._passes:
            refine = partial(self._refiner, control_image=self._inputs["image"], strength=strength)
            for start in range(0, count, self._batch):
                batch = min(self._batch, count - start)
                (self._pipeline if strength == 1 else refine)(num_images_per_prompt=batch, **self._inputs)

    def _trial(self, batch: int) -> float:
        inputs = self._inputs | {"num_images_per_prompt": batch, "num_inference_steps": 1, "output_type": "latent"}
        try:
            return min(seconds(partial(self._pipeline, **inputs)) for _ in range(2)) / batch
        except torch.OutOfMemoryError:
            return torch.inf
