"""Takes and recipes."""

import json

import bpy
import numpy as np
import pytest

import gesso
from gesso import ui
from gesso.api.recipes import recipe_options
from gesso.jobs import scheduler
from gesso.scene.shading import materials
from gesso_backend.features.texture.spec import TextureOptions
from tests.support import scenes, shaders
from tests.support.scenes import BLUE, RED, add, colour, near, paint, select_faces, shader, state, textured


def test_drafts_and_the_original_can_be_switched_after_save_and_reload(tmp_path):
    cube = add(material=textured("Wood", bpy.data.images.new("Own", 4, 4)))
    original = state()
    result = paint(cube, takes=3, seed=7, size=2048)
    assert [(take.draft, take.shown, take.recipe["options"]["seed"]) for take in result.takes] == [
        (True, True, 7),
        (True, False, 8),
        (True, False, 9),
    ]
    assert result.images[0].size[0] == 1024
    paint(cube, "blue")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))

    *drafts, blue = gesso.takes(cube := bpy.data.objects["Cube"])
    assert [take.recipe for take in drafts] == [take.recipe for take in result.takes]
    middle = np.frombuffer(blue.thumbnail, np.uint8).reshape(128, 128, 4)[64, 64]
    assert (middle[2] > 140, middle[0] < 30, middle[3]) == (True, True, 255)
    gesso.show_take(cube, None)
    assert all(state()[part] == original[part] for part in ("nodes", "links", "slots", "data"))
    for take, expected in ((drafts[1], RED), (blue, BLUE)):
        gesso.show_take(cube, take)
        assert (colour(cube), [each for each in gesso.takes(cube) if each.shown]) == (near(expected), [take])


def test_deleting_frees_the_images_but_not_one_that_the_artist_has_painted_on():
    cube = add()
    first, second, third = (paint(cube, prompt) for prompt in ("red", "grey", "blue"))
    second.images[0].pixels[0] = 0
    gesso.delete_take(cube, *second.takes, *third.takes)
    assert (gesso.takes(cube), colour(cube)) == (first.takes, near(RED))
    assert {image: image.use_fake_user for image in bpy.data.images} == {first.images[0]: False, second.images[0]: True}
    with pytest.raises(gesso.GessoError, match="do not have that take"):
        gesso.show_take(cube, third.takes[0])


def test_what_the_artist_adds_to_a_result_survives_switching():
    (first,) = paint(cube := add()).takes
    material = cube.active_material
    ours, tint = materials.colour_node(material), material.node_tree.nodes.new("ShaderNodeHueSaturation")
    material.node_tree.links.new(ours.outputs["Color"], tint.inputs["Color"])
    material.node_tree.links.new(tint.outputs[0], base := shader(material).inputs["Base Color"])
    paint(cube, "blue")
    gesso.show_take(cube, None)
    assert not base.links
    gesso.show_take(cube, first)
    assert (base.links[0].from_node, colour(cube)) == (tint, near(RED))

    ours.image = own = bpy.data.images.new("Own", 4, 4)
    paint(cube, "blue")
    gesso.show_take(cube, None)
    assert materials.colour_source(material)[0] == own


def test_the_original_of_a_replaced_shader_comes_back():
    surface = (material := shaders.made(shaders.colourless)).node_tree.get_output_node("ALL").inputs["Surface"]
    own = surface.links[0].from_node
    (take,) = paint(cube := add(material=material)).takes
    gesso.show_take(cube, None)
    assert surface.links[0].from_node == own
    gesso.show_take(cube, take)
    assert colour(cube) == near(RED)


def test_a_regions_draft_is_finished_where_it_was_whatever_is_selected_now():
    paint(wall := add("grid", x_subdivisions=4, y_subdivisions=4))
    with pytest.raises(gesso.GessoError, match="no draft to finish"):
        gesso.finish(wall)
    select_faces(wall, lambda centre: centre.x > 0)
    drafts = paint(wall, "blue", faces="selected", takes=2).takes
    select_faces(wall, lambda centre: centre.x < 0)
    result = gesso.finish(wall, drafts[1])
    assert (result.seed, result.takes[0].draft, result.recipe["from_draft"]) == (2, False, True)
    assert [tuple(scenes.pixels(result.images[0])[64, column]) for column in (20, 110)] == [near(RED), near(BLUE)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_recipe_paints_another_thing_and_what_is_given_wins(tmp_path, encoding):
    result = paint(add(name="Fäßchen"), "blue", prompts={"Fäßchen": "red"}, style="toon", takes=1)
    gesso.save_recipe(result, path := tmp_path / "look.json")
    path.write_text(path.read_text(encoding="utf-8"), encoding, newline="\r\n")
    again = gesso.texture(ball := add("uv_sphere"), recipe=path)
    assert again.recipe["options"] == result.recipe["options"] | {"prompts": [], "takes": None}
    assert colour(ball) == near(BLUE)
    other = gesso.texture(ball, "red", size=2048, seed=5, takes=1, recipe=again.images[0]).recipe["options"]
    assert (other["prompt"], other["size"], other["seed"], other["style"]) == ("red", 2048, 5, "toon")


def test_a_recipes_picture_travels_with_it(tmp_path):
    recipe = {"format": 1, "kind": "texture", "options": vars(TextureOptions(reference=str(tmp_path / "a/art.png")))}
    gesso.save_recipe(recipe, tmp_path / "a/look.json")
    (tmp_path / "a").rename(tmp_path / "b")
    assert json.loads((tmp_path / "b/look.json").read_bytes())["options"]["reference"] == "art.png"
    assert recipe_options(tmp_path / "b/look.json", TextureOptions)["reference"] == str(tmp_path / "b/art.png")


def test_the_panel_makes_drafts_finishes_one_and_reuses_its_settings():
    ui.register()
    try:
        cube, settings = add(material=materials.new_material("Wood")), bpy.context.scene.gesso
        settings.prompt, settings.size, settings.style, settings.takes = "grey", "512", "clay", 2
        settings.use_views, settings.views, settings.refine = True, 6, False
        bpy.ops.gesso.add_part()
        settings.prompts[0].prompt = "blue"
        asked = settings.keywords()
        bpy.ops.gesso.generate(several=True)
        _, second = scheduler.jobs[-1].result().takes
        bpy.ops.gesso.show_take(key=second.key)
        bpy.ops.gesso.finish(key=second.key)
        (finished,) = scheduler.jobs[-1].result().takes
        bpy.ops.gesso.delete_take(key=finished.key, others=True)
        assert (gesso.takes(cube), colour(cube)) == ([finished], near(BLUE))

        settings.prompt, settings.style, settings.region, settings.use_guidance = "other", "none", "faces", True
        bpy.ops.gesso.drop_row(rows="gesso.prompts", index=0)
        bpy.ops.gesso.reuse(key=finished.key)
        assert settings.keywords() == asked | {"model": "starter", "seed": second.recipe["options"]["seed"], "steps": 2}
    finally:
        ui.unregister()
