"""The samplers, on a denoiser that knows the answer."""

from dataclasses import replace

import pytest
import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import ProjectedView, box_blurred
from gesso_backend.texturing.planning.outside import Planner
from gesso_backend.texturing.sampling.context import Parts, SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS, synced
from gesso_backend.texturing.sampling.repainting import REFINEMENT, repaint
from gesso_backend.texturing.sampling.sampler import MultiViewSampler
from gesso_backend.texturing.sampling.sync import colour_changes, sync_steps
from tests.support import shapes
from tests.support.oracle import Forgetful, Oracle, colour_of, flat, position_colours

SURFACE = shapes.surface(shapes.join(shapes.cup(), shapes.moved(shapes.ball(0.5), 0.9, -0.4, 0)))
VIEWS = Planner(SURFACE, 256).whole_views(8)
POINTS = SURFACE.points(*SURFACE.sample_by_area(5000))


def context(denoiser, model="starter", sync="auto", seed=0, **settings):
    settings = replace(catalogue.able_to(ModelTask.VIEW_DENOISER)[model].settings, **settings)
    return SamplingContext(denoiser, settings, "moss", sync, torch.Generator().manual_seed(seed), Reporter())


def errors(projections):
    colours, quality = BlendedViews(SURFACE, projections).colours(POINTS)
    assert (quality > 0).float().mean() > 0.8
    return (to_srgb(colours) - colour_of(POINTS.positions))[quality > 0].abs().amax(1)


def disagreement(projections):
    colours = torch.full((len(projections), len(POINTS), 3), torch.nan, device=SURFACE.device)
    for row, projection in zip(colours, projections, strict=True):
        visibility = projection.view.project_visible(POINTS)
        row[visibility.index] = visibility.bilinear(to_srgb(projection.image))
    return float((colours - colours.nanmean(0)).abs().nanmean())


@pytest.mark.parametrize("model", catalogue.able_to(ModelTask.VIEW_DENOISER))
@pytest.mark.parametrize("method", METHODS)
def test_an_oracle_recovers_its_target(method, model):
    oracle = Oracle(position_colours, from_zero_signal=model == "starter")
    assert errors(METHODS[method](context(oracle, model, steps=6), VIEWS)).quantile(0.99) < 3 / 255


@pytest.mark.parametrize(
    ("method", "sync"), [("synced", "auto"), ("synced", "latent"), ("synced", "colour"), ("interlaced", "auto")]
)
def test_sync_removes_each_views_tint_and_keeps_the_picture(method, sync):
    def tinted(view):
        return position_colours(view) + 0.04 * (-1) ** VIEWS.index(view)

    alone = synced(context(Forgetful(tinted), sync="off", steps=6), VIEWS)
    together = METHODS[method](context(Forgetful(tinted), sync=sync, steps=6), VIEWS)
    assert disagreement(together) < 0.3 * disagreement(alone)
    assert errors(together).quantile(0.99) < 0.04 + 3 / 255


def test_colour_sync_cancels_the_drift_of_the_vae():
    oracle = Oracle(flat(0.3, 0.6, 0.4), drift=0.2)
    clean = torch.stack(oracle.conditions(VIEWS, [], ""))
    assert colour_changes(MultiViewSampler(context(oracle), VIEWS), clean).abs().max() < 1e-4


def test_each_model_syncs_where_the_manifest_says():
    assert sync_steps(context(None, "sd15")) == (range(16), set())
    assert sync_steps(context(None, "sdxl")) == (range(7), {7, 8, 10})
    assert sync_steps(context(None, "sdxl", sync="off")) == (range(0), set())


@pytest.mark.parametrize("method", METHODS)
def test_one_step_of_one_view_works(method):
    (projection,) = METHODS[method](context(Oracle(flat(1, 0, 0), spread=0), steps=1), VIEWS[:1])
    assert projection.image[:, VIEWS[0].mask].mean(1).tolist() == pytest.approx([1, 0, 0], abs=1e-4)


def test_batchs_change_nothing_and_attention_is_shared_early():
    whole, chunked = Oracle(position_colours, chunk=8), Oracle(position_colours, chunk=3)
    for a, b in zip(synced(context(whole, steps=4), VIEWS), synced(context(chunked, steps=4), VIEWS), strict=True):
        assert torch.allclose(a.image, b.image, atol=1e-6)
    assert chunked.calls == [(size, step < 2) for step in range(4) for size in (3, 3, 2)]
    assert whole.prompts[:2] == ["moss, front view", "moss, back view"]


def test_shared_noise_is_white_in_each_view_and_common_between_them():
    surface = shapes.surface(shapes.ball())
    views = [View(surface, Camera(azimuth, 0, 2.2), 256) for azimuth in (0, 30, 80)]
    noise = MultiViewSampler(context(Oracle(flat(0, 0, 0), stride=2)), views).noise
    masks = [view.points(2)[0] for view in views]
    for own, mask in zip(noise, masks, strict=True):
        assert own[:, mask].var().item() == pytest.approx(1, abs=0.03)
        assert len(own[:, mask].unique(dim=1).T) == mask.sum()
        for axis in (1, 2):
            assert (own * own.roll(1, axis))[:, mask].mean().abs() < 0.03

    visibility = views[0].project_visible(views[1].points(2)[1])
    there, here = sample_image(noise[0], visibility.grid, "nearest"), noise[1][:, masks[1]].T[visibility.index]
    assert (there * here).mean() > 0.15


def test_refinement_repaints_only_what_was_badly_seen():
    surface = shapes.surface(shapes.ball())
    front, side = (View(surface, Camera(azimuth, 0, 2.2), 128) for azimuth in (0, 60))
    blended = BlendedViews(surface, [ProjectedView.of(front, to_linear(flat(1, 0, 0)(front)))])
    repaint(context(Oracle(flat(0, 0, 1), spread=0)), blended, [side], REFINEMENT)

    points = surface.points(*surface.sample_by_area(3000))
    colours, (x, y, _) = blended.colours(points)[0], points.normals.T
    assert (colours[y < -0.7, 0] > 0.99).all()
    assert (colours[(x > 0.8) & (y > -0.3), 2] > 0.99).all()


def test_the_background_is_held_grey_for_models_that_would_paint_scenery():
    def corners(model):
        (projection,) = synced(context(Forgetful(lambda view: flat(0, 0, 0)(view) + 0.9), model, steps=5), VIEWS[:1])
        return to_srgb(projection.image)[:, 0, 0].tolist()

    assert corners("sd15") == pytest.approx([0.5] * 3, abs=1e-3)
    assert corners("starter") == pytest.approx([0.9] * 3, abs=1e-3)


def test_colours_that_ran_over_the_border_between_two_prompts_are_taken_back():
    surface = shapes.surface(shapes.ball())
    view, parts = View(surface, Camera(0, 0, 2.2), 128), Parts(["red", "blue"], (surface.planes[:, 0] > 0).long())
    sharp = parts.of_triangles[view.raster.triangles].float()[None]
    mixed = box_blurred(sharp * view.mask, 3) / box_blurred(view.mask[None].float(), 3).clamp_min(1e-6)
    before, after = ((each - sharp)[:, view.mask].abs().max() for each in (mixed, parts.unmixed(view, mixed, 4)))
    assert before > 0.4 > 2 * after
