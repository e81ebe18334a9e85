import bpy
import numpy as np
import pytest

import gesso
from benchmarks import assets
from benchmarks.baking import recovery
from benchmarks.coverage import coverage
from gesso.scene.geometry import evaluation
from gesso.scene.io import files
from tests.support import scenes

ON_THEIR_OWN_UVS = {"avocado", "barrel", "bob", "boombox", "flight_helmet", "spaceship", "spot", "water_bottle"}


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
    assert len(result.images) == (6 if name == "flight_helmet" else 1)


def test_the_knight_still_animates_and_exports_with_its_rig(monkeypatch, stand_in_python, tmp_path):
    def poses():
        for frame in (1, 12):
            bpy.context.scene.frame_set(frame)
            yield evaluation.read_evaluated(bpy.data.objects["Knight_ArmLeft"]).positions.mean(0)

    monkeypatch.setenv("GESSO_PYTHON", stand_in_python)
    objects = assets.load("knight")
    rig, actions = bpy.data.objects["Knight_ArmLeft"].parent, set(bpy.data.actions.keys())
    before, bones = list(poses()), rig.data.bones.keys()
    assert not np.allclose(*before, atol=1e-3)
    scenes.paint(objects)
    assert np.array_equal(list(poses()), before)

    files.write(tmp_path / "knight.glb")
    assert all(scenes.colour(obj) == scenes.near(scenes.RED) for obj in files.read(tmp_path / "knight.glb"))
    arm = bpy.data.objects["Knight_ArmLeft"]
    assert (set(arm.parent.data.bones.keys()), set(bpy.data.actions.keys())) == (set(bones), actions)
    assert not np.allclose(*poses(), atol=1e-3)
