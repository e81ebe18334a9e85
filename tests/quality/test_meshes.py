import bpy
import numpy as np

import gesso
from benchmarks import assets
from benchmarks.baking import psnr, recovery, round_trip
from benchmarks.coverage import coverage
from gesso.scene.geometry import evaluation
from tests.quality.cases import on, slow
from tests.support import files, made_assets, scenes

ON_THEIR_OWN_UVS = {"avocado", "barrel", "bob", "boombox", "flight_helmet", "spaceship", "spot", "water_bottle"}
ON_THEIR_OWN_UVS |= {"calf", "glider", "keg", "lamp", "radio"}
TEXTURES = {"flight_helmet": 6, "lamp": 4}


def on_every_mesh(*first, costly=()):
    """Of the made ones, all but the `first` are slow. Of other people's, the `costly` are."""
    made = [name for name in made_assets.MESHES if name not in first]
    real = [f"{name}.glb" for name in assets.NAMES if name not in costly]
    return on(*first, *real, *slow(*made, *(f"{name}.glb" for name in costly)))


def recovery_at_its_own_size(name):
    """As in the benchmark, the views have as many pixels as the texture."""
    (obj,) = assets.load(name)
    surface = assets.surface_of([obj])
    texture = assets.base_colour(obj.active_material).to(surface.device)
    baked, seen = round_trip(surface, texture, texture.shape[-1])
    return psnr(baked[:, seen], texture[:, seen])


@on(
    *[("calf.glb", 40), ("radio.glb", 32), *slow(("keg.glb", 40))],
    *slow(("spot.glb", 40), ("avocado.glb", 40), ("barrel.glb", 40), ("boombox.glb", 32), ("water_bottle.glb", 32)),
    also=["decibels"],
)
def test_the_bake_recovers_an_assets_own_texture(asset, decibels, is_made, starter):
    recovered = (recovery_at_its_own_size if is_made else recovery)(asset.stem)
    print(f"{recovered:.1f} dB")
    assert recovered >= decibels


@on_every_mesh("lamp.glb", costly=["flight_helmet", "knight", "skull"])
def test_views_reach_95_percent_of_what_can_be_seen(asset):
    share, views = coverage(assets.surface_of(assets.load(asset.stem)))
    print(f"{share:.1%} in {views} views")
    assert share >= 0.95


@on_every_mesh("puppet.glb")
def test_every_texel_is_painted_and_nothing_else_changes(asset, is_made, stand_in):
    objects = assets.load(name := asset.stem)
    before = [scenes.artists_data(obj) for obj in objects]
    result = gesso.texture(objects, "red", size=256 if is_made else 512)
    for obj, data in zip(objects, before, strict=True):
        assert data.items() <= scenes.artists_data(obj).items()
        assert abs(scenes.surface_colours(obj)[1] - scenes.RED).max() <= 8
    assert all(scenes.pixels(image)[..., 0].min() > 190 for image in result.images)
    assert any("a map of its own" in note for note in result.notes) == (name not in ON_THEIR_OWN_UVS)
    assert len(result.images) == TEXTURES.get(name, 1)


@on(("puppet.glb", "Puppet_ArmLeft"), *slow(("knight.glb", "Knight_ArmLeft")), also=["limb"])
def test_a_character_still_animates_and_exports_with_its_rig(asset, limb, stand_in, tmp_path):
    def poses():
        for frame in (1, 12):
            bpy.context.scene.frame_set(frame)
            yield evaluation.read_evaluated(bpy.data.objects[limb]).positions.mean(0)

    objects = assets.load(asset.stem)
    rig, actions = bpy.data.objects[limb].parent, set(bpy.data.actions.keys())
    before, bones = list(poses()), rig.data.bones.keys()
    assert not np.allclose(*before, atol=1e-3)
    scenes.paint(objects)
    assert np.array_equal(list(poses()), before)

    files.write(tmp_path / asset.name)
    assert all(scenes.colour(obj) == scenes.near(scenes.RED) for obj in files.read(tmp_path / asset.name))
    arm = bpy.data.objects[limb]
    assert (set(arm.parent.data.bones.keys()), set(bpy.data.actions.keys())) == (set(bones), actions)
    assert not np.allclose(*poses(), atol=1e-3)
