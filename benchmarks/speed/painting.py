"""A whole job against the stock pipeline, on full-size networks with random weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from diffusers import (
    DDIMScheduler,
    StableDiffusionControlNetPipeline,
    StableDiffusionXLControlNetPipeline,
)
from transformers import CLIPTokenizer

from benchmarks import assets
from benchmarks.speed import networkless
from benchmarks.speed.timing import alternating, ratio, seconds
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.single_file import CLASSES
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.networks import load_network
from tests.support.random_models import install_full_size

_PROMPT = "mossy stone"
_CPU_VIEW = 256  # pixels. At SD1.5's own 768, the benchmark would take hours on two cores


def measure() -> dict[str, Any]:
    models, mesh = ModelCache(), assets.mesh_of(assets.load("spot"))
    on_cpu = models.device.type == "cpu"
    options = TextureOptions(_PROMPT, "sdxl", seed=1, views=8, refine=False)
    if on_cpu:
        options, spec = replace(options, model="sd15", size=512, views=2, steps=12), manifest().models["sd15"]
        manifest().models["sd15"] = replace(spec, settings=replace(spec.settings, view_size=_CPU_VIEW))
    install_full_size(options.model)

    def job(**changes: Any) -> None:
        models.memo.clear()  # as for a mesh that is new to it
        texture.run(TextureRequest(mesh, replace(options, **changes)), models, Reporter())

    stock = _Stock(catalogue.model(options.model), options, models)
    job(steps=1)
    works: dict[str, Callable[[], object]] = {"full": job, "fast": partial(job, quality="fast"), "stock": stock.run}
    times = alternating(
        works | ({} if on_cpu else {"geometry": partial(networkless.run, mesh, options)}), warm_up=not on_cpu
    )
    settings = {name: getattr(options, name) for name in ("model", "views", "size")} | stock.settings
    share = {"geometry_share": None} if on_cpu else ratio("geometry_share", times, "geometry", "full")
    both = ratio("texture_vs_stock", times, "full", "stock") | ratio("fast_vs_stock", times, "fast", "stock")
    return {"painting": settings} | both | share


class _Stock:
    def __init__(self, model: Model, options: TextureOptions, models: ModelCache) -> None:
        assert options.views
        paths, dtype, own = model.paths(), models.precision(model), model.settings
        # Only the loading is Gesso's, which knows the published files' names. The networks are diffusers' own.
        parts = [part for part in ARCHITECTURES[model.family.name] if part != "controlnet"]
        networks = {part: load_network(CLASSES[part], paths.get(part) or paths["base"] / part, dtype) for part in parts}
        networks["controlnet"] = load_network(CLASSES["controlnet"], paths["controlnet"], dtype)
        networks["scheduler"] = DDIMScheduler.from_pretrained(paths["base"] / "scheduler")
        for name in (part.replace("text_encoder", "tokenizer") for part in parts[2:]):
            networks[name] = CLIPTokenizer.from_pretrained(paths["base"] / name)
        kind = StableDiffusionXLControlNetPipeline if model.family.name == "sdxl" else StableDiffusionControlNetPipeline
        unused = (
            {}
            if model.family.name == "sdxl"
            else {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        )
        self._pipeline = kind(**networks, **unused).to(models.device)
        self._pipeline.set_progress_bar_config(disable=True)
        self._count, self._steps = options.views, options.steps or own.steps
        self._inputs = {
            "image": torch.rand(1, 3, own.view_size, own.view_size),
            "negative_prompt": own.negative_prompt,
            "guidance_scale": own.guidance,
            "controlnet_conditioning_scale": own.controlnet_conditioning_scale,
        }
        self._batch = min((size for size in (1, 2, 4, 8) if size <= self._count), key=self._trial)
        self.settings = {
            "view_size": own.view_size,
            "steps": self._steps,
            "stock_batch": self._batch,
            "dtype": str(dtype),
        }

    def run(self) -> None:
        for _ in range(self._count // self._batch):
            self._pipeline(_PROMPT, num_images_per_prompt=self._batch, num_inference_steps=self._steps, **self._inputs)

    def _trial(self, batch: int) -> float:
        step = partial(
            self._pipeline,
            _PROMPT,
            num_images_per_prompt=batch,
            num_inference_steps=1,
            output_type="latent",
            **self._inputs,
        )
        try:
            return min(seconds(step) for _ in range(2)) / batch
        except torch.OutOfMemoryError:
            return torch.inf
