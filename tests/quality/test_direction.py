"""Prompts for parts, repainting and finishing, with the really trained starter."""

import numpy as np

import gesso
from benchmarks import assets
from gesso.scene.shading import materials
from tests.quality.cases import on, slow
from tests.support import scenes

QUICK = {"seed": 1, "size": 512, "views": 6, "refine": False}

on_barrels = on("keg.glb", *slow("barrel.glb"))


def shares(colours):
    """Of red and of blue."""
    red, green, blue = colours.T
    return ((red > green + 30) & (red > blue + 30)).mean(), ((blue > red + 30) & (blue > green + 20)).mean()


@on_barrels
def test_a_barrels_halves_each_follow_their_own_prompt(asset, starter):
    (obj,) = assets.load(asset.stem)
    obj.data.materials.append(materials.new_material("Right"))
    for face in obj.data.polygons:
        face.material_index = face.center.x > 0
    gesso.texture(obj, "red brick", prompts={"Right": "blue marble"}, **QUICK)
    points, colours = scenes.surface_colours(obj)
    reach = 0.3 * np.ptp(points[:, 0]) / 2
    (red, stray_blue), (stray_red, blue) = shares(colours[points[:, 0] < -reach]), shares(colours[points[:, 0] > reach])
    print(f"{red=:.0%} {blue=:.0%} {stray_red=:.1%} {stray_blue=:.1%}")
    assert (red > 0.7, blue > 0.9, stray_red < 0.01, stray_blue < 0.01) == (True,) * 4


@on_barrels
def test_a_draft_keeps_its_look_when_finished_and_a_repaint_turns_only_its_part_blue(asset, starter):
    (obj,) = assets.load(asset.stem)
    first, chosen = gesso.texture(obj, "red brick", takes=2, **QUICK).takes
    looks = []
    for take in (first, chosen):
        gesso.show_take(obj, take)
        looks.append(scenes.surface_colours(obj)[1].mean(1))
    gesso.finish(obj)
    points, before = scenes.surface_colours(obj)
    other, own = (np.corrcoef(look, before.mean(1))[0, 1] for look in looks)
    print(f"correlation with its draft {own:.2f}, with the other {other:.2f}")
    assert (own > 0.7, other < 0.4) == (True, True)

    scenes.select_faces(obj, lambda centre: centre.x > 0)
    gesso.texture(obj, "blue marble", faces="selected", **QUICK | {"views": None})
    after, reach = scenes.surface_colours(obj)[1], 0.4 * np.ptp(points[:, 0]) / 2
    print(f"blue {shares(after[points[:, 0] > reach])[1]:.0%}")
    assert shares(after[points[:, 0] > reach])[1] > 0.9
    assert np.array_equal(after[points[:, 0] < -reach], before[points[:, 0] < -reach])
