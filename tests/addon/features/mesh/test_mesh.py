"""Mesh jobs on a stand-in shape generator, whose shapes are known."""

import json
import shutil

import bpy
import numpy as np
import pytest
import torch
from mathutils import Euler
from PIL import Image
from scipy.spatial import ConvexHull, KDTree

import gesso
from gesso import GessoError, ui
from gesso.cli import main
from gesso.jobs import scheduler
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.shading import materials
from gesso_backend.core.registry import catalogue
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.geometry.connectivity import components
from tests.support import files, generated_shapes, scenes
from tests.support.generated_shapes import is_closed, two_tone_disc, volume
from tests.support.scenes import BLUE, RED, assert_game_ready, near, state
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("encoders")


def generate(prompt="coloured sphere", **options):
    return gesso.mesh(prompt, **{"triangles": 1000, "size": 128, "seed": 0} | options)


def test_a_double_shelled_sphere_with_floaters_becomes_one_closed_shell():
    bystander = scenes.add()
    bpy.context.scene.cursor.location = 1, 2, 3
    bpy.ops.ed.undo_push()
    before = state()
    (obj,) = generate(triangles=2000, height=0.8).objects
    surface = assert_game_ready(obj, 2000)
    assert len(surface.vertices) > 1900
    assert components(surface.vertices, "cpu").max() == 0
    assert tuple(obj.dimensions) == pytest.approx((0.8, 0.8, 0.8), abs=0.005)
    assert (obj.dimensions.z, tuple(obj.location)) == (pytest.approx(0.8, abs=1e-5), (1, 2, 3))
    assert volume(surface.positions, surface.vertices) == pytest.approx(np.pi * 0.8**3 / 6, rel=0.03)
    assert bpy.context.selected_objects == [bystander]
    bpy.ops.ed.undo()
    assert state() == before


def test_a_cup_keeps_its_inside_and_the_image_model_colours_it():
    result = generate("red cup", height=2)
    surface = assert_game_ready(obj := result.objects[0], 1000)
    assert volume(surface.positions, surface.vertices) == pytest.approx(np.pi * (0.25 * 2 - 0.16 * 1.9), rel=0.1)
    assert (obj.name, scenes.colour(obj)) == ("red_cup", near(RED))
    assert result.recipe["options"]["painter"] == "starter"
    assert {"gesso/sculptor", "gesso/painter"} < {model["repository"] for model in result.recipe["models"]}


def test_colours_and_fine_relief_are_baked_as_blender_reads_them():
    (obj,) = generate("coloured ripples", triangles=300, size=512).objects
    points, colours = scenes.surface_colours(obj)
    assert np.abs(colours / 255 - np.add(points, (0.5, 0.5, 0))).mean() < 0.02

    # Cycles says which way the normal map makes the surface face, and where each texel lies.
    material, scene = obj.data.materials[0], bpy.context.scene
    target = material.node_tree.nodes.active = material.node_tree.nodes.new("ShaderNodeTexImage")
    target.select = True
    target.image = bpy.data.images.new("Bake", 128, 128, alpha=True, float_buffer=True, is_data=True)
    scene.render.engine, scene.cycles.samples = "CYCLES", 1

    def baked(kind):
        with bpy.context.temp_override(active_object=obj, selected_objects=[obj]):
            bpy.ops.object.bake(type=kind, normal_space="OBJECT", margin=0, use_clear=True)
        return np.array(target.image.pixels).reshape(-1, 4)[:, :3]

    places, mapped = baked("POSITION"), 2 * baked("NORMAL") - 1
    material.node_tree.links.remove(scenes.shader(material).inputs["Normal"].links[0])
    bare, truth = (
        2 * baked("NORMAL") - 1,
        generated_shapes.rippled_ball().centred().scale_translate(0.5, torch.tensor([0, 0, 0.5])),
    )
    wanted = truth.normals().numpy()[KDTree(truth.positions).query(places)[1]]
    cosines = ((each * wanted).sum(1)[places.any(1)] for each in (mapped, bare))
    with_map, without = (np.degrees(np.arccos(np.median(each))) for each in cosines)
    print(f"{with_map:.1f} degrees off with the normal map, {without:.1f} without")
    assert with_map < 5 < 12 < without


def test_quads_lods_and_a_collider_and_retexturing_keeps_them_in_step():
    obj, first, second, collider = generate("coloured ripples", quads=True, lods=2, collider=True).objects
    assert {each.name for each in obj.children} == {f"UCX_{obj.name}_00", f"{obj.name}_LOD1", f"{obj.name}_LOD2"}
    surface = assert_game_ready(obj, 1000)
    assert {len(face.vertices) for face in obj.data.polygons} == {4}
    for lod, budget in ((first, 500), (second, 250)):
        reduced = evaluation.read_base(lod)
        assert (is_closed(reduced.vertices), 0.7 * budget < len(reduced.vertices) <= budget) == (True, True)
        points, colours = scenes.surface_colours(lod)
        assert np.abs(colours / 255 - np.add(points, (0.5, 0.5, 0))).mean() < 0.03
    hull = evaluation.read_base(collider)
    assert (is_closed(hull.vertices), len(hull.positions) <= 64, collider.hide_render) == (True,) * 3
    assert volume(hull.positions, hull.vertices) == pytest.approx(ConvexHull(hull.positions).volume)
    assert volume(hull.positions, hull.vertices) > 0.88 * ConvexHull(surface.positions).volume

    normal = materials.images_in(obj.data.materials[0])[-1]
    scenes.paint(obj, "blue")
    assert [scenes.colour(each) for each in (obj, first, second)] == [near(BLUE)] * 3
    assert (normal in materials.images_in(obj.data.materials[0]), len(obj.data.uv_layers)) == (True, 1)


def test_a_blockout_gives_the_size_the_place_and_the_turn():
    block = scenes.add(location=(5, 0, 2), rotation=(0, 0, 0.5), scale=(2, 1, 0.5))
    before = scenes.artists_data(block)
    (obj,) = generate(like=block).objects
    assert_game_ready(obj, 1000)
    assert [*obj.dimensions, *obj.location] == pytest.approx([4, 2, 1, 5, 0, 1.5], abs=1e-4)
    assert tuple(obj.rotation_euler) == pytest.approx(tuple(Euler((0, 0, 0.5))))
    assert scenes.artists_data(block) == before


@pytest.mark.parametrize("source", ["file", "edited image"])
def test_a_picture_colours_what_it_shows_and_the_image_model_the_rest(tmp_path, source):
    two_tone_disc().save(picture := tmp_path / "two tones.png")
    if source != "file":
        Image.new("RGBA", (300, 200)).save(picture)
        picture = bpy.data.images.load(str(picture))
        picture.pixels = (np.array(two_tone_disc())[::-1] / 255).ravel().tolist()
    (obj,) = generate("", image=picture).objects
    points, colours = scenes.surface_colours(obj)
    front, back = points[:, 1] < -0.25, points[:, 1] > 0.35
    assert obj.name == "two_tones"
    assert tuple(np.median(colours[front & (points[:, 2] > 0.75)], 0)) == near(RED)
    assert tuple(np.median(colours[front & (points[:, 2] < 0.4)], 0)) == near(BLUE)
    assert tuple(np.median(colours[back], 0)) == near((26, 204, 26))


def test_takes_switch_keep_edits_and_survive_a_reload(tmp_path):
    result = generate(takes=2, lods=1)
    (obj, lod), (first, second) = result.objects, result.takes
    assert [(take.recipe["options"]["seed"], take.shown) for take in result.takes] == [(0, True), (1, False)]
    obj.data = obj.data.copy()
    obj.data.vertices[0].co.z = 7
    gesso.show_take(obj, second)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    obj, lod = bpy.data.objects["coloured_sphere"], bpy.data.objects["coloured_sphere_LOD1"]
    assert [np.ptp(meshes.positions(each.data)[:, 2]) for each in (obj, lod)] == pytest.approx([0.5, 0.5], abs=0.02)

    gesso.save_recipe(gesso.takes(obj)[1], tmp_path / "recipe.json")
    again = gesso.mesh(recipe=tmp_path / "recipe.json").objects[0]
    assert (again.name, meshes.positions(again.data).tolist()) == (f"{obj.name}_2", meshes.positions(obj.data).tolist())
    with pytest.raises(GessoError, match="of the kind mesh"):
        gesso.texture(obj, recipe=tmp_path / "recipe.json")

    gesso.delete_take(obj, second)
    assert (gesso.takes(obj), obj.data.vertices[0].co.z) == ([first], 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": ""}, "neither a prompt nor a picture"),
        ({"prompt": "nothing"}, "made only empty space"),
        ({"image": "blank.png"}, "The picture blank.png is blank"),
        ({"image": "absent.png"}, "There is no picture at"),
        ({"image": __file__}, "is damaged, or of a kind"),
        ({"image": ["blank.png"] * 9}, "there are 9, and the limit is 8"),
        ({"image": "noise.png"}, "BiRefNet Lite, which removes others, is not installed"),
        ({"model": "trellis"}, "TRELLIS cannot read prompts"),
        ({"model": "trellis-text"}, "is not installed"),
        ({"model": "sdxl"}, 'no shape generator named "sdxl"'),
        ({"via_picture": True}, "cannot draw an object"),
        ({"like": "Nobody"}, 'no mesh object named "Nobody"'),
        ({"triangles": 3}, "from 100 to 500000"),
        ({"hieght": 1}, "Did you mean height"),
    ],
)
def test_bad_input_is_named_and_adds_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (64, 64), "white").save("blank.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save("noise.png")
    before = state()
    with pytest.raises(GessoError, match=message):
        generate(**options)
    assert state() == before


def test_a_missing_encoder_is_named():
    shutil.rmtree(catalogue.model("minilm").paths()["base"])
    with pytest.raises(GessoError, match=r"needs the encoder MiniLM.*gesso models get minilm"):
        generate()
    assert not bpy.data.objects


def test_cancelling_while_blender_reduces_leaves_no_trace():
    before, job = state(), generate(wait=False)
    until(lambda: job.progress and "Reducing" in job.status.stage)
    job.cancel()
    assert state() == before


def test_the_command_writes_a_glb_and_a_recipe_that_travels_with_its_picture(tmp_path, capfd):
    two_tone_disc((255, 255, 255, 255)).convert("RGB").save(picture := tmp_path / "été #1.jpg")
    scenes.add(scale=(1, 2, 3))
    files.write(block := tmp_path / "block.glb")
    output, recipe = tmp_path / "out.glb", tmp_path / "recipe.json"
    words = ["--image", picture, "--like", block, "-o", output, "--save-recipe", recipe, "--size", 64, "--seed", 4]
    assert main(["mesh", *map(str, words), "--triangles", "500", "--model", "starter"]) == 0
    assert "(model starter-sculptor, seed 4)" in capfd.readouterr().out
    (obj,) = files.read(output)
    assert (len(obj.data.polygons) <= 500, tuple(obj.dimensions)) == (True, pytest.approx((2, 4, 6), abs=1e-3))
    assert len(materials.images_in(obj.data.materials[0])) == 2
    assert json.loads(recipe.read_text(encoding="utf-8"))["options"]["image"] == ["été #1.jpg"]


def test_the_panel_generates_retextures_and_refills():
    ui.register()
    try:
        settings = bpy.context.scene.gesso_mesh
        assert not bpy.ops.gesso.generate_mesh.poll()
        settings.prompt = "coloured cup"
        assert MeshOptions(**settings.keywords()) == MeshOptions("coloured cup")
        settings.size, settings.triangles, settings.use_height, settings.height = "512", 400, True, 3
        bpy.ops.gesso.generate_mesh()
        result = scheduler.jobs[-1].result()
        (obj,) = result.objects
        assert_game_ready(obj, 400)

        settings.triangles, settings.use_height = 999, False
        bpy.ops.gesso.reuse(key=result.takes[0].key, owner=obj.name)
        assert MeshOptions(**settings.keywords()) == MeshOptions(**result.recipe["options"])

        bpy.context.scene.gesso.prompt, bpy.context.scene.gesso.size = "red", "512"
        bpy.ops.gesso.retexture()
        scheduler.jobs[-1].result()
        assert (scenes.colour(obj), [take.kind for take in gesso.takes(obj)]) == (near(RED), ["mesh", "texture"])
    finally:
        ui.unregister()
