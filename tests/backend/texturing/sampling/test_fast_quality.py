"""What makes a step cheaper: reused features, and a loop that never waits for the device."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.models.protocols import CacheMode
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blending import ProjectedView, nearest, reproject
from gesso_backend.texturing.planning import outside
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import LatentSync
from tests.support import random_models, shapes
from tests.support.accelerator import simulated
from tests.support.oracle import Oracle, flat

SURFACE = shapes.surface(shapes.cup())
VIEWS = [View(SURFACE, Camera(azimuth, 20, 2.6), 64) for azimuth in (0, 50, 180)]


def context(denoiser, steps=12, **more):
    settings = replace(catalogue.model("sd15").settings, steps=steps)
    return SamplingContext(denoiser, settings, "moss", "auto", torch.Generator().manual_seed(0), Reporter(), **more)


def small_denoiser(name, reference=False):
    if name != "starter":
        random_models.install_small(name)
    if reference:
        random_models.install_small_adapter(name)
    model = TextureOptions("any", name, reference="picture" * reference).candidates()[0]
    denoiser = load_denoiser(model, SURFACE.device, torch.float32)
    if reference:
        denoiser.adapter.set_image(Image.new("RGB", (8, 8), "red"), 1.0, SURFACE.device)
    return denoiser


@pytest.mark.parametrize(("name", "reference"), [("starter", False), ("sd15", True), ("sdxl", False), ("sdxl", True)])
@torch.inference_mode()
def test_a_step_that_reuses_its_own_features_is_the_whole_step(home, name, reference):
    denoiser = small_denoiser(name, reference)
    conditions, level = denoiser.conditions(VIEWS, ["moss", "rust", "moss"], "blur"), denoiser.noise_schedule(10)[5]
    latents = torch.randn(3, denoiser.channels, *[64 // denoiser.vae_scale_factor] * 2, device=SURFACE.device)
    whole = denoiser.predict(latents, level, conditions, 3, None, CacheMode.WRITE)[1]
    reused, moved = (
        denoiser.predict(x[1:], level, conditions[1:], 3, None, CacheMode.READ)[1] for x in (latents, -latents)
    )
    assert torch.allclose(reused, whole[1:], atol=1e-4)
    assert not torch.allclose(moved, whole[1:], atol=1e-2)


@pytest.mark.parametrize("method", METHODS)
@torch.inference_mode()
def test_fast_runs_the_deep_layers_for_a_third_as_many_pictures(home, method):
    denoiser, batches = small_denoiser("sd15"), []
    denoiser.unet.mid_block.register_forward_hook(lambda _, __, output: batches.append(len(output)))
    METHODS[method](context(denoiser, fast=True), VIEWS[:2])
    assert sum(batches) == 2 * 2 * 12 / 3


def test_a_model_of_few_steps_takes_no_shortcut():
    assert {context(None, 8, fast=True).step_settings(step, 0) for step in range(8)} == {(12.0, CacheMode.OFF)}


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
@torch.inference_mode()
def test_more_steps_add_no_wait_for_the_device(home, name):
    random_models.install_small(name)
    with simulated() as gpu:
        surface, waits = shapes.surface(shapes.cup()), []
        views = [View(surface, view.camera, 64) for view in VIEWS]
        denoiser = load_denoiser(catalogue.model(name), surface.device, torch.float32)  # with every layer offloaded
        for steps in (3, 3, 6):  # the first fills the views' caches
            METHODS["synced"](context(denoiser, steps), views)
            waits.append(gpu.waits.copy())
            gpu.waits.clear()
    assert waits[1].total() > 0
    assert waits[1] == waits[2]


def test_the_table_of_a_sync_gives_what_reprojecting_does():
    sampler = MultiViewSampler(context(Oracle(flat(0, 0, 0), stride=2)), VIEWS)
    projections = [
        *map(ProjectedView.of, VIEWS, sampler.noise + torch.arange(3.0, device=SURFACE.device).view(3, 1, 1, 1))
    ]
    expected = torch.stack(
        [reproject(projections, projection, sampler.context.settings.sync_power, nearest) for projection in projections]
    )
    assert torch.allclose(
        LatentSync(sampler)(torch.stack([projection.image for projection in projections])), expected, atol=1e-4
    )


def test_a_survey_serves_the_same_mesh_again_and_no_other(monkeypatch):
    monkeypatch.setattr(outside, "_CANDIDATES", 8)
    visibility_cache, views = {}, []
    plans = []
    for surface in (SURFACE, shapes.surface(shapes.cup()), shapes.surface(shapes.ball())):
        views.append(0)
        planner = outside.Planner(surface, 64, lambda: views.append(views.pop() + 1), visibility_cache=visibility_cache)
        plans.append((views[-1], [view.camera for view in planner.whole_views(7) + planner.close_ups()]))
    assert ([drawn for drawn, _ in plans], len(visibility_cache)) == ([8, 0, 8], 1)
    assert plans[0][1] == plans[1][1]
