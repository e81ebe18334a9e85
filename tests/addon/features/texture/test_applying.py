"""What a job does to the artist's file, and what it leaves alone."""

import json
import subprocess
import sys

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from tests.support import files, scenes, shaders
from tests.support.oracle import colour_of
from tests.support.scenes import BLUE, RED, add, artists_data, colour, near, paint, shader, state, transform_uvs


def test_usable_uvs_are_painted_as_they_are():
    cube = add()
    before = artists_data(cube)
    result = gesso.texture(cube, "red", size=64)
    assert artists_data(cube) == before
    assert (result.objects, result.notes) == ([cube], ["100% of the surface was seen, in 8 views."])
    assert colour(cube) == near(RED)
    (image,) = result.images
    assert (tuple(image.size), image.colorspace_settings.name) == ((64, 64), "sRGB")
    recipe = json.loads(image["gesso_recipe"])
    assert recipe == result.recipe
    assert (recipe["format"], recipe["options"]["seed"], recipe["options"]["model"]) == (1, result.seed, "starter")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda obj: obj.data.uv_layers.remove(obj.data.uv_layers[0]), "are missing"),
        (
            lambda obj: transform_uvs(obj, lambda uvs: np.tile(uvs[:4], (6, 1)) + np.arange(24)[:, None] // 4 * 0.03),
            "overlap",
        ),
        (lambda obj: transform_uvs(obj, lambda uvs: uvs * 9), "tile"),
        (lambda obj: transform_uvs(obj, lambda uvs: uvs * 0 + 0.3), "have no area"),
    ],
)
def test_unusable_uvs_are_left_alone_and_get_a_map_beside_them(spoil, said):
    spoil(cube := add())
    before, names = artists_data(cube), cube.data.uv_layers.keys()
    result = paint(cube)
    assert before.items() <= artists_data(cube).items()
    assert cube.data.uv_layers.keys() == [*names, "Gesso"]
    assert (cube.data.uv_layers.active.name, meshes.render_uv_map(cube.data)) == ("Gesso", [*names, "Gesso"][0])
    assert f'The UVs of "Cube" {said}, so Gesso added a map of its own.' in result.notes
    assert materials.colour_source(cube.active_material) == (result.images[0], "Gesso")


def test_painting_again_reuses_the_nodes_and_the_map_even_from_the_original():
    transform_uvs(cube := add(), lambda uvs: uvs * 9)
    paint(cube)
    first = state()
    gesso.show_take(cube, None)
    paint(cube, "blue")
    assert colour(cube) == near(BLUE)
    assert cube.data.uv_layers.keys() == ["UVMap", "Gesso"]
    for part in ("nodes", "links", "slots"):
        assert state()[part] == first[part]


def test_slots_assignments_and_other_inputs_stay():
    wood, iron, spare = map(materials.new_material, ("Wood", "Iron", "Spare"))
    old = wood.node_tree.nodes.new("ShaderNodeTexNoise")
    for name in ("Base Color", "Roughness"):
        wood.node_tree.links.new(old.outputs[0], shader(wood).inputs[name])
    cube = add(material=wood)
    for material in (iron, spare, None):
        cube.data.materials.append(material)
    cube.data.polygons.foreach_set("material_index", [0, 0, 1, 1, 1, 3])
    cube.shape_key_add()
    cube.shape_key_add().data[0].co.x = 5
    before = artists_data(cube)

    assert len(paint(cube).images) == 3
    assert artists_data(cube) == before
    assert [slot.name for slot in cube.material_slots] == ["Wood", "Iron", "Spare", "Cube"]
    assert shader(wood).inputs["Roughness"].links[0].from_node == old
    assert materials.colour_source(spare) == (None, None)
    assert colour(cube) == near(RED)


def test_materials_that_share_an_atlas_still_do():
    atlas, cube = bpy.data.images.new("Atlas", 4, 4), add()
    for name in ("Wood", "Iron"):
        cube.data.materials.append(scenes.textured(name, atlas))
    cube.data.polygons[0].material_index = 1
    (image,) = paint(cube).images
    assert [materials.colour_source(material)[0] for material in cube.data.materials] == [image, image]
    assert atlas.users == 2


def test_a_material_shared_with_an_unselected_object_is_copied():
    neighbour = add(name="Neighbour", material=materials.new_material("Shared"), location=(3, 0, 0))
    paint(neighbour, "blue")
    cube = add(material=neighbour.active_material)
    paint(cube)
    assert (colour(cube), colour(neighbour)) == (near(RED), near(BLUE))
    assert neighbour.active_material.name == "Shared"


def test_a_material_that_another_objects_geometry_nodes_use_is_copied():
    shared = materials.new_material("Shared")
    add(name="Neighbour")
    bpy.ops.node.new_geometry_nodes_modifier()
    tree = bpy.context.object.modifiers[0].node_group
    source, output = (
        next(node for node in tree.nodes if node.type == kind) for kind in ("GROUP_INPUT", "GROUP_OUTPUT")
    )
    setter = tree.nodes.new("GeometryNodeSetMaterial")
    setter.inputs["Material"].default_value = shared
    tree.links.new(source.outputs[0], setter.inputs[0])
    tree.links.new(setter.outputs[0], output.inputs[0])
    paint(cube := add(material=shared))
    assert colour(cube) == near(RED)
    assert materials.colour_source(shared) == (None, None)


@pytest.mark.parametrize("material", [False, True])
def test_an_unselected_linked_duplicate_keeps_its_look(material):
    cube = add(material=materials.new_material("Shared") if material else None, calc_uvs=False)
    twin = cube.copy()
    bpy.context.scene.collection.objects.link(twin)
    paint(cube)
    assert colour(cube) == near(RED)
    assert materials.colour_source(twin.active_material) == (None, None)
    assert twin.data == cube.data


def test_selected_linked_duplicates_share_one_map_and_one_texture():
    cube = add(calc_uvs=False)
    twin = cube.copy()
    twin.location.x = 4
    bpy.context.scene.collection.objects.link(twin)
    assert len(paint([cube, twin]).images) == 1
    assert cube.data.uv_layers.keys() == ["Gesso"]
    assert colour(twin) == near(RED)


def test_a_collection_is_painted_as_one_thing_whose_parts_hide_each_other():
    add(name="Outer")
    add(name="Inner", size=1).hide_viewport = True
    bpy.ops.object.light_add()
    result = paint(bpy.context.scene.collection)
    assert [obj.name for obj in result.objects] == ["Inner", "Outer"]
    assert result.notes[0].startswith("80% of the surface was seen")
    assert result.notes[1].startswith('No view reached "Inner"')


def test_a_material_with_no_colour_gets_a_principled_shader():
    material = shaders.made(shaders.colourless)
    assert "a Principled BSDF took its place" in paint(cube := add(material=material)).notes[-1]
    assert colour(cube) == near(RED)
    assert "GROUP" in [node.type for node in material.node_tree.nodes]


def test_a_shader_group_is_painted_through_its_own_colour_input():
    group = bpy.data.node_groups.new("Studio shader", "ShaderNodeTree")
    group.interface.new_socket("Base Color", socket_type="NodeSocketColor")
    group.interface.new_socket("Shader", in_out="OUTPUT", socket_type="NodeSocketShader")
    material = materials.new_material("Prop")
    node, output = material.node_tree.nodes.new("ShaderNodeGroup"), material.node_tree.get_output_node("ALL")
    node.node_tree = group
    material.node_tree.links.new(node.outputs[0], output.inputs["Surface"])
    (image,) = paint(add(material=material)).images
    assert output.inputs["Surface"].links[0].from_node == node
    assert node.inputs["Base Color"].links[0].from_node.image == image


def test_a_small_material_keeps_its_sound_uvs_and_is_said_to_be_coarse():
    grid = add("grid", material=materials.new_material("Body"), x_subdivisions=24, y_subdivisions=24)
    grid.data.materials.append(materials.new_material("Screw"))
    grid.data.polygons[30].material_index = 1
    assert paint(grid).notes[1:] == [
        "1 of the textures got coarse paint, being tiny in every view. Paint small things on their own."
    ]
    assert len(grid.data.uv_layers) == 1


def test_small_things_far_apart_are_painted_by_close_ups():
    cubes = [add(size=0.5), add(size=0.5, location=(500, 130, 70))]
    paint(cubes, refine=True)
    assert [colour(cube) for cube in cubes] == [near(RED)] * 2


def test_one_undo_takes_it_all_back_and_redo_returns_it():
    bpy.ops.ed.undo_push()
    add(calc_uvs=False)
    bpy.ops.ed.undo_push()
    before = state()
    paint(bpy.data.objects["Cube"])
    bpy.ops.ed.undo()
    assert state() == before
    bpy.ops.ed.redo()
    assert colour(bpy.data.objects["Cube"]) == near(RED)


@pytest.mark.parametrize("suffix", [".blend", ".glb", ".gltf", ".obj", ".fbx", ".usdz", ".usdc"])
def test_the_result_survives_every_format_on_the_right_map(tmp_path, suffix):
    cube = add(name="../Box: ü")
    transform_uvs(cube, lambda uvs: uvs * 9)
    paint(cube, "position")
    files.write(path := tmp_path / "a b é" / f"out{suffix}")
    (back,) = files.read(path)
    points, colours = scenes.surface_colours(back)
    assert np.quantile(np.abs(colours - 255 * colour_of(points)), 0.99) < 6
    assert not [entry for entry in path.parent.iterdir() if entry.name.startswith(".")]


def test_a_tiling_cut_out_stays_connected_and_keeps_its_place_in_a_glb(tmp_path):
    stripes = bpy.data.images.new("Stripes", 2, 1, alpha=True)
    stripes.pixels = [1, 1, 1, 0, 1, 1, 1, 1]
    stripes.pack()
    material = materials.new_material("Fence")
    texture = material.node_tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.interpolation = stripes, "Closest"
    material.node_tree.links.new(texture.outputs["Alpha"], shader(material).inputs["Alpha"])
    transform_uvs(plane := add("plane", material=material), lambda uvs: uvs * 4)
    assert 'The alpha of "Fence" is on other UVs' in paint(plane, size=256).notes[-1]
    assert shader(material).inputs["Alpha"].links[0].from_node == texture

    files.write(tmp_path / "fence.glb")
    points, colours = scenes.surface_colours(files.read(tmp_path / "fence.glb")[0], mode="RGBA")
    assert np.abs(colours[:, :3] - RED).max() <= 1
    assert ((colours[:, 3] > 127) == (points[:, 0] * 2 % 1 > 0.5)).mean() > 0.97


def test_a_script_that_paints_can_exit():
    script = "import bpy, gesso; gesso.texture(bpy.data.objects['Cube'], 'red', size=64, views=1, refine=False)"
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
