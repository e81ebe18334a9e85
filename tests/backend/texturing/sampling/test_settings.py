"""What each view is asked for, and with how many steps."""

from dataclasses import replace

import pytest
import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.sampling.context import SamplingContext, direction_words
from gesso_backend.texturing.sampling.methods import METHODS
from tests.support import random_models, shapes
from tests.support.oracle import Oracle, flat
from tests.support.painting import paint, texels


class Listener(Oracle):
    def __init__(self):
        super().__init__(flat(1, 0, 0))
        self.negatives = {}

    def conditions(self, views, prompts, negative):
        self.negatives |= {prompt.split(", ")[1]: negative for prompt in prompts}
        return super().conditions(views, prompts, negative)


def negatives_by_direction(model, method, negative):
    surface, denoiser = shapes.surface(shapes.ball()), Listener()
    views = [View(surface, Camera(*angles, 2.2), 32) for angles in ((0, 0), (180, 0), (90, 0), (0, 90))]
    settings = replace(catalogue.model(model).settings, steps=2, negative_prompt=negative)
    METHODS[method](
        SamplingContext(denoiser, settings, "moss", "auto", torch.Generator().manual_seed(0), Reporter()), views
    )
    return denoiser.negatives


@pytest.mark.parametrize(
    ("azimuth", "word"),
    [(0, "front"), (30, "front"), (330, "front"), (31, "side"), (-45, "side"), (119, "side"), (240, "back")],
)
def test_a_view_is_called_the_front_within_30_degrees_and_the_back_beyond_120(azimuth, word):
    assert direction_words(Camera(azimuth, 20)) == f"{word} view"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["sd15", "sdxl"])
def test_side_and_back_views_are_steered_away_from_the_front(model, method):
    assert negatives_by_direction(model, method, "blurry") == {
        "front view": "blurry",
        "back view": "blurry, front view",
        "side view": "blurry, front view",
        "top view": "blurry",
    }


def test_the_starter_which_knows_no_fronts_keeps_its_empty_negative_prompt():
    assert set(negatives_by_direction("starter", "synced", "").values()) == {""}


def test_a_negative_prompt_may_need_one_more_window_in_the_back_view_alone(home, small_views):
    random_models.install_small("sd15")
    models = ModelCache()
    denoiser, negative = models.get(catalogue.model("sd15")), "red " * 74
    lengths = [len(denoiser.text.encode([text])[text].tokens) for text in (negative, f"{negative}, front view")]
    assert lengths == [77, 154]
    assert texels(paint(models, model="sd15", negative_prompt=negative, seed=1)).std() > 0


def test_the_best_view_leads_the_blend_and_sd15_is_guided_as_syncmvd_advises(home):
    image_models = catalogue.able_to(ModelTask.VIEW_DENOISER)
    assert {denoiser.settings.sync_power for denoiser in image_models.values()} == {24}
    assert image_models["sd15"].settings.guidance >= 12


@pytest.mark.parametrize(
    ("model", "asked", "taken"), [("sdxl", None, 6), ("starter", None, 5), ("sdxl-fast", None, 8), ("sdxl", 6, 6)]
)
def test_a_draft_takes_fewer_steps_unless_they_are_as_few_as_a_distilled_models(model, asked, taken):
    request = TextureRequest(shapes.ball(), TextureOptions("moss", steps=asked, takes=1))
    assert ResolvedOptions.of(request, catalogue.model(model)).settings.steps == taken
