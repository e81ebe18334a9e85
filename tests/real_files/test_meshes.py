import pytest

import gesso
from benchmarks import assets
from benchmarks.baking import recovery
from benchmarks.coverage import coverage
from tests.support import scenes

ON_THEIR_OWN_UVS = {"avocado", "barrel", "bob", "boombox", "spot", "water_bottle"}


@pytest.mark.parametrize(
    ("name", "decibels"), [("spot", 40), ("avocado", 40), ("barrel", 40), ("boombox", 32), ("water_bottle", 32)]
)
def test_the_bake_recovers_an_assets_own_texture(name, decibels):
    assert recovery(name) >= decibels


@pytest.mark.parametrize("name", assets.NAMES)
def test_views_reach_95_percent_of_what_can_be_seen(name):
    assert coverage(assets.surface_of(assets.load(name)))[0] >= 0.95


@pytest.mark.parametrize("name", assets.NAMES)
def test_every_texel_is_painted_and_nothing_else_changes(monkeypatch, stand_in_python, name):
    monkeypatch.setenv("GESSO_PYTHON", stand_in_python)
    objects = assets.load(name)
    before = [scenes.artists_data(obj) for obj in objects]
    result = gesso.texture(objects, "red", size=512)
    for obj, data in zip(objects, before, strict=True):
        assert data.items() <= scenes.artists_data(obj).items()
        assert abs(scenes.surface_colours(obj)[1] - scenes.RED).max() <= 8
    assert all(scenes.pixels(image)[..., 0].min() > 190 for image in result.images)
    assert any("a map of its own" in note for note in result.notes) == (name not in ON_THEIR_OWN_UVS)
