"""Whole assemble jobs with the bundled model, and editing what they make."""

import re

import bpy
import numpy as np
import pytest

import gesso
from gesso import cli
from gesso.features.assemble import objects, record
from gesso.features.assemble.record import ShapeRecord
from gesso.jobs import scheduler
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.history import child_takes
from gesso_backend.core.errors import GessoError
from tests.support import ROOT, files, furniture, scenes


def points(parts):
    bpy.context.view_layer.update()
    return np.concatenate([evaluation.read_base(obj).positions for obj in parts if obj.data])


def shape_of(root):
    return {obj.name: points([obj]).round(5).tolist() for obj in root.children}


def corners(parts):
    """Each face corner's UV, place and material, in the order of the UVs."""
    rows = []
    for obj in parts:
        names = [obj.material_slots[face.material_index].name for face in obj.data.polygons for _ in face.vertices]
        places = (points([obj])[meshes.corner_vertices(obj.data)].round(4) + 0).tolist()
        rows += zip(meshes.uv_maps(obj.data)["Own"].tolist(), places, names, strict=True)
    return sorted(rows)


def of_role(root, role):
    program = ShapeRecord.of(root).program
    return [obj for obj in root.children if program.line(obj[record.LINE]).role == role]


def own_chair():
    return gesso.assemble(source=furniture.as_object(furniture.chair())).objects[0]


def test_it_makes_named_parts_at_the_cursor_that_its_recipe_makes_again_and_one_undo_removes():
    bpy.context.scene.cursor.location, bpy.context.scene.unit_settings.scale_length = (500, 20, 3), 0.01
    bpy.ops.ed.undo_push()
    before = scenes.state()
    result = gesso.assemble("chair", width=0.5, height=0.95, seed=1)
    root, *parts = result.objects
    assert (root.name, set(root.children)) == ("chair", set(parts))
    assert np.ptp(points(parts), axis=0)[[0, 2]] == pytest.approx((50, 95), abs=1e-3)
    assert meshes.base_of(points(parts)) == pytest.approx((500, 20, 3), abs=1e-3)
    left = next(obj for obj in of_role(root, "leg") if obj.name.endswith(".L"))
    assert bpy.data.objects[left.name[:-1] + "R"].data == left.data and left.location.x > 0
    assert {obj.active_material.name for obj in of_role(root, "leg")} == {"chair_leg"}
    assert "seat" in bpy.data.objects and "attached to" in gesso.shape_program(result)
    for mesh in {obj.data for obj in parts}:
        assert not mesh.validate() and 0 < meshes.uv_maps(mesh)[None].min() < meshes.uv_maps(mesh)[None].max() < 1
    made, recipe = shape_of(root), result.recipe
    bpy.ops.ed.undo()
    assert scenes.state() == before
    assert shape_of(gesso.assemble(recipe=recipe).objects[0]) == made


def test_a_copy_of_the_artists_mesh_keeps_its_place_uvs_and_materials_and_becomes_a_bench():
    source = furniture.as_object(furniture.chair())
    source.location, source.rotation_euler.z, source.scale = (3, 1, 0.5), 0.7, (-1, 1, 1)
    before = scenes.artists_data(source)
    root, *parts = gesso.assemble(source=source).objects
    assert (scenes.artists_data(source), corners(parts)) == (before, corners([source]))
    root.matrix_world.identity()
    root, *parts = gesso.reshape(root, 1.5, counts={"back2": 9})
    assert (len(parts), np.ptp(points(parts), axis=0)) == (17, pytest.approx((1.5, 0.45, 0.9), abs=1e-5))
    assert bpy.data.objects["leg.L"].dimensions[:] == pytest.approx((0.04, 0.04, 0.9), abs=1e-5)
    assert bpy.data.objects["back2.9"].dimensions[:2] == pytest.approx((0.025, 0.015), abs=1e-5)
    parts = gesso.reshape(root, 0.45, counts={"back2": 3})[1:]
    source.matrix_world.identity()
    assert [row[0] for row in corners(parts)] == [row[0] for row in corners([source])]


def test_each_part_keeps_the_layers_of_the_artists_mesh_and_which_are_active():
    mesh = (source := furniture.as_object(furniture.chair())).data
    mesh.uv_layers.new(name="Lightmap").active_render = True
    for name in ("Dirt", "Wear"):
        mesh.color_attributes.new(name, "FLOAT_COLOR", "POINT")
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = "Wear"
    source.vertex_groups.new(name="Soft").add(range(len(mesh.vertices)), 0.25, "REPLACE")
    mesh.shade_smooth()
    mesh.normals_split_custom_set_from_vertices([(0.6, 0, 0.8)] * len(mesh.vertices))
    mesh.vertices.add(1)
    for part in gesso.assemble(source=source).objects[1:]:
        own, colours = part.data, part.data.color_attributes
        assert (len(own.vertices), meshes.render_uv_map(own)) == (8, "Lightmap")
        assert (colours.keys(), colours.active_color_name, colours.default_color_name) == (
            ["Dirt", "Wear"],
            "Wear",
            "Wear",
        )
        assert part.vertex_groups["Soft"].weight(7) == 0.25
        assert np.allclose(meshes.values(own.corner_normals, "vector", np.float32, 3), (0.6, 0, 0.8), atol=0.01)


def test_the_twins_of_a_mirror_modifier_share_a_mesh():
    source = furniture.as_object([box for box in furniture.chair() if box[0][0] > 0.2])
    source.modifiers.new("Mirror", "MIRROR")
    seat = scenes.add("cube", "Seat", size=1, location=(0, 0, 0.435), scale=(0.45, 0.45, 0.03))
    parts = gesso.assemble("chair", [source, seat]).objects[1:]
    assert (len(parts), len({obj.data for obj in parts})) == (7, 4)
    assert np.ptp(points(parts), axis=0) == pytest.approx((0.45, 0.45, 0.9), abs=1e-5)


def test_sliders_need_no_backend_and_keep_the_artists_edits_and_leave_a_linked_duplicate_alone(registered):
    root = own_chair()
    seat, rail = bpy.data.objects["seat"], bpy.data.objects["rail.L"]
    twin, rail.location.z = seat.copy(), rail.location.z + 0.1
    bpy.data.objects.remove(bpy.data.objects["rail.R"])
    twin.parent = None
    scheduler.shut_down()
    root.gesso_size[0], root.gesso_thickness, root.gesso_counts[0] = 0.9, 1.5, 5
    assert np.ptp(meshes.positions(seat.data), axis=0) == pytest.approx((0.9, 0.45, 0.045))
    assert np.ptp(meshes.positions(twin.data), axis=0) == pytest.approx((0.45, 0.45, 0.03))
    assert (rail.location.z, len(root.children)) == (pytest.approx(0.25, abs=0.01), 12)
    root.gesso_size[0], root.gesso_counts[0] = 100, 0
    assert (root.gesso_size[0], root.gesso_counts[0], scheduler.backend.running) == (pytest.approx(1.35), 2, False)


def test_takes_switch_their_parts_and_sliders_and_a_duplicate_keeps_its_own():
    result = gesso.assemble("table", takes=3, seed=4)
    root, first = result.objects[0], shape_of(result.objects[0])
    assert [take.shown for take in result.takes] == [True, False, False]
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.duplicate()
    duplicate = bpy.data.objects["table.001"]
    gesso.show_take(duplicate, result.takes[1])
    assert shape_of(root) == first
    gesso.reshape(duplicate, 3)
    gesso.show_take(root, result.takes[1])
    assert np.ptp(points(duplicate.children)[:, 0]) == pytest.approx(3) != np.ptp(points(root.children)[:, 0])
    assert len(bpy.context.scene.objects) == 2 * len(root.children) + 2
    for holder in (root, duplicate):
        gesso.delete_take(holder, *result.takes[1:])
    assert shape_of(root) == first
    assert set(bpy.data.objects) == set(bpy.context.scene.objects)


def test_a_reroll_is_a_new_take_that_changes_only_what_is_chosen_and_not_locked():
    root = gesso.assemble("chair", seed=1).objects[0]
    first, backs = shape_of(root), {obj.name for obj in of_role(root, "back")}
    gesso.assemble(source=root, reroll="back", seed=2)
    second = shape_of(root)
    assert second != first and all(second[name] == first[name] for name in first.keys() - backs)
    assert {obj.active_material.name for obj in of_role(root, "back")} == {"chair_back"}
    gesso.lock_parts(seats := of_role(root, "seat"))
    names = [obj.name for obj in seats]
    with pytest.raises(GessoError, match="locked"):
        gesso.assemble(reroll=seats)
    gesso.assemble(source=root, reroll="all", seed=3)
    assert shape_of(root) != second and all(shape_of(root)[name] == first[name] for name in names)
    gesso.show_take(root, gesso.takes(root)[0])
    assert shape_of(root) == first


def test_completing_gives_a_table_top_legs_and_a_chair_its_deleted_back():
    top = furniture.as_object([((0, 0, 0.73), (1.5, 0.8, 0.04))], "Table")
    root, *parts = gesso.assemble(source=top, complete=True, seed=1).objects
    assert corners([bpy.data.objects["top"]]) == corners([top])
    assert len(parts) > 2 and points(parts)[:, 2].min() == pytest.approx(0, abs=0.01)
    root = gesso.assemble("chair", seed=1).objects[0]
    colour = of_role(root, "back")[0].active_material.diffuse_color[:]
    bpy.data.batch_remove(of_role(root, "back"))
    gesso.assemble(source=root, complete=True, seed=2)
    assert of_role(root, "back")[0].active_material.diffuse_color[:] == colour


def test_a_swapped_part_and_its_twin_take_the_artists_mesh_and_follow_the_sliders():
    root, cone = own_chair(), scenes.add("cone", "Cone")
    before = scenes.artists_data(cone)
    gesso.swap_part(left := bpy.data.objects["leg2.L"], cone)
    gesso.reshape(root, height=1.2)
    assert left.data == bpy.data.objects["leg2.R"].data != cone.data and len(left.data.vertices) == 33
    assert points([left])[:, 2].max() == pytest.approx(points([bpy.data.objects["seat"]])[:, 2].min(), abs=1e-5)
    assert (ShapeRecord.of(root).locked, scenes.artists_data(cone)) == (["leg2"], before)


def test_a_new_shape_has_the_row_that_is_counted():
    assert (
        sum(obj.get(record.LINE) == "shelf" for obj in gesso.assemble("shelf", counts={"shelf": 4}, seed=2).objects)
        == 4
    )


def test_prompts_paint_the_roles_apart():
    root, *parts = gesso.assemble("stool", seed=1).objects
    scenes.paint(parts, "blue", prompts={"stool_seat": "red"})
    others = set(parts) - set(seats := of_role(root, "seat"))
    assert scenes.colour(seats[0]) == pytest.approx(scenes.RED, abs=12)
    assert scenes.colour(max(others, key=lambda obj: (obj.dimensions.z, obj.name))) == pytest.approx(
        scenes.BLUE, abs=12
    )


def test_a_program_builds_its_parts_under_any_empty():
    program = ShapeRecord.of(gesso.assemble("shelf", seed=1).objects[0]).program
    bpy.context.scene.collection.objects.link(root := bpy.data.objects.new("Piece", None))
    assert len(objects.add_parts(root, program, 0)) == program.part_count
    assert np.ptp(points(gesso.reshape(root, 2))[:, 0]) == pytest.approx(2)
    gesso.assemble(source=root, height=1)
    assert len(root.children) == program.part_count


def test_a_take_can_replace_the_part_that_is_in_edit_mode():
    result = gesso.assemble("stool", takes=2, seed=1)
    bpy.context.view_layer.objects.active = result.objects[1]
    result.objects[1].select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")
    gesso.show_take(result.objects[0], result.takes[1])
    assert (bpy.context.mode, result.objects[1].name in bpy.context.scene.objects) == ("OBJECT", False)


def test_takes_survive_a_file_and_only_the_one_shown_is_exported(tmp_path):
    file = tmp_path / "lamps.blend"
    assert cli.main(["assemble", "lamp", "--takes", "2", "--seed", "1", "-o", str(file)]) == 0
    bpy.ops.wm.open_mainfile(filepath=str(file))
    gesso.show_take(root := bpy.data.objects["lamp"], gesso.takes(root)[1])
    assert len(root.children) == ShapeRecord.of(root).program.part_count
    size = np.ptp(points(root.children), axis=0)
    gesso.export([root, *root.children], tmp_path / "lamp.glb")
    files.read(tmp_path / "lamp.glb")
    assert np.ptp(points(bpy.context.scene.objects), axis=0) == pytest.approx(size, abs=1e-4)


def screws():
    return furniture.as_object([((x, y, 0), (0.5, 0.5, 0.5)) for x in range(50) for y in range(40)])


def damaged():
    root = own_chair()
    root[child_takes.STATE] = root[child_takes.STATE].replace("seat", "?", 1)
    return root


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"source": scenes.add("uv_sphere", "Ball")}, '"Ball" is all one piece'),
        (lambda: {"source": screws()}, "2,000 loose parts, and the limit is 500"),
        (lambda: {"source": scenes.add("plane")}, "is flat"),
        (lambda: {"source": scenes.add_camera((0, 0, 0), (0, 0, 0))}, "has no mesh"),
        (lambda: {"furniture": "piano"}, "armchair, bed, .* not 'piano'"),
        (lambda: {"counts": {"wing": 2}}, "No chair .* has a row of"),
        (lambda: {"width": -1}, "Width must be"),
        (lambda: {"reroll": "leg"}, "no source"),
        (lambda: {"source": own_chair(), "reroll": "wing"}, 'no part named "wing"'),
        (lambda: {"source": own_chair(), "counts": {"shelf": 3}}, "Its rows are back2"),
        (lambda: {"source": own_chair(), "counts": {"back2": 40}}, "from 2 to 9"),
        (lambda: {"source": damaged()}, "damaged"),
    ],
)
def test_bad_input_gets_a_clear_answer_and_changes_nothing(arguments, message):
    given = arguments()
    before = scenes.state()
    with pytest.raises(GessoError, match=message):
        gesso.assemble(**given)
    assert scenes.state() == before


def test_a_source_that_changes_during_the_job_holds_the_result_back():
    source = furniture.as_object(furniture.chair())
    job = gesso.assemble(source=source, wait=False)
    source.data.vertices[0].co.z += 0.2
    with pytest.raises(GessoError, match="changed or deleted"):
        job.result()
    assert len(bpy.data.objects) == 1
    job.cancel()


def test_the_command_makes_a_shape_and_changes_one_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    furniture.as_object(furniture.bookcase(), "Case")
    files.write(tmp_path / "case.glb")
    assert cli.main(["assemble", "--from", "case.glb", "--counts", "shelf:8", "-o", "case.blend"]) == 0
    assert cli.main(["assemble", "--from", "case.blend", "--width", "2", "-o", "wide.glb"]) == 0
    files.read(tmp_path / "wide.glb")
    parts = [obj for obj in bpy.context.scene.objects if obj.data]
    assert (len(parts), np.ptp(points(parts), axis=0)) == (10, pytest.approx((2, 0.3, 1.8), abs=1e-4))
    assert cli.main(["assemble", "lamp", "--height", "1.5", "--seed", "1", "-o", "lamp.glb"]) == 0
    files.read(tmp_path / "lamp.glb")
    assert np.ptp(points(bpy.context.scene.objects)[:, 2]) == pytest.approx(1.5, abs=1e-4)


def test_the_manuals_example_runs():
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/furniture.md").read_text("utf-8"))
    exec(example, {})
    assert np.ptp(points(bpy.data.objects["chair"].children)[:, 0]) == pytest.approx(1.4, abs=1e-4)


@pytest.mark.slow
def test_a_batch_makes_shapes_and_changes_the_artists(tmp_path):
    furniture.as_object(furniture.bookcase(), "Case")
    files.write(case := tmp_path / "case.glb")
    rows = [{"name": "sofa", "furniture": "sofa", "width": 2}, {"name": "wide", "input": str(case), "width": 2}]
    report = gesso.batch([row | {"kind": "assemble"} for row in rows], tmp_path / "made")
    assert report.errors == {}
    for row in report.rows:
        files.read(row.file)
        assert np.ptp(points(bpy.context.scene.objects)[:, 0]) == pytest.approx(2, abs=1e-4)
