"""A region changes, and every other texel stays bit for bit."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.geometry import meshes
from gesso.scene.images import pixels
from gesso.scene.shading import materials
from tests.support import hero, scenes
from tests.support.scenes import (
    BLUE,
    RED,
    add,
    colour,
    near,
    noise_image,
    paint,
    select_faces,
    shader,
    textured,
    transform_uvs,
)


def wall(material=None):
    """Its x is 2u - 1."""
    return add("grid", material=material, x_subdivisions=4, y_subdivisions=4)


def texels(obj, tile=0):
    return pixels.read_tiles(materials.colour_source(obj.active_material)[0])[tile].pixels


def limit_to_the_right_half(obj, how, folder):
    if how == "faces":
        select_faces(obj, lambda centre: centre.x > 0)
        return {"faces": "selected"}
    right = meshes.positions(obj.data)[:, 0] > 0.1
    if how == "group":
        obj.vertex_groups.new(name="Right").add(np.flatnonzero(right).tolist(), 1, "REPLACE")
        return {"group": obj.vertex_groups[0]}
    if how == "attribute":
        obj.data.color_attributes.new("Right", "FLOAT_COLOR", "POINT").data.foreach_set(
            "color", right.repeat(4).astype("f")
        )
        return {"mask": "Right"}
    mask = bpy.data.images.new("Mask", 64, 2)
    mask.pixels = np.tile(np.repeat([0, 1], 4 * 32), 2).tolist()  # painted, and not saved
    if how == "file":
        mask.save(filepath=str(folder / "mask.png"))
    return {"mask": folder / "mask.png" if how == "file" else mask}


@pytest.mark.parametrize("how", ["faces", "group", "attribute", "image", "file"])
def test_only_the_region_changes_and_its_edge_is_feathered(how, tmp_path):
    paint(obj := wall(), size=256)
    before, region = texels(obj), limit_to_the_right_half(obj, how, tmp_path)
    assert "100% of the region was seen" in paint(obj, "blue", **region).notes[0]
    after = texels(obj)
    assert np.array_equal(after[:, :126], before[:, :126])
    assert np.abs(after[:, 200:, :3] - np.array(BLUE)).max() <= 1
    assert np.abs(np.diff(after[128, :, 2].astype(int))).max() < 45


@pytest.mark.parametrize("kind", ["png", "jpg", "exr", "16 bits", "unsaved"])
def test_an_artists_texture_keeps_its_size_alpha_depth_nodes_and_file(kind, tmp_path):
    path = tmp_path / f"own.{kind if len(kind) == 3 else 'png'}"
    if kind in ("exr", "16 bits"):
        deep = bpy.data.images.new("Deep", 96, 48, float_buffer=True)
        deep.pixels = np.c_[np.random.default_rng(0).random((96 * 48, 3)), np.ones(96 * 48)].ravel().tolist()
        deep.file_format = "OPEN_EXR" if kind == "exr" else "PNG"
        deep.save(filepath=str(path))
    image = bpy.data.images.load(str(path)) if path.exists() else noise_image(path, 96, 48)
    if kind == "unsaved":
        image.pixels[0] = 0.5
    obj = wall(material := textured("Own", image))
    node, tint = materials.colour_node(material), material.node_tree.nodes.new("ShaderNodeHueSaturation")
    material.node_tree.links.new(node.outputs["Color"], tint.inputs["Color"])
    material.node_tree.links.new(tint.outputs[0], shader(material).inputs["Base Color"])
    before, file, links = texels(obj), path.read_bytes(), scenes.state()["links"]

    (result,) = paint(obj, "blue", **limit_to_the_right_half(obj, "faces", tmp_path)).images
    assert (node.image, scenes.state()["links"], path.read_bytes()) == (result, links, file)
    assert (image.is_float, result.is_float) == (kind in ("exr", "16 bits"),) * 2
    after = texels(obj)
    assert np.array_equal(after[:, :48], before[:, :48])
    assert np.array_equal(after[..., 3], before[..., 3])
    assert tuple(after[24, 80, :3]) == (pytest.approx((0.01, 0.01, 0.604), abs=0.002) if image.is_float else near(BLUE))
    gesso.show_take(obj, None)
    assert node.image == image


def test_only_the_padding_changes_beside_an_island(tmp_path):
    cube = add(material=textured("Own", noise_image(tmp_path / "own.png", 256, 256)))
    select_faces(cube, lambda centre: centre.z > 0.9)
    before = texels(cube)
    paint(cube, "blue", faces="selected")
    rows, columns = np.nonzero((texels(cube) != before).any(2))
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (160, 223 + 4, 128 - 4, 191 + 4)


def test_other_materials_and_other_tiles_are_left_as_they_are(tmp_path):
    cube = add(material=materials.new_material("Wood"))
    cube.data.materials.append(materials.new_material("Iron"))
    cube.data.polygons[0].material_index = 1
    transform_uvs(cube, hero.two_tiles)
    _, iron = paint(cube).images
    before = [texels(cube, tile) for tile in (1001, 1002)]
    select_faces(cube, lambda centre: centre.z > 0.9)
    assert len(paint(cube, "blue", faces="selected").images) == 1
    assert [np.array_equal(texels(cube, tile), old) for tile, old in zip((1001, 1002), before, strict=True)] == [
        True,
        False,
    ]
    gesso.show_take(cube, None)
    gesso.show_take(cube, gesso.takes(cube)[-1])
    assert materials.colour_source(cube.data.materials[1])[0] == iron


@pytest.mark.parametrize("side", [-1, 1])
def test_either_of_two_stacked_copies_can_be_chosen_and_through_modifiers(side):
    transform_uvs(obj := wall(), lambda uvs: np.c_[np.abs(2 * uvs[:, 0] - 1), uvs[:, 1]])
    obj.modifiers.new("Subdivision", "SUBSURF").subdivision_type = "SIMPLE"
    paint(obj)
    select_faces(obj, lambda centre: centre.x * side > 0.5)
    paint(obj, "blue", faces="selected")
    assert [tuple(texels(obj)[64, column, :3]) for column in (30, 110)] == [near(RED), near(BLUE)]


@pytest.mark.parametrize("source", ["flat", "vertices", "tiling"])
def test_colours_that_are_no_unique_texture_are_baked_around_the_region(source):
    (red := bpy.data.images.new("Red", 2, 2)).pixels = [0.8, 0.1, 0.1, 1] * 4
    linear = (0.604, 0.01, 0.01, 1)
    obj = wall({"flat": materials.new_material("Flat"), "tiling": textured("Tiling", red)}.get(source))
    if source == "vertices":
        obj.data.color_attributes.new("Scan", "FLOAT_COLOR", "POINT").data.foreach_set("color", linear * 25)
        obj.data.color_attributes.default_color_name = "Scan"
    elif source == "flat":
        shader(obj.active_material).inputs["Base Color"].default_value = linear
    else:
        transform_uvs(obj, lambda uvs: uvs * 9)
    select_faces(obj, lambda centre: centre.x > 0)
    paint(obj, "blue", faces="selected")
    points, colours = scenes.surface_colours(obj)
    assert np.abs(colours[points[:, 0] < -0.03] - RED).max() <= 1
    assert np.abs(colours[points[:, 0] > 0.3] - BLUE).max() <= 1


def test_pbr_maps_are_repainted_in_place_or_kept(marigold):
    select_faces(obj := wall(), lambda centre: centre.x > 0)
    with pytest.raises(gesso.GessoError, match="has no PBR maps from Gesso"):
        paint(obj, pbr=True, faces="selected")
    _, rough, _ = paint(obj, pbr=True).images
    paint(obj, "grey", faces="selected")
    assert shader(obj.active_material).inputs["Roughness"].links[0].from_node.image == rough
    _, patched, _ = paint(obj, "blue", pbr=True, faces="selected").images
    assert np.array_equal(scenes.pixels(patched)[:, :64], scenes.pixels(rough)[:, :64])
    assert scenes.pixels(patched)[64, 110, 0] == near(26)


def test_a_region_inside_another_object_is_painted_with_that_left_out():
    outer, inner = add(), add(size=1)
    select_faces(outer, lambda _: False)
    paint([outer, inner], faces="selected")
    assert (colour(inner), outer.active_material) == (near(RED), None)
