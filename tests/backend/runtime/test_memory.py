"""Fitting into the memory that is free, and giving it back."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.memory import network_peaks, offloaded_step
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import ProbeRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Fit
from gesso_backend.features.texture import run as texture
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion
from gesso_backend.runtime import devices, failures, memory, self_test
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_models
from tests.support.painting import paint, texels

SDXL, STARTER = catalogue.model("sdxl"), catalogue.model("starter")


def card(gigabytes, bytes_per_weight=2):
    return Device("cuda", "a card", gigabytes, bytes_per_weight)


def test_a_larger_card_gets_a_quicker_plan():
    small, middling, large = (memory.plan(SDXL, card(size), size - 1) for size in (8, SDXL.memory.resident + 1.5, 24))
    assert (small.tiled, 0 < small.weights_gb < SDXL.memory.weights) == (True, True)
    assert (middling.tiled, middling.weights_gb > SDXL.memory.weights) == (True, True)
    assert (large.batch_size > 3, large.tiled) == (True, False)
    assert [SDXL.fit(card(size)) for size in (1, 8, 24)] == [Fit.NO, Fit.OFFLOADED, Fit.YES]


@given(st.sampled_from(["sd15", "sdxl"]), st.floats(0, 100), st.sampled_from([2, 4]))
def test_a_plan_stays_within_the_free_memory_and_a_retry_only_shrinks_it(name, free, width):
    needs, scale = catalogue.model(name).memory, width / 2
    totals = []
    for oom_retries in range(4):
        plan = memory.plan(catalogue.model(name), card(100, width), free, oom_retries)
        works = (plan.batch_size - 1) * needs.view, needs.whole_vae * (not plan.tiled)
        totals.append(
            max(min(plan.weights_gb, scale * needs.weights) + scale * (needs.working + work) for work in works)
        )
    assert totals == sorted(totals, reverse=True)
    assert totals[0] <= max(free, scale * needs.working) + 1e-9
    assert totals[-1] == scale * needs.working


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
def test_the_manifest_allows_for_the_tensors_of_the_full_size_networks(name):
    stated, counted = catalogue.model(name).memory, network_peaks(name)
    assert 0 <= stated.weights - counted["weights"] < 0.1
    assert stated.working > 2 * max(counted["one view"], counted["tiled VAE"])  # the views need room too
    assert stated.view > 1.4 * counted["each further view"]
    assert stated.whole_vae > 1.4 * counted["whole VAE"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "free_gb", "waves"), [("sdxl", 8, 1), ("sdxl", 5, 1), ("sdxl", 4, 2), ("sd15", 2.5, 1)]
)
def test_eight_views_share_each_copy_of_a_layer_within_the_working_memory(name, free_gb, waves):
    counted, needs = offloaded_step(name, free_gb), catalogue.model(name).memory
    assert counted["peak beside that"] < 0.8 * needs.working
    assert 0 < counted["copied"] < waves * (needs.weights - counted["resident"])


@pytest.mark.parametrize("kind", ["cuda", "xpu", "mps", "cpu"])
@pytest.mark.parametrize("free", [0, 4, 80])
def test_every_model_gets_a_plan_on_every_device(kind, free):
    for model in catalogue.models().values():
        assert memory.plan(model, Device(kind, "any", 80, 2), free).batch_size >= 1


def test_a_shape_generator_fits_whole_or_not_at_all():
    assert [catalogue.model("trellis-text").fit(card(size)) for size in (6, 8)] == [Fit.NO, Fit.YES]


def test_a_busy_machine_does_not_change_the_cpus_plan():
    cpu = Device("cpu", "a processor", 32, 4)
    assert memory.plan(SDXL, cpu, 1) == memory.plan(SDXL, cpu, 30)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("GeForce GTX 1660 SUPER", torch.float32), ("NVIDIA T600", torch.float32), ("Tesla T4", torch.float16)],
)
def test_cards_that_give_nan_in_half_precision_get_single(monkeypatch, name, dtype):
    monkeypatch.setattr(devices, "_name", lambda _: name)
    assert devices.precision(torch.device("cuda")) == dtype


@torch.inference_mode()
def test_a_tiled_vae_shows_no_seam():
    denoiser, ramp = ModelCache().get(STARTER), torch.linspace(0.2, 0.8, 640)
    image = torch.stack([ramp.expand(640, -1), ramp[:, None].expand(-1, 640), ramp.flip(0).expand(640, -1)])[None]
    denoiser.apply_memory_plan(memory.MemoryPlan(math.inf, 1, tiled=True))
    tiled = denoiser.decode(denoiser.encode(image.to(denoiser.device))).cpu()
    assert (tiled - image).abs().mean() < 0.03
    assert tiled.mean(2).diff()[..., 16:-16].abs().max() < 0.03


def test_out_of_memory_is_retried_smaller_with_the_same_seed(monkeypatch):
    expected, predict, chunks = paint(ModelCache(), seed=1), StableDiffusion.predict, []

    def cramped(self, latents, *rest):
        chunks.append(len(latents))
        if len(latents) > 1:
            raise torch.OutOfMemoryError
        return predict(self, latents, *rest)

    monkeypatch.setattr(StableDiffusion, "predict", cramped)
    result = paint(ModelCache(), seed=1)
    assert chunks[:3] == [2, 1, 1]
    assert np.abs(texels(result) - texels(expected)).mean() < 1
    assert "ran short of memory" in result.notes[-1]


def test_out_of_memory_in_the_bake_does_not_cost_the_painting(monkeypatch):
    bake, failures, events = texture.bake_tile, [torch.OutOfMemoryError()], []

    def cramped(*arguments):
        if failures:
            raise failures.pop()
        return bake(*arguments)

    monkeypatch.setattr(texture, "bake_tile", cramped)
    assert texels(paint(ModelCache(), reporter=Reporter(events.append))).std() > 1
    stages = [event.stage for event in events if hasattr(event, "stage")]
    assert set(stages[stages.index("Baking") :]) == {"Baking"}


def test_a_system_without_memory_is_not_taken_for_a_damaged_file():
    with (
        pytest.raises(GessoError, match="system's memory ran out"),
        failures.explaining_failures(),
        failures.reading("unet"),
    ):
        raise OSError("The paging file is too small for this operation to complete. (os error 1455)")


def test_a_processor_that_cannot_hold_single_precision_uses_half(home, small_views, monkeypatch):
    random_models.install_small("sdxl")
    monkeypatch.setenv("GESSO_MEMORY_GB", "15,5")
    models = ModelCache(torch.device("cpu"))
    assert texels(paint(models, model="sdxl")).std() > 1
    assert models.get(catalogue.model("sdxl")).unet.dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("native", "gigabytes", "dtype"), [(True, 2, torch.bfloat16), (True, 0, torch.float32), (False, 2, torch.float32)]
)
def test_a_processor_with_bfloat16_uses_it_for_large_weights(home, monkeypatch, native, gigabytes, dtype):
    random_models.install_small("sd15")
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: native)
    model = catalogue.model("sd15")
    with (model.paths()["base"] / "unet/more.safetensors").open("wb") as sparse:
        sparse.truncate(gigabytes * 10**9)
    roomy = replace(model, memory=STARTER.memory)
    assert ModelCache(torch.device("cpu")).precision(roomy) == dtype


@pytest.mark.skipif(not devices.has_bfloat16(torch.device("cpu")), reason="needs a processor with bfloat16")
def test_the_starter_paints_in_bfloat16_what_it_does_in_single_precision(monkeypatch):
    expected = texels(paint(ModelCache(torch.device("cpu")), seed=1))
    monkeypatch.setattr(ModelCache, "precision", lambda *_: torch.float32)
    assert 0 < np.abs(texels(paint(ModelCache(torch.device("cpu")), seed=1)) - expected).mean() < 1


def test_the_probe_computes_on_the_device():
    result = self_test.run(ProbeRequest(), ModelCache(), Reporter())
    assert result.device.kind == devices.best_device().type
    assert torch.__version__ in result.details["Packages"]
