"""What makes a job cheaper: fewer steps, packed views, the tiny VAE, and a loop that never waits for the device."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import Shot, View
from gesso_backend.texturing.blending import Blend, nearest
from gesso_backend.texturing.planning import outside
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import LatentSync
from tests.support import random_models, shapes
from tests.support.accelerator import simulated
from tests.support.oracle import Oracle, colour_of, flat, position_colours
from tests.support.painting import OracleCache, colours_on, painted, planned, request_for

SURFACE = shapes.surface(shapes.cup())
VIEWS = [View(SURFACE, Camera(azimuth, 20, 2.6), 64) for azimuth in (0, 50, 180)]


def context(denoiser, steps=12, **more):
    settings = replace(catalogue.model("sd15").settings, steps=steps)
    return SamplingContext(denoiser, settings, "moss", "auto", torch.Generator().manual_seed(0), Reporter(), **more)


@pytest.mark.parametrize(
    ("model", "steps", "taken", "guided", "order"),
    [("sdxl", None, 8, 6, 2), ("sdxl", 30, 16, 12, 2), ("mv-adapter", None, 20, 15, 2), ("sdxl", 8, 8, 8, 1)],
)
def test_fast_takes_fewer_steps_unless_the_model_may_be_distilled(model, steps, taken, guided, order):
    request = TextureRequest(shapes.ball(), TextureOptions("moss", steps=steps, quality="fast"))
    resolved = ResolvedOptions.of(request, catalogue.model(model))
    settings = resolved.multi_view or resolved.settings
    guidances = [*map(settings.guidance_at, range(settings.steps))]
    assert (guidances, settings.solver_order) == ([settings.guidance] * guided + [1] * (taken - guided), order)


@torch.inference_mode()
def test_packed_views_are_the_quarters_of_one_picture(home):
    random_models.install_small("sdxl")
    denoiser, inputs = load_denoiser(catalogue.model("sdxl"), SURFACE.device, torch.float32), []
    denoiser.unet.forward = lambda latents, *_, **__: inputs.append(latents) or SimpleNamespace(sample=2 * latents)
    views = [View(SURFACE, Camera(70 * turn, 20, 2.6), 32, shot=Shot.PACKED) for turn in range(5)]
    latents = torch.randn(5, 4, 4, 4, device=SURFACE.device)
    conditions = denoiser.conditions(views, ["moss"] * 5, "")
    assert torch.equal(denoiser.predict(latents, denoiser.noise_schedule(4)[0], conditions, 1)[1], 2 * latents)
    assert inputs[0].shape == (2, 4, 8, 8)
    assert torch.equal(inputs[0][0, :, 4:, :4], latents[2])


def test_packed_close_ups_cover_a_ball_with_the_oracles_colours(monkeypatch):
    monkeypatch.setattr(outside, "SMALLEST_PACKING", 256)
    request, models = request_for(shapes.ball(), views=2), OracleCache(lambda view, _: position_colours(view))
    further = [view for view, _ in planned(request)[1].further]
    assert {(view.shot, view.size) for view in further} == {(Shot.PACKED, 128)}
    points, colours = colours_on(request.mesh, painted(request, models))
    assert ((colours - colour_of(points.positions)).abs().amax(1) < 6 / 255).float().mean() > 0.97
    assert {prompt for view, prompt in models.oracle.seen if view.shot == Shot.PACKED} == {"any"}


@torch.inference_mode()
def test_colours_are_synced_through_the_tiny_vae_and_sdxl_runs_without_it(home):
    random_models.install_small("sdxl")

    def full_decodes():
        denoiser, calls = load_denoiser(catalogue.model("sdxl"), SURFACE.device, torch.float32), []
        denoiser.vae.decoder.register_forward_hook(lambda *_: calls.append(1))
        METHODS["synced"](replace(context(denoiser, 2), sync="colour"), VIEWS[:2])
        return len(calls), len(catalogue.model("sdxl").credits())

    assert full_decodes() == (2, 4)
    shutil.rmtree(catalogue.model("sdxl").parts["tiny_vae"].own_folder)
    assert catalogue.model("sdxl").installed
    assert full_decodes() == (6, 3)


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
@torch.inference_mode()
def test_more_steps_add_no_wait_for_the_device(home, name):
    random_models.install_small(name)
    with simulated() as gpu:
        surface, waits = shapes.surface(shapes.cup()), []
        views = [View(surface, view.camera, 64) for view in VIEWS]
        denoiser = load_denoiser(catalogue.model(name), surface.device, torch.float32)  # with every layer offloaded
        for steps in (10, 10, 20):  # the first fills the views' caches
            METHODS["synced"](context(denoiser, steps), views)
            waits.append(gpu.waits.copy())
            gpu.waits.clear()
    assert waits[1].total() > 0
    assert waits[1] == waits[2]


def test_the_table_of_a_sync_gives_what_reprojecting_does():
    sampler = MultiViewSampler(context(Oracle(flat(0, 0, 0), stride=2)), VIEWS)
    latents = sampler.noise + torch.arange(3.0, device=SURFACE.device).view(3, 1, 1, 1)
    expected = Blend(sampler.projected(latents), sampler.context.settings.sync_power, nearest).reproject(VIEWS, latents)
    assert torch.allclose(LatentSync(sampler)(latents), expected, atol=1e-4)


def test_a_survey_serves_the_same_mesh_again_and_no_other(monkeypatch):
    monkeypatch.setattr(outside, "_CANDIDATES", 8)
    visibility_cache, views = {}, []
    plans = []
    for surface in (SURFACE, shapes.surface(shapes.cup()), shapes.surface(shapes.ball())):
        views.append(0)
        planner = outside.Planner(surface, 64, lambda: views.append(views.pop() + 1), visibility_cache=visibility_cache)
        plans.append((views[-1], [view.camera for view in planner.whole_views(7) + planner.close_ups()]))
    assert ([drawn > 0 for drawn, _ in plans], len(visibility_cache)) == ([True, False, True], 1)
    assert plans[0][1] == plans[1][1]
