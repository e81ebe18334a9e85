"""Whole town jobs, with the bundled model."""

import io
import shlex

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso import cli
from gesso.features.town import record
from gesso.features.town.ui.panel import GESSO_OT_generate_town
from gesso.jobs import scheduler
from gesso.scene.geometry import meshes
from gesso_backend.core.gltf import Document
from gesso_backend.core.towns.ground_plans import BUILDING, GROUND, ROAD, WATER
from tests.support import files, scenes
from tests.support.towns import classes_under, curve


def square(name, x, y, half):
    return curve(name, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half + (x, y), closed=True)


def of_class(objects, name):
    return [obj for obj in objects if obj[record.CLASS] == name]


def shapes(objects):
    return {
        obj.name: (tuple(obj.matrix_world.translation), meshes.positions(obj.data).tobytes())
        for obj in objects
        if obj.data
    }


def ground_area(objects):
    ground = (obj for obj in objects if obj[record.CLASS] not in ("town", "building", "tree"))
    return sum(face.area for obj in ground for face in obj.data.polygons if face.normal.z > 0.5)


def test_it_makes_a_blockout_at_the_cursor_that_its_recipe_makes_again_and_one_undo_removes():
    bpy.context.scene.cursor.location = 500, 20, 3
    bpy.ops.ed.undo_push()
    before = scenes.state()
    result = gesso.town((88, 64), "terraces", seed=1, trees=4)
    root, *pieces = result.objects
    assert (root[record.CLASS], root.location[:]) == ("town", (500, 20, 3))
    assert ground_area(pieces) == pytest.approx(88 * 64)
    assert len(of_class(pieces, "building")) > 3
    assert len(of_class(pieces, "road")) == 1
    assert len({tree.data for tree in of_class(pieces, "tree")}) == 1 < len(of_class(pieces, "tree"))
    assert all(obj.data.uv_layers and obj.material_slots and not obj.data.validate() for obj in pieces)
    made, recipe = shapes(pieces), result.recipe
    bpy.ops.ed.undo()
    assert scenes.state() == before
    assert shapes(gesso.town(recipe=recipe).objects) == made


def test_it_follows_curves_wherever_they_are_and_in_any_units():
    bpy.context.scene.unit_settings.scale_length = 0.5
    road = curve("Lane", [(900, -80), (980, -20), (1100, 80)], kind="NURBS")
    drawn = [road, square("Lake", 940, 50, 16), square("keep out", 1060, -45, 24)]
    along = np.array([vertex.co[:2] for vertex in road.to_mesh().vertices])
    pieces = gesso.town((112, 96), "dense low", drawn, seed=2, trees=0.5).objects
    assert set(classes_under(along)) <= {"road", "bridge"}
    spots = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    assert set(classes_under(spots * 12 + (940, 50))) == {"water"}
    assert set(classes_under(spots * 20 + (1060, -45))) == {"ground"}
    assert of_class(pieces, "building")


def test_it_follows_a_picture(tmp_path):
    picture = np.full((32, 32, 4), 0, np.uint8)
    picture[4:8], picture[20:, :8], picture[20:, 24:] = (0, 0, 0, 255), (30, 90, 230, 255), (255, 0, 0, 255)
    Image.fromarray(picture).save(tmp_path / "plan.png")
    classes = record.plan_of(gesso.town(64, plan=tmp_path / "plan.png", seed=1).objects[0]).classes
    assert [set(part.flat) for part in (classes[9:15], classes[42:, :14], classes[42:, 50:])] == [
        {ROAD},
        {WATER},
        {GROUND},
    ]
    assert classes_under([(0, 20)]) == ["road"]


def test_extending_leaves_the_old_part_identical_and_goes_on_with_its_road_and_style():
    first = gesso.town(48, "dense low", curve("Road", [(-60, 0), (60, 0)]), seed=1)
    root = first.objects[0]
    assert "The curves span 120 by 0 m" in first.notes[0]
    root.rotation_euler.z = 1
    for side, bounds in (("west", (-56, -24, 24, 24)), ("north", (-56, -24, 24, 40))):
        bpy.context.view_layer.update()
        old, plan = shapes(root.children), record.plan_of(root)
        result = gesso.town((32, 16), extend=root.children[0], side=side, seed=2)
        assert result.objects[0] == root
        assert old.items() < shapes(result.objects).items()
        assert record.area_of(root).bounds == bounds
        kept = record.plan_of(root).over(plan.area)
        assert (kept.classes == plan.classes).all()
        assert (kept.heights == plan.heights).all()
        assert ground_area(result.objects) == pytest.approx(record.plan_of(root).classes.size)
    assert record.plan_of(root).classes[40, 28] == ROAD
    assert result.recipe["options"]["style"] == "dense low"
    used = {slot.material for obj in of_class(result.objects, "building") for slot in obj.material_slots}
    assert len(used) == len({material[record.CLASS] for material in used}) > 3


def test_facades_have_windows_in_a_file_too_unless_details_are_off(tmp_path):
    plain = of_class(gesso.town(48, "dense low", seed=1, details=False).objects, "building")
    assert {face.material_index for obj in plain for face in obj.data.polygons} <= {0, 1, 2}
    assert (len({slot.material for obj in plain for slot in obj.material_slots}), len(bpy.data.images)) == (3, 0)
    gesso.town(48, "dense low", seed=1)
    files.write(tmp_path / "town.glb")
    written = Document.read(tmp_path / "town.glb")
    facade = next(each for each in written.json["materials"] if each["name"].endswith("windows_white"))
    texture = facade["pbrMetallicRoughness"]["baseColorTexture"]
    assert texture["extensions"]["KHR_texture_transform"]["scale"] == pytest.approx([1 / 3, 1 / 3])
    picture = Image.open(io.BytesIO(written.image(written.json["textures"][texture["index"]]["source"])))
    assert max(picture.getpixel((50, 50))[:3]) < 100 < min(picture.getpixel((10, 50))[:3])


def test_redoing_changes_only_its_area_and_keeps_what_the_artist_added():
    root = gesso.town(88, "dense low", seed=1).objects[0]
    marker = scenes.add("plane", "Marker", size=48, location=(4, 0, -9))
    spans = {
        obj: np.abs(meshes.positions(obj.data) + obj.location - marker.location)[:, :2].max()
        for obj in of_class(root.children, "building")
    }
    inside, outside = [obj for obj in spans if spans[obj] < 24], shapes(obj for obj in spans if spans[obj] > 24.1)
    sign = scenes.add("cube", "Sign", location=(0, 0, -20))
    sign.parent = inside[0]
    bpy.context.view_layer.update()
    place, before = sign.matrix_world.copy(), record.plan_of(root).classes
    gone = shapes(inside)

    result = gesso.town(redo=root, area=marker, seed=5)
    assert result.recipe["options"]["area"] == [-20, -24, 28, 24]
    assert outside.items() <= shapes(result.objects).items()
    assert not gone.items() & shapes(result.objects).items()
    assert ground_area(result.objects) == pytest.approx(88 * 88)
    changed = record.plan_of(root).classes != before
    assert changed.sum() == changed[20:68, 24:72].sum() > 0
    assert sign.matrix_world == place


def test_an_area_can_be_any_two_corners():
    result = gesso.town(redo=gesso.town(24, seed=1), area=(9.2, -8.5, -9, 10), seed=1)
    assert result.recipe["options"]["area"] == [-9, -9, 10, 10]


@pytest.mark.slow
def test_trees_are_copies_of_the_artists_own_with_their_children():
    trunk, crown = scenes.add("cube", "Trunk", location=(99, 0, 0)), scenes.add("cube", "Crown", location=(0, 0, 4))
    crown.parent, own = trunk, bpy.data.collections.new("Oaks")
    own.objects.link(trunk)
    trees = of_class(gesso.town(64, "suburb", seed=1, trees=4, tree_collection=own).objects, "tree")
    assert {tree.data for tree in trees} == {trunk.data, crown.data}
    for tree in (tree for tree in trees if tree.data == crown.data):
        assert tree.matrix_world.translation[:2] == pytest.approx(tree.parent.location[:2])
        assert max(map(abs, tree.parent.location)) < 32
    assert [*own.objects] == [trunk]


@pytest.mark.slow
def test_gesso_material_replaces_a_classs_material():
    pieces = gesso.town(32, plan=curve("Road", [(-20, 0), (20, 0)]), seed=1).objects
    gesso.material("red brick", objects=of_class(pieces, "road"), size=64)
    assert [obj[record.CLASS] for obj in pieces if gesso.takes(obj)] == ["road"]


@pytest.mark.slow
def test_the_command_reads_curves_extends_a_file_and_writes_voxels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curve("Road", [(-40, 0), (40, 0)])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "streets.blend"))
    for line in (
        "town --from streets.blend --size 48x40 --style 'dense low' --seed 1 -o a.blend",
        "town --from a.blend --side south --size 16 --seed 1 -o b.npz",
    ):
        assert cli.main(shlex.split(line)) == 0
    with np.load("b.npz") as file:
        voxels, names = file["voxels"], file["classes"]
        assert (voxels.shape[1:], file["origin"].tolist()) == ((56, 48), [-24, -36, -1])
        assert set(names[voxels[0, 36]]) == {"road"}
        assert ((voxels[1:] == BUILDING + 1).sum(0) == file["heights"]).all()
        assert set(names[voxels[1]].flat) == {"air", "building"}
    files.read(tmp_path / "a.blend")
    gesso.export_voxels(bpy.data.objects["dense_low"], "a.npz")
    with np.load("a.npz") as file:
        assert (file["voxels"][0] == voxels[0, 16:]).all()


def test_the_command_takes_numbers_with_spaces_or_a_leading_minus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in ("town --size 24 20 -o a.blend", "town --from a.blend --area -9,-9,9,9 -o b.blend"):
        assert cli.main([*line.split(), "--seed", "1"]) == 0
    options = [recipe["options"] for recipe in record.recipes_of(bpy.data.objects["old_town"])]
    assert (options[0]["size"], options[1]["area"]) == ([24, 20], [-9, -9, 9, 9])


def test_the_panel_makes_a_town_and_extends_it(registered):
    settings = bpy.context.scene.gesso_town
    settings.size, settings.style = (32, 24), "village"
    for width in (32, 64):
        assert not GESSO_OT_generate_town.why_disabled(bpy.context)
        bpy.ops.gesso.generate_town()
        settings.town = (result := scheduler.jobs[-1].result()).objects[0]
        assert record.area_of(settings.town).shape == (24, width)
    settings.style = "suburb"
    settings.refill(result.recipe["options"])
    assert settings.style == "village"


@pytest.mark.slow
def test_a_cancelled_job_adds_nothing_and_one_whose_town_has_gone_is_held():
    root = gesso.town(16, seed=1).objects[0]
    before = scenes.state()
    gesso.town(2048, wait=False).cancel()
    assert scenes.state() == before
    job = gesso.town(16, extend=root, wait=False)
    bpy.data.objects.remove(root)
    with pytest.raises(gesso.GessoError, match="deleted"):
        job.result()
    assert record.area_of(job.apply().objects[0]).bounds == (8, -8, 24, 8)


def test_bad_input_is_refused_and_adds_nothing(tmp_path):
    town, cube, far = gesso.town(16, seed=1), scenes.add("cube"), curve("Road", [(900, 0), (990, 0)])
    Image.new("RGB", (8, 8), "white").save(tmp_path / "blank.png")
    before = scenes.state()
    for given, message in [
        ({"size": 100_000}, "from 16 to 4096"),
        ({"style": "gothic"}, "one of downtown"),
        ({"plan": cube}, "neither a curve"),
        ({"plan": []}, "no curves"),
        ({"plan": tmp_path / "absent.png"}, "absent.png"),
        ({"plan": tmp_path / "blank.png"}, "Draw in black"),
        ({"extend": cube}, "no town"),
        ({"extend": town, "plan": far}, "Move the curves"),
        ({"extend": town, "redo": town}, "both"),
        ({"redo": town}, "no area"),
        ({"redo": town, "area": (100, 100, 200, 200)}, "covers less"),
        ({"redo": town, "area": "8,8,-8,-8"}, "in the order"),
        ({"redo": town, "area": (0, 0, 8, float("nan"))}, "whole number"),
        ({"area": (0, 0, 50, 50)}, "no town"),
        ({"tree_collection": "Pines"}, "no collection"),
        ({"model": "sdxl"}, "no town model"),
    ]:
        with pytest.raises(gesso.GessoError, match=message):
            gesso.town(**given)
    assert scenes.state() == before


@pytest.mark.slow
def test_a_batch_makes_towns_and_follows_the_open_files_curves(tmp_path):
    road = curve("Road", [(-40, 0), (40, 0)])
    rows = [{"name": "plain", "format": "fbx"}, {"name": "drawn", "input": [road], "format": "npz"}]
    for expected in (["done", "done"], ["kept", "done"]):
        report = gesso.batch([row | {"kind": "town", "size": "48 x 32", "seed": 1} for row in rows], tmp_path)
        assert (report.errors, [str(row.state) for row in report.rows]) == ({}, expected)
        road.data.bevel_depth = 6
    with np.load(tmp_path / "drawn.npz") as file:
        assert (file["plan"][10:22] == ROAD + 1).all()
