"""Close views, for detail and for seamless ends."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.job_notes import on_detail
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.rendering.view import Shot, View
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_models, rooms, shapes
from tests.support.painting import OracleCache, join_ratio, painted, planned, psnr, request_for, texels


def fine_pattern(positions):
    """Too fine for a view of the whole."""
    return (0.5 + 0.3 * (positions[:, :1] * 250).sin() * (positions[:, 1:2] * 230).cos()).expand(-1, 3)


def as_fine_as_it_can(view, _):
    positions = view.points()[1].positions
    return view.image(fine_pattern(positions) if view.camera.width < 1 else torch.full_like(positions, 0.5), 0.5)


def close_views(mesh, **options):
    return [len(each.cameras) for each in planned(request_for(mesh, **options))[1].close_passes]


def test_a_pattern_as_fine_as_the_texels_comes_back():
    request = request_for(rooms.floor(), size=1024, detail=1, views=5)
    result = painted(request, models := OracleCache(as_fine_as_it_can))
    line = (torch.arange(1024) + 0.5) / 512 - 1
    expected = fine_pattern(torch.cartesian_prod(line, line).flip(1)).view(1024, 1024, 3).numpy()
    assert psnr(texels(result)[::-1][4:-4, 4:-4] / 255, expected[4:-4, 4:-4]) > 35
    view, prompt = models.oracle.seen[-1]
    assert (view.shot, prompt, view.camera.width) == (Shot.CLOSE, "any, close-up", pytest.approx(0.5))


def test_the_default_goes_only_as_far_as_it_was_asked_to():
    assert close_views(shapes.ball(), size=2048) == []
    assert sum(close_views(rooms.floor(), size=2048)) <= 12
    assert close_views(rooms.floor(), size=2048, density=256) == [16, 100]
    assert close_views(rooms.floor(), size=2048, density=256, detail=0) == []
    assert 60 < sum(close_views(rooms.floor(), size=8192)) <= 160


def test_a_default_that_stops_short_says_where():
    request = request_for(rooms.floor(), size=4096)
    subject, plan = planned(request)
    (note,) = on_detail(plan, ResolvedOptions.of(request, request.options.candidates()[0]), subject)
    assert note.startswith("The close views stopped at a detail of 0.5.")


def test_close_views_reach_all_of_a_curved_surface_and_of_a_room():
    for mesh, size in ((shapes.ball(), 1024), (rooms.room()[0], 4096)):
        subject, plan = planned(request_for(mesh, size=size, detail=0.6))
        points, seen = subject.surface.sample_points(5000), set()
        for camera in plan.close_passes[-1].cameras:
            visibility = View(subject.surface, camera, 128).project_visible(points)
            seen |= set(visibility.index[visibility.facing > 0.5].tolist())
        assert len(seen) > 0.97 * len(points)


def test_an_absurd_number_of_views_is_refused_with_a_detail_that_is_not():
    with pytest.raises(GessoError, match=r"would take over 1,\d+ close views.*Lower Detail to 0\.33"):
        close_views(rooms.floor(), size=8192, detail=1)
    assert 100 < sum(close_views(rooms.floor(), size=8192, detail=0.33)) < 600


def blotches(view, _):
    """Other ones in every view."""
    noise = torch.rand(1, 3, 24, 24, generator=torch.Generator().manual_seed(hash(view.camera.centre) % 2**31))
    picture = torch.nn.functional.interpolate(noise, view.size + 7, mode="bicubic")[0, :, 7:, 7:]
    return picture.clamp(0, 1).to(view.mask.device)


@pytest.mark.parametrize(("axes", "detail"), [("x", 0), ("xz", 0), ("xz", 1)])
def test_opposite_ends_match(axes, detail):
    request = request_for(shapes.wall(), size=400, seamless=axes, detail=detail, views=1)
    texture = texels(painted(request, OracleCache(blotches)))
    assert join_ratio(texture) < 1.3
    assert (join_ratio(texture.swapaxes(0, 1)) < 1.3) == ("z" in axes)


@pytest.mark.usefixtures("home", "small_views")
@pytest.mark.parametrize("model", ["sd15", "sdxl"])
def test_opposite_ends_match_with_the_large_families(model):
    random_models.install_small(model)
    request = request_for(shapes.wall(), size=64, model=model, seamless="x", views=1, steps=4)
    ratio = join_ratio(texels(painted(request, ModelCache())))
    print(f"{ratio:.2f}")
    assert ratio < 1.3


def test_pbr_maps_have_the_detail_and_match_at_the_ends(monkeypatch):
    class Estimator:
        def estimate(self, image, _):
            return torch.cat([image / 2, image[:1], image[2:]])

    models = OracleCache(blotches)
    monkeypatch.setattr(models, "get", lambda model, _: models.oracle if model.settings else Estimator())
    monkeypatch.setattr(Model, "paths", lambda _: {})
    request = request_for(shapes.wall(), size=400, seamless="x", detail=1, views=1)
    plain, unlit = (
        painted(replace(request, options=replace(request.options, pbr=pbr)), models) for pbr in (False, True)
    )
    roughness = np.array(Image.open(io.BytesIO(unlit.tiles[0]["roughness"])))
    assert np.corrcoef(roughness.ravel(), texels(plain)[..., 0].ravel())[0, 1] > 0.98
    assert max(join_ratio(roughness), join_ratio(texels(unlit))) < 1.3


def test_every_side_of_a_thick_wall_matches():
    faces = [*rooms.sides(0, 0, 2, 0.3, 2), rooms.quad((-1, -0.15, 2), (2, 0, 0), (0, 0.3, 0))]
    mesh = shapes.join(*faces, own_textures=True)
    result = painted(request_for(mesh, size=200, seamless="x", views=6, detail=0), OracleCache(blotches))
    for tile in (0, 2, 4):
        assert join_ratio(texels(replace(result, tiles=result.tiles[tile:]))) < 1.3


def test_an_axis_along_which_nothing_runs_is_refused():
    with pytest.raises(GessoError, match="no faces that run along Y"):
        close_views(shapes.wall(), seamless="y")
