"""Painting a file changes only its paint."""

import re
from pathlib import Path

import bpy
import numpy as np
import pytest

from gesso.cli import main
from gesso.scene.shading import materials
from tests.support import ROOT, files, readers, rich, scenes
from tests.support.oracle import colour_of

MANUAL = ROOT / "docs/files.md"
FORMATS = {"glTF": ".glb", "USD": ".usda", "FBX": ".fbx", "OBJ": ".obj"}
pytestmark = readers.needs_node


def paint(source, output, *flags, prompt="position"):
    words = ["texture", source, "-o", output, "-p", prompt, "--size", 256, "--views", 6, "--no-refine", *flags]
    assert main([*map(str, words)]) == 0
    return output


def table():
    """From the manual: whether each format holds each thing."""
    lines = re.search(r"(?ms)^\| Kept \|.*?\n\n", MANUAL.read_text("utf-8"))[0].strip().splitlines()
    (_, *columns), _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {
        column: {row[0]: not row[index].startswith("No") for row in rows} for index, column in enumerate(columns, 1)
    }


def assert_painted_by_position(obj):
    points, colours = scenes.surface_colours(obj)
    assert np.quantile(np.abs(colours - 255 * colour_of(points)), 0.99) < 6


@pytest.mark.parametrize("name", FORMATS)
def test_a_blend_becomes_what_the_manual_says_and_the_notes_name_the_rest(tmp_path, capfd, name):
    rich.build(tmp_path)
    output = paint(rich.save(tmp_path / "in.blend"), tmp_path / f"out/crate{FORMATS[name]}")
    notes, held = capfd.readouterr().out.lower(), readers.contents(output)
    assert {thing: bool(value) for thing, value in held.items()} == table()[name]
    lost = [thing for thing, value in held.items() if not value and thing != "Tangents"]  # which a .blend lacks too
    assert [thing for thing in lost if thing.lower().removeprefix("further ") not in notes] == []
    for file in filter(Path.is_file, output.parent.rglob("*")):
        assert str(tmp_path).encode() not in file.read_bytes()
        assert b"gesso_" not in file.read_bytes()


@pytest.mark.parametrize("tiling", [False, True], ids=["own UVs", "new UVs"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (".glb", ".gltf"),
        (".gltf", ".glb"),
        (".usda", ".usdz"),
        (".usdz", ".usdc"),
        (".usdc", ".usda"),
        (".fbx", ".fbx"),
        (".obj", ".obj"),
    ],
)
def test_a_file_that_keeps_its_format_keeps_all_else(tmp_path, capfd, before, after, tiling):
    rich.build(tmp_path / "project", tiling)
    source = rich.save(tmp_path / f"project/in{before}")
    expected = readers.contents(source)
    paint(source, tmp_path / f"project/painted/out{after}")
    if tiling and after == ".fbx":
        assert "The tangents" in capfd.readouterr().out
        expected["Tangents"] = False
    output = (tmp_path / "project").rename(tmp_path / "moved") / f"painted/out{after}"
    assert readers.contents(output) == expected
    assert_painted_by_position(files.read(output)[0])


@pytest.mark.parametrize(
    ("before", "after"),
    [(".obj", ".obj"), (".fbx", ".fbx"), (".glb", ".obj"), (".glb", ".fbx"), (".glb", ".glb"), (".usda", ".usda")],
)
def test_the_other_maps_show_the_same_on_a_new_uv_map(tmp_path, before, after):
    rich.build(tmp_path)
    (obj,) = files.read(source := rich.save(tmp_path / f"in{before}"))
    points = np.random.default_rng(0).uniform(-0.95, 0.95, (300, 3))
    points[np.arange(300), np.arange(300) % 3] = 1
    roughness, (normals, middles) = rich.map_values(obj, "roughness", points), rich.shading_normals(obj)
    (back,) = files.read(paint(source, tmp_path / f"out{after}"))
    assert (np.abs(rich.map_values(back, "roughness", points) - roughness) < 30).mean() > 0.9
    now, places = rich.shading_normals(back)
    same_side = np.linalg.norm(places.round()[:, None] - middles.round(), axis=2).argmin(1)
    assert np.abs(now - normals[same_side]).max() < 0.03


@pytest.mark.parametrize("suffix", FORMATS.values())
def test_what_a_blend_hides_is_not_shown_and_still_cuts(tmp_path, capfd, suffix):
    wall, cutter = scenes.add(name="Wall"), scenes.add(name="Cutter", location=(1, 0, 0), scale=(1, 2, 2))
    wall.modifiers.new("Cut", "BOOLEAN").object, cutter.hide_render = cutter, True
    pivot = scenes.add(name="Pivot", location=(0, 0, 5))
    wall.parent = cutter.parent = pivot
    pivot.hide_set(True)
    bpy.context.scene.collection.children.link(spares := bpy.data.collections.new("Spares"))
    spares.objects.link(bpy.data.objects.new("Spare", wall.data.copy()))
    bpy.context.view_layer.layer_collection.children["Spares"].exclude = True
    bpy.data.scenes.new("Other").collection.objects.link(bpy.data.objects.new("Elsewhere", wall.data.copy()))
    (back,) = files.read(paint(rich.save(tmp_path / "in.blend"), tmp_path / f"out{suffix}", prompt="red"))
    assert 'left out: "Cutter", "Elsewhere" and 2 more' in capfd.readouterr().out
    assert [obj for obj in bpy.data.objects if obj.type == "MESH"] == [back]
    points = scenes.surface_colours(back)[0]
    assert [*points.min(0), *points.max(0)] == pytest.approx([-1, -1, 4, 0, 1, 6], abs=1e-3)


@pytest.mark.parametrize("suffix", FORMATS.values())
@pytest.mark.parametrize("kind", ["ShaderNodeBsdfDiffuse", "ShaderNodeEmission"])
def test_paint_on_another_shader_reaches_every_format(tmp_path, suffix, kind):
    tree = scenes.add(material=materials.new_material("Toon")).active_material.node_tree
    tree.links.new(tree.nodes.new(kind).outputs[0], tree.get_output_node("ALL").inputs["Surface"])
    (back,) = files.read(paint(rich.save(tmp_path / "in.blend"), tmp_path / f"out{suffix}", prompt="red"))
    assert scenes.colour(back) == scenes.near(scenes.RED)


@pytest.mark.parametrize("suffix", [".glb", ".fbx", ".usda"])
def test_meshes_with_no_material_or_no_uvs_get_both(tmp_path, suffix):
    scenes.add("monkey", calc_uvs=False).scale = (0.7,) * 3
    (back,) = files.read(paint(rich.save(tmp_path / f"in{suffix}"), tmp_path / f"out{suffix}", prompt="red"))
    assert scenes.colour(back) == scenes.near(scenes.RED)


@pytest.mark.parametrize("suffix", [".glb", ".fbx", ".usda"])
def test_each_of_a_meshs_materials_gets_its_own_paint_and_all_the_maps(marigold, tmp_path, suffix):
    cube = scenes.add(material=materials.new_material("Lid"))
    cube.data.materials.append(materials.new_material("Box"))
    cube.data.polygons.foreach_set("material_index", [int(face.center.z < 0.5) for face in cube.data.polygons])
    flags = "--part", "Lid=blue", "--pbr", "--normal-map"
    (back,) = files.read(paint(rich.save(tmp_path / f"in{suffix}"), tmp_path / f"out{suffix}", *flags, prompt="red"))
    points, colours = scenes.surface_colours(back)
    for where, expected in ((points[:, 2] > 0.999, (13, 13, 102)), (points[:, 2] < 0.5, (102, 13, 13))):
        assert tuple(np.median(colours[where], axis=0)) == scenes.near(expected)
    assert sorted(back.data.materials.keys()) == ["Box", "Lid"]
    for material in back.data.materials:
        assert all(scenes.shader(material).inputs[name].links for name in ("Roughness", "Metallic", "Normal"))


@pytest.mark.parametrize(
    ("before", "after"), [(".glb", ".glb"), (".glb", ".fbx"), (".glb", ".obj"), (".usda", ".usda"), (".fbx", ".fbx")]
)
@pytest.mark.parametrize("repeats", [1, 4])
def test_a_cut_out_keeps_its_holes(tmp_path, before, after, repeats):
    stripes = bpy.data.images.new("Stripes", 64, 1, alpha=True)
    stripes.pixels = [1, 1, 1, 0] * 32 + [1, 1, 1, 1] * 32
    stripes.save(filepath=str(tmp_path / "stripes.png"))
    material = scenes.textured("Fence", bpy.data.images.load(str(tmp_path / "stripes.png")))
    material.node_tree.links.new(
        materials.colour_node(material).outputs["Alpha"], scenes.shader(material).inputs["Alpha"]
    )
    scenes.transform_uvs(scenes.add("plane", material=material), lambda uvs: uvs * repeats)
    (back,) = files.read(paint(rich.save(tmp_path / f"in{before}"), tmp_path / f"out{after}", prompt="red"))
    points = np.random.default_rng(0).uniform(-1, 1, (300, 3)) * (1, 1, 0)
    is_solid = (points[:, 0] + 1) / 2 * repeats % 1 > 0.5
    assert ((rich.map_values(back, "alpha", points) > 127) == is_solid).mean() > 0.95
    solid = scenes.surface_colours(back)
    assert tuple(np.median(solid[1][(solid[0][:, 0] + 1) / 2 * repeats % 1 > 0.5], axis=0)) == scenes.near(scenes.RED)


@pytest.mark.parametrize(("before", "after"), [(".fbx", ".glb"), (".glb", ".fbx")])
def test_a_clip_of_two_objects_keeps_its_name_and_its_length_in_another_format(tmp_path, before, after):
    scene = bpy.context.scene
    scene.name, scene.frame_start, scene.frame_end = "Open", 0, 48
    for obj in (scenes.add(), scenes.add("monkey")):
        for frame in (0, 48):
            obj.location.z = frame / 48
            obj.keyframe_insert("location", frame=frame)
    source, output = str(tmp_path / f"in{before}"), tmp_path / f"out{after}"
    if before == ".fbx":
        bpy.ops.export_scene.fbx(filepath=source, bake_anim_use_all_actions=False, bake_anim_use_nla_strips=False)
        tree = readers.valid_gltf(paint(source, output))
        (clip,) = tree["animations"]
        times = tree["accessors"][clip["samplers"][0]["input"]]
        assert (clip["name"], *times["min"], *times["max"]) == ("Open", 0, 2)
        assert len({channel["target"]["node"] for channel in clip["channels"]}) == 2
    else:
        merged = {"export_animation_mode": "ACTIVE_ACTIONS", "export_nla_strips_merged_animation_name": "Open"}
        bpy.ops.export_scene.gltf(filepath=source, **merged)
        assert readers.contents(paint(source, output))["Animation"][0] == ["Open", 0, 2]


@pytest.mark.parametrize("suffix", [".obj", ".fbx"])
def test_a_missing_map_that_would_lie_wrong_is_left_out_and_named(tmp_path, capfd, suffix):
    rich.build(tmp_path)
    source = rich.save(tmp_path / f"in{suffix}")
    (tmp_path / "normal.png").unlink()
    (back,) = files.read(paint(source, tmp_path / f"out{suffix}"))
    assert re.search(r'were left out: "normal', capfd.readouterr().out)
    assert len(materials.images_in(back.active_material)) == 2
