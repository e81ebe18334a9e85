"""What makes a step cheaper: reused features, and a loop that never waits for the device."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.models.protocols import Effort
from gesso_backend.models.stable_diffusion.loading import load_painter
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.texturing import view_planning
from gesso_backend.texturing.blending import Layer, nearest, reproject
from gesso_backend.texturing.sampling.context import Brief
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.sampler import Easel
from gesso_backend.texturing.sampling.sync import LatentSync
from tests.support import random_models, shapes
from tests.support.accelerator import simulated
from tests.support.oracle import Oracle, flat

SURFACE = shapes.surface(shapes.cup())
VIEWS = [View(SURFACE, Camera(azimuth, 20, 2.6), 64) for azimuth in (0, 50, 180)]


def brief(painter, steps=12, **more):
    settings = replace(catalogue.model("sd15").settings, steps=steps)
    return Brief(painter, settings, "moss", "auto", torch.Generator().manual_seed(0), Reporter(), **more)


def small_painter(name, reference=False):
    if name != "starter":
        random_models.install_small(name)
    if reference:
        random_models.install_small_adapter(name)
    model = catalogue.candidates(TextureOptions("any", name, reference="picture" * reference))[0]
    painter = load_painter(model, SURFACE.device, torch.float32)
    if reference:
        painter.adapter.follow(Image.new("RGB", (8, 8), "red"), 1.0, SURFACE.device)
    return painter


@pytest.mark.parametrize(("name", "reference"), [("starter", False), ("sd15", True), ("sdxl", False), ("sdxl", True)])
@torch.inference_mode()
def test_a_step_that_reuses_its_own_features_is_the_whole_step(home, name, reference):
    painter = small_painter(name, reference)
    conditions, level = painter.conditions(VIEWS, ["moss", "rust", "moss"], "blur"), painter.levels(10)[5]
    latents = torch.randn(3, painter.channels, *[64 // painter.stride] * 2, device=SURFACE.device)
    whole = painter.predict(latents, level, conditions, 3, None, Effort.KEEP)[1]
    reused, moved = (
        painter.predict(x[1:], level, conditions[1:], 3, None, Effort.REUSE)[1] for x in (latents, -latents)
    )
    assert torch.allclose(reused, whole[1:], atol=1e-4)
    assert not torch.allclose(moved, whole[1:], atol=1e-2)


@pytest.mark.parametrize("method", METHODS)
@torch.inference_mode()
def test_fast_runs_the_deep_layers_for_a_third_as_many_pictures(home, method):
    painter, batches = small_painter("sd15"), []
    painter.unet.mid_block.register_forward_hook(lambda _, __, output: batches.append(len(output)))
    METHODS[method](brief(painter, fast=True), VIEWS[:2])
    assert sum(batches) == 2 * 2 * 12 / 3


def test_a_model_of_few_steps_takes_no_shortcut():
    assert {brief(None, 8, fast=True).economy(step, 0) for step in range(8)} == {(12.0, Effort.WHOLE)}


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
@torch.inference_mode()
def test_more_steps_add_no_wait_for_the_device(home, name):
    random_models.install_small(name)
    with simulated() as gpu:
        surface, waits = shapes.surface(shapes.cup()), []
        views = [View(surface, view.camera, 64) for view in VIEWS]
        painter = load_painter(catalogue.model(name), surface.device, torch.float32)  # with every layer offloaded
        for steps in (3, 3, 6):  # the first fills the views' caches
            METHODS["synced"](brief(painter, steps), views)
            waits.append(gpu.waits.copy())
            gpu.waits.clear()
    assert waits[1].total() > 0
    assert waits[1] == waits[2]


def test_the_table_of_a_sync_gives_what_reprojecting_does():
    easel = Easel(brief(Oracle(flat(0, 0, 0), stride=2)), VIEWS)
    layers = [*map(Layer.of, VIEWS, easel.noise + torch.arange(3.0, device=SURFACE.device).view(3, 1, 1, 1))]
    expected = torch.stack([reproject(layers, layer, easel.brief.settings.sync_power, nearest) for layer in layers])
    assert torch.allclose(LatentSync(easel)(torch.stack([layer.image for layer in layers])), expected, atol=1e-4)


def test_a_survey_serves_the_same_mesh_again_and_no_other(monkeypatch):
    monkeypatch.setattr(view_planning, "_CANDIDATES", 8)
    surveys, views = {}, []
    plans = []
    for surface in (SURFACE, shapes.surface(shapes.cup()), shapes.surface(shapes.ball())):
        views.append(0)
        planner = view_planning.Planner(surface, 64, lambda: views.append(views.pop() + 1), surveys=surveys)
        plans.append((views[-1], [view.camera for view in planner.whole_views(7) + planner.close_ups()]))
    assert ([drawn for drawn, _ in plans], len(surveys)) == ([8, 0, 8], 1)
    assert plans[0][1] == plans[1][1]
