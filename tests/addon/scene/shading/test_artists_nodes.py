"""Materials as artists really wire them, and go on editing."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.shading import materials
from tests.addon.features.texture.test_maps import texel
from tests.support import scenes
from tests.support.scenes import BLUE, RED, add, colour, near, paint, select_faces, shader, textured, transform_uvs


def flat_image(name, *rgb):
    (image := bpy.data.images.new(name, 64, 64)).generated_color = (*rgb, 1)
    return image


def texture_node(material, image):
    (node := material.node_tree.nodes.new("ShaderNodeTexImage")).image = image
    return node


def mix_into(material, blend="MIX", other=(0, 0, 0, 1)):
    """Between the base colour's source and the shader."""
    tree, base = material.node_tree, shader(material).inputs["Base Color"]
    (mix := tree.nodes.new("ShaderNodeMix")).data_type = "RGBA"
    mix.blend_type, mix.inputs[0].default_value, mix.inputs[7].default_value = blend, 1, other
    tree.links.new(base.links[0].from_socket, mix.inputs[6])
    tree.links.new(mix.outputs[2], base)
    return mix


def repaint_top(objects, prompt, which=0, **options):
    for index, obj in enumerate(objects):
        select_faces(obj, lambda centre, index=index: index == which and centre.z > 0.9)
    return paint(objects, prompt, faces="selected", **options)


def test_a_mask_on_a_factor_is_not_taken_for_the_colour(tmp_path):
    cube = add(material=(material := textured("Wood", flat_image("Wood", 0.8, 0.1, 0.1))))
    dirt = texture_node(material, mask := flat_image("Dirt", 0, 0, 0))
    material.node_tree.links.new(dirt.outputs["Color"], mix_into(material).inputs[0])
    assert 'Your nodes in "Wood" also change the new paint.' in repaint_top([cube], "blue").notes
    assert (dirt.image, colour(cube)) == (mask, near(RED))
    assert texel(gesso.export_textures(cube, tmp_path).files[0])[:3] == near(RED)


def test_a_constant_factor_is_baked_and_exported_with_its_image(tmp_path):
    cube = add(material=(material := textured("Tinted", flat_image("White", 1, 1, 1))))
    mix_into(material, "MULTIPLY", (0.01, 0.01, 0.604, 1))
    assert texel(gesso.export_textures(cube, tmp_path).files[0])[:3] == near(BLUE)
    transform_uvs(cube, lambda uvs: uvs * 9)
    repaint_top([cube], "red")
    assert colour(cube) == near(BLUE)


@pytest.mark.parametrize("edit", ["rename", "unplug", "delete"])
def test_the_original_comes_back_after_edits(edit):
    cube = add(material=(material := textured("Wood", own := flat_image("Own", 0, 1, 0))))
    (take,) = paint(cube).takes
    if edit == "rename":
        for node in material.node_tree.nodes:
            node.name += " of mine"
    elif edit == "unplug":
        material.node_tree.links.remove(shader(material).inputs["Base Color"].links[0])
    else:
        material.node_tree.nodes.remove(materials.colour_node(material))
        gesso.show_take(cube, take)
    gesso.show_take(cube, None)
    assert materials.colour_source(material)[0] == own


@pytest.mark.skipif(bpy.app.version >= (5, 0), reason="every material has nodes")
def test_a_material_without_nodes_keeps_its_values():
    (material := bpy.data.materials.new("Plain")).metallic = 1
    paint(cube := add(material=material))
    assert shader(material).inputs["Metallic"].default_value == 1
    gesso.show_take(cube, None)
    assert not material.use_nodes


def test_going_back_to_a_repaint_undoes_a_later_one_on_another_material():
    images = [flat_image(name, 0, 1, 0) for name in "AB"]
    cubes = [add(material=textured("Own", image), location=(3 * x, 0, 0)) for x, image in enumerate(images)]
    first, _ = (repaint_top(cubes, "red", which).takes[0] for which in (0, 1))
    gesso.show_take(cubes, first)
    assert materials.colour_source(cubes[1].active_material)[0] == images[1]
    assert [take.shown for take in gesso.takes(cubes)] == [True, False]


def test_a_missing_image_that_only_guides_does_not_stop_a_repaint(tmp_path):
    neighbour = add(
        name="Other", material=textured("Lost", scenes.noise_image(tmp_path / "lost.png")), location=(3, 0, 0)
    )
    (tmp_path / "lost.png").unlink()
    assert len(repaint_top([add(), neighbour], "red").images) == 1


def test_a_region_may_not_leave_its_other_maps_behind():
    paint(cube := add(), normal_map=True)
    with pytest.raises(gesso.GessoError, match="its other maps would stay behind"):
        repaint_top([cube], "blue", uv="new")


def test_an_attribute_that_is_the_mask_is_not_the_colour_too():
    colours = (wall := add("grid")).data.color_attributes
    colours.new("Mask", "FLOAT_COLOR", "POINT").data.foreach_set("color", np.repeat(np.arange(121) > 60, 4).astype("f"))
    colours.default_color_name = "Mask"
    assert tuple(scenes.pixels(paint(wall, mask="Mask").images[0])[5, 64]) == near((231, 231, 231))


def test_an_export_takes_only_what_lies_as_the_colour_does(tmp_path):
    cube = add(material=(material := textured("Prop", flat_image("Own", 0, 1, 0))))
    tree, inputs = material.node_tree, shader(material).inputs
    rough, height, tiled = (texture_node(material, flat_image("Grey", 0.2, 0.2, 0.2)) for _ in range(3))
    named, bump, scale, value = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("UVMap", "Bump", "Mapping", "Value"))
    named.uv_map, scale.inputs["Scale"].default_value, value.outputs[0].default_value = "UVMap", (8, 8, 8), 1
    links = [(named, rough.inputs[0]), (rough, inputs["Roughness"]), (value, inputs["Metallic"])]
    links += [
        (height, bump.inputs["Height"]),
        (bump, inputs["Normal"]),
        (scale, tiled.inputs[0]),
        (tiled, inputs["Alpha"]),
    ]
    for node, socket in links:
        tree.links.new(node.outputs[0], socket)
    exported = gesso.export_textures(cube, tmp_path, "unreal")
    assert {path.stem: texel(path) for path in exported.files} == {
        "T_Prop_BC": (0, 255, 0, 255),
        "T_Prop_ORM": (255, 51, 255, 255),
    }
    assert [note.split()[1] for note in exported.notes] == ["Alpha", "Normal"]
