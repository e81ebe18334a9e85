"""Generating and converting splats, on the stand-in shape generator and image model."""

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso import ui
from gesso.cli import main
from gesso.jobs import scheduler
from gesso.scene.splats import data, objects
from gesso_backend.core.splats import files, harmonics
from gesso_backend.features.splats.spec import SplatOptions
from tests.support import files as scene_files
from tests.support import scenes
from tests.support.scenes import BLUE, RED, assert_game_ready, state
from tests.support.splats import ball_of_splats

pytestmark = pytest.mark.usefixtures("encoders")


def in_world(obj):
    """Means, and colours in bytes."""
    splats = objects.gathered(objects.among(obj), np.eye(4))
    return splats.means, 255 * harmonics.base_colours(splats.sh_coeffs[:, 0])


def assert_red_over_blue(points, colours, height, margin):
    assert np.median(colours[points[:, 2] > height + margin], axis=0) == pytest.approx(RED, abs=8)
    assert np.median(colours[points[:, 2] < height - margin], axis=0) == pytest.approx(BLUE, abs=8)


def test_meshes_become_splats_where_they_stand_with_their_colours_and_cut_outs(tmp_path):
    texels = np.full((32, 32, 4), 255, np.uint8)
    texels[:16, :, :3], texels[16:, :, :3], texels[:, :16, 3] = RED, BLUE, 0
    Image.fromarray(texels).save(tmp_path / "card.png")
    material = scenes.textured("Card", bpy.data.images.load(str(tmp_path / "card.png")))
    texture = scenes.shader(material).inputs["Base Color"].links[0].from_node
    material.node_tree.links.new(texture.outputs["Alpha"], scenes.shader(material).inputs["Alpha"])
    card = scenes.add("plane", "Card", material, location=(1000, 0, 5), rotation=(np.pi / 2, 0, 0))
    bpy.ops.ed.undo_push()
    before = state()
    result = gesso.splats(source=card, count=600, iterations=10)
    points, colours = in_world(result.objects[0])
    assert (result.objects[0].name, len(points)) == ("Card_splats", pytest.approx(590, abs=10))
    assert np.allclose([points.min(0), points.max(0)], [(1000, 0, 4), (1001, 0, 6)], atol=0.1)
    assert_red_over_blue(points, colours, 5, 0.2)
    assert state()["data"]["Card"] == before["data"]["Card"]
    bpy.ops.ed.undo()
    assert state() == before


def test_splats_become_a_closed_textured_mesh_where_they_stand(tmp_path):
    files.write(ball_of_splats(1000), tmp_path / "ball.ply")
    (ball,) = gesso.import_splats(tmp_path / "ball.ply", up="Z").objects
    ball.location, ball.scale = (7, 0, 3), (2, 2, 2)
    (obj,) = gesso.mesh(source=ball, triangles=800, size=128).objects
    assert_game_ready(obj, 800)
    points, colours = scenes.surface_colours(obj)
    assert np.linalg.norm(points - (7, 0, 3), axis=1) == pytest.approx(2, rel=0.05)
    assert_red_over_blue(points, colours, 3, 0.6)


def test_a_model_without_splats_generates_paints_and_fits():
    bpy.context.scene.cursor.location = 1, 2, 3
    result = gesso.splats("red ripples", count=500, iterations=0, height=2, seed=0, light=0)
    points, colours = in_world(result.objects[0])
    assert np.allclose([points.min(0), points.max(0)], [(0, 1, 3), (2, 3, 5)], atol=0.1)
    assert np.allclose(colours, RED, atol=3)
    assert (list(bpy.data.objects), list(bpy.data.images)) == (result.objects, [])
    assert (result.recipe["kind"], result.recipe["options"]["model"]) == ("splats", "starter-sculptor")


def test_a_models_own_splats_are_takes_within_the_budget(tmp_path):
    result = gesso.splats("splatted cup", takes=2, seed=0, count=1000)
    (obj,) = result.objects
    assert (data.count(obj), np.ptp(in_world(obj)[0][:, 2])) == (1000, pytest.approx(1, abs=0.02))
    gesso.show_take(obj, result.takes[1])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    (obj,) = bpy.data.objects
    assert np.ptp(in_world(obj)[0][:, 2]) == pytest.approx(0.5, abs=0.02)
    gesso.save_recipe(gesso.takes(obj)[1], tmp_path / "recipe.json")
    assert np.array_equal(in_world(gesso.splats(recipe=tmp_path / "recipe.json").objects[0])[0], in_world(obj)[0])


@pytest.mark.slow
def test_a_style_repaints_what_the_model_coloured_and_the_splats_are_fitted_to_that():
    """The stand-in paints the prompt's first word, and its own splats are red and blue."""
    result = gesso.splats("splatted cup", style="toon", count=300, iterations=0, light=0, seed=0)
    assert np.median(in_world(result.objects[0])[1], axis=0) == pytest.approx((26, 204, 26), abs=8)
    assert result.recipe["options"]["style"] == "toon"


def test_the_commands_write_a_mesh_with_its_splats_colours_and_fit_a_file(tmp_path):
    mesh, both, fitted = (str(tmp_path / name) for name in ("a.glb", "a.ply", "b.splat"))
    words = ["-p", "splatted ripples", "--triangles=500", "--size=128", "--seed=0"]
    assert main(["mesh", *words, "-o", mesh, "--splats", both]) == 0
    assert main(["splats", "--from", mesh, "--count=400", "--iterations=0", "-o", fitted]) == 0
    (obj,) = scene_files.read(tmp_path / "a.glb")
    assert_red_over_blue(*scenes.surface_colours(obj), 0.5, 0.15)
    for file in (both, fitted):
        assert_red_over_blue(*in_world(gesso.import_splats(file).objects[0]), 0.5, 0.15)


def test_the_panel_generates_converts_and_refills():
    ui.register()
    try:
        inputs, settings = bpy.context.scene.gesso_mesh, bpy.context.scene.gesso_splats
        assert not bpy.ops.gesso.generate_splats.poll()
        inputs.prompt = "splatted cup"
        assert SplatOptions(**settings.keywords()) == SplatOptions("splatted cup")
        bpy.ops.gesso.generate_splats()
        result = scheduler.jobs[-1].result()
        inputs.prompt, settings.iterations = "", 3
        bpy.ops.gesso.reuse(key=result.takes[0].key, owner=result.objects[0].name)
        assert SplatOptions(**settings.keywords()) == SplatOptions(**result.recipe["options"])

        scenes.add()
        settings.use_count, settings.count, settings.iterations = True, 200, 0
        assert not bpy.ops.gesso.to_mesh.poll()
        bpy.ops.gesso.to_splats()
        result = scheduler.jobs[-1].result()
        assert data.count(result.objects[0]) == 200
        bpy.ops.gesso.reuse(key=result.takes[0].key, owner=result.objects[0].name)
    finally:
        ui.unregister()
