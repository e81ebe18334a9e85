"""SD1.5 and SDXL at their real size, with random weights. With `-s` it prints the peaks of memory on a GPU."""

import math
import shutil
import time

import pytest
import torch

from gesso_backend.core.registry import catalogue
from gesso_backend.runtime import devices, memory
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_models
from tests.support.painting import paint, texels

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not random_models.CONFIGS.exists(), reason="needs the real configs, in ../shared"),
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
PARAMETERS = {"sd15": [859_520_964, 361_279_120, 83_653_863], "sdxl": [2_567_463_684, 1_251_014_160, 83_653_863]}


@pytest.fixture(scope="module", params=["sd15", "sdxl"])
def loaded(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(home := tmp_path_factory.mktemp("home")))
        patch.setattr(devices, "precision", lambda _: torch.float16)
        random_models.install_full_size(request.param)
        yield catalogue.model(request.param), ModelCache()
        shutil.rmtree(home)


def measured(model, models, label, **options):
    """A default job but for its steps, which do not change the memory. Returns the result and the peak."""
    models.get(model)
    models.end_job()
    torch.cuda.reset_peak_memory_stats()
    start = time.monotonic()
    result = paint(
        models, candidates=128, **{"model": model.name, "seed": 1, "size": 2048, "views": 8, "steps": 2} | options
    )
    peak, reserved = torch.cuda.max_memory_allocated() / devices.GB, torch.cuda.max_memory_reserved() / devices.GB
    weights, seconds = models.get(model).offloader.resident_gb, time.monotonic() - start
    print(
        f"\n{model.name}, {label}: {peak=:.2f}, {reserved=:.2f}, {weights=:.2f}, {models.oom_retries=}, {seconds:.0f} s"
    )
    return result, peak


@torch.inference_mode()
def test_it_loads_with_no_missing_or_unused_tensor(loaded):
    model, models = loaded
    denoiser = models.get(model)  # which checks both
    controlnet = torch.nn.ModuleList([denoiser._embed_depth, denoiser.controlnet])
    networks = denoiser.unet, controlnet, denoiser.vae
    assert [sum(map(torch.numel, each.parameters())) for each in networks] == PARAMETERS[model.name]
    assert (denoiser.channels, denoiser.vae_scale_factor) == (4, 8)
    assert denoiser.offloader.resident_gb == pytest.approx(model.memory.weights, abs=0.1)
    assert denoiser.text._encoders[0][0]("a photo of a cat").input_ids == [49406, 320, 1125, 539, 320, 2368, 49407]
    assert denoiser.text.encode(["a cat"])["a cat"].tokens.shape == (77, denoiser.unet.config.cross_attention_dim)


@needs_cuda
@pytest.mark.parametrize(("chunk", "tiled"), [(1, True), (1, False), (8, True)])
def test_a_job_takes_no_more_than_the_manifest_states(loaded, monkeypatch, chunk, tiled):
    model, models = loaded
    monkeypatch.setattr(memory, "plan", lambda *_: memory.MemoryPlan(math.inf, chunk, tiled))
    _, peak = measured(model, models, f"{chunk=}, {tiled=}")
    assert peak < model.memory.resident + (chunk - 1) * model.memory.view + model.memory.whole_vae * (not tiled)


@needs_cuda
@pytest.mark.parametrize(("cap", "size"), [(8, 2048), (4, 2048), (3, 8192)])
def test_a_job_finishes_under_a_cap(loaded, monkeypatch, cap, size):
    model, models = loaded
    monkeypatch.setenv("GESSO_MEMORY_GB", str(cap))
    try:
        devices.enforce_cap(models.device)
        result, peak = measured(model, models, f"{cap=}, {size=}", size=size, views=8 if cap > 3 else 2)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert peak < cap
    assert texels(result).std() > 1
