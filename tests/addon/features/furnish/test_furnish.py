"""Whole furnish jobs, with the bundled model."""

import itertools

import bpy
import numpy as np
import pytest
import shapely
from mathutils import Euler, Matrix

import gesso
from gesso import cli
from gesso.features.furnish import names, record, sources
from gesso.features.furnish.floors import find_floor
from gesso.features.furnish.stand_ins import stand_in
from gesso.jobs import scheduler
from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.features.furnish.spec import FurnishOptions
from gesso_backend.features.furnish.survey import survey
from tests.support import files, scenes
from tests.support.floors import (
    L_SHAPE,
    add_box,
    add_floor,
    add_mesh,
    add_walls,
    footprint,
    layout,
    of_class,
    points_of,
    rectangle,
)

BOXES = {"seed": 1, "parts": False}
FEW = BOXES | {"fullness": 0}  # for tests to which the lesser pieces add nothing


def assert_fits(pieces, outline, space=None):
    spans = [points_of(piece, space)[:, 2] for piece in pieces]
    solids = [(footprint(piece, space), z.min(), z.max()) for piece, z in zip(pieces, spans, strict=True)]
    assert min(bottom for _, bottom, _ in solids) == pytest.approx(0, abs=1e-3)
    assert all(shapely.Polygon(outline).buffer(0.015).covers(shape) for shape, _, _ in solids)
    for (one, bottom, top), (other, low, high) in itertools.combinations(solids, 2):
        assert min(top, high) - max(bottom, low) < 0.01 or not one.buffer(-0.01).intersects(other)


def test_it_furnishes_any_outline_and_its_recipe_does_so_again_after_one_undo():
    floor = add_floor(L_SHAPE)
    bpy.ops.ed.undo_push()
    before, own = scenes.state(), scenes.artists_data(floor)
    result = gesso.furnish(floor, "bedroom", seed=1)
    assert_fits(result.objects, L_SHAPE)
    assert len(result.objects) >= 8
    (bed,) = of_class(result.objects, "bed")
    assert min(footprint(bed).distance(footprint(each)) for each in of_class(result.objects, "side table")) < 0.3
    parts = targets.meshes_among(bed.parent.children_recursive)
    assert all(obj.data.uv_layers and obj.material_slots and not obj.data.validate() for obj in parts)
    assert scenes.artists_data(floor) == own
    assert "No door was found" in result.notes[0]
    made, recipe = layout(result.objects), result.recipe
    bpy.ops.ed.undo()
    assert scenes.state() == before
    assert layout(gesso.furnish(recipe=recipe).objects) == made


def test_shapes_fill_the_boxes_exactly_and_stay_editable():
    def sizes(pieces):
        return np.array([np.ptp(points_of(piece, piece.matrix_world), axis=0) for piece in pieces])

    boxes = gesso.furnish(floor := add_floor(rectangle(3, 3)), **FEW).objects
    shapes = gesso.furnish(floor, **FEW | {"parts": True}).objects
    assert sizes(shapes) == pytest.approx(sizes(boxes), abs=0.01)
    (bed,) = of_class(shapes, "bed")
    assert len(bed.children) > 2
    gesso.reshape(bed, width=0.8)
    assert sizes([bed])[0, 0] == pytest.approx(0.8, abs=0.01)
    assert set(gesso.assemble(source=bed, reroll="all", seed=2).objects) == {bed, *bed.children}
    assert sizes([bed])[0, 0] == pytest.approx(0.8, abs=0.01)


def test_rerolling_a_piece_keeps_its_parts_and_the_artists_edits_as_a_take():
    (bed,) = of_class(gesso.furnish(add_floor(rectangle(3, 3)), **FEW | {"parts": True}).objects, "bed")
    parts, program = set(bed.children), gesso.shape_program(bed)
    bed.children[0].modifiers.new("Mine", "SUBSURF")
    rerolled = gesso.assemble(source=bed, reroll="all", seed=2)
    assert not parts & set(bed.children)
    first, second = gesso.takes(bed)
    assert [second] == rerolled.takes
    gesso.show_take(bed, first)
    assert (set(bed.children), gesso.shape_program(bed)) == (parts, program)
    assert any("Mine" in part.modifiers for part in parts)


def test_without_a_floor_it_adds_one_whose_door_a_later_job_finds():
    bpy.context.scene.cursor.location = 10, 0, 0
    first = gesso.furnish(room="bathroom", width=2, depth=3, **FEW)
    assert_fits(first.objects, np.add(rectangle(2, 3), (9, -1.5)))
    second = gesso.furnish(first.objects, **FEW)
    assert (second.notes, len(gesso.takes(second.objects))) == ([], 2)


def test_every_stand_in_fills_its_box():
    for name in CLASSES:
        mesh = stand_in(name, np.array([2, 4, 3]), is_box=False)
        points, uvs = meshes.positions(mesh), meshes.uv_maps(mesh)[None]
        assert (*points.min(0), *points.max(0)) == pytest.approx((-1, -2, 0, 1, 2, 3), abs=1e-5)
        assert (not mesh.validate(), uvs.min() > 0, uvs.max() < 1) == (True, True, True)


def test_the_floor_may_have_any_height_rotation_scale_and_units():
    bpy.context.scene.unit_settings.scale_length = 0.01
    floor = add_floor(np.divide(L_SHAPE, (2, -4)))
    place = Matrix.LocRotScale((900, -400, 350), Euler((0.3, 0, 1)), None)
    floor.matrix_world = place @ Matrix.Diagonal((200, -400, 7, 1))
    assert_fits(gesso.furnish(floor, "living room", **FEW).objects, L_SHAPE, place @ Matrix.Scale(100, 4))


@pytest.mark.parametrize(
    ("heights", "expected"), [((0, 0.2), 0.2), ((0, 3), 0), ((-0.3, 0, 2.6, 2.9), 0)], ids=["slab", "box", "thick room"]
)
def test_the_floor_is_found_among_a_meshs_faces(heights, expected):
    points = [(x, y, z) for z in heights for x, y in rectangle(4, 5)]
    obj = add_mesh("Room", points, np.arange(len(points)).reshape(-1, 4).tolist())
    floor = find_floor([(obj, obj.matrix_world)])
    assert (*floor.place.translation, *floor.size) == pytest.approx((2, 2.5, expected, 4, 5))


def test_it_keeps_clear_of_holes_in_walls_named_or_told_doors_and_the_artists_objects():
    room = add_walls(rectangle(5, 6), {0: (2, 3, 0, 2.1), 1: (1, 5, 0.6, 2)}, "Room", has_floor=True)
    add_box("SM_Door_01", (-0.05, 1, 0), (0.05, 2, 2))
    add_box("Pillar", (2.3, 3, 0), (2.7, 3.4, 2.6))
    add_box("Crate", (0, 5, 0), (1, 6, 0.8))
    add_box("Rug", (1, 1, 0), (4, 4, 0.01))
    targets.link(marker := bpy.data.objects.new("Way out", None))
    marker.location = 3.5, 6, 0
    clear = [(2.05, 0, 2.95, 0.6), (0, 1, 0.6, 2), (3.1, 5.4, 3.9, 6), (2.3, 3, 2.7, 3.4), (0, 5, 1, 6)]
    result = gesso.furnish(room, "living room", doors=marker, takes=2, **BOXES)
    assert result.notes == []
    root = result.objects[0].parent
    for take in reversed(result.takes):
        gesso.show_take(result.objects, take)
        pieces = record.shown_pieces(root)
        assert len(pieces) > 8
        for piece in (piece for piece in pieces if points_of(piece)[:, 2].min() < 0.7):
            assert not footprint(piece).buffer(-0.005).intersects(shapely.union_all(shapely.box(*np.transpose(clear))))
            assert points_of(piece)[:, 2].max() < 1 or not footprint(piece).intersects(shapely.box(4.7, 1.1, 5, 4.9))


def test_a_gap_in_a_wall_of_blocks_is_a_window_and_a_bed_next_door_does_not_count():
    floor = add_floor(rectangle(4, 4))
    for left, right, bottom, top in (0, 1, 0, 2.6), (1, 3, 0, 0.9), (1, 3, 2.1, 2.6), (3, 4, 0, 2.6):
        add_box("Cube", (left, -0.2, bottom), (right, 0, top))
    add_box("Bed", (4.2, 0, 0), (5.2, 2, 0.6))
    found = find_floor([(floor, floor.matrix_world)])
    openings = survey(sources.read_room([floor], found, {}, FurnishOptions()), "bedroom").plan.openings
    assert sorted(openings.classes) == ["no wall"] * 3 + ["window"]
    assert of_class(gesso.furnish(floor, **FEW).objects, "bed")


def test_the_artists_own_bed_is_not_added_again_and_gets_a_side_table():
    floor, bed = add_floor(rectangle(4, 4.5)), add_box("Bed", (1.2, 2.4, 0), (2.8, 4.5, 0.9))
    pieces = gesso.furnish(floor, keep=[bed], **FEW).objects
    assert not of_class(pieces, "bed")
    assert footprint(of_class(pieces, "side table")[0]).distance(shapely.box(1.2, 3.8, 2.8, 4.5)) < 0.3


def test_keeping_rerolling_and_adding_make_takes_that_keep_the_artists_edits(tmp_path):
    first = gesso.furnish(floor := add_floor(rectangle(4, 5)), "living room", **BOXES)
    (sofa,), (television,) = (of_class(first.objects, name) for name in ("sofa", "television"))
    second = gesso.furnish(floor, keep=[sofa.children[0], television], seed=2, parts=False)
    assert second.recipe["options"]["room"] == "living room"
    kept = set(first.objects) & set(second.objects)
    assert sorted(piece["gesso_class"] for piece in kept) == ["sofa", "television", "tv stand"]
    assert_fits(second.objects, rectangle(4, 5))
    third = gesso.furnish(second.objects, add="house plant", seed=3)
    assert [piece["gesso_class"] for piece in set(third.objects) ^ set(second.objects)] == ["house plant"]
    assert gesso.takes(third.objects) == first.takes + second.takes + third.takes

    with pytest.raises(gesso.GessoError, match="not in the take that this room shows"):
        gesso.furnish(floor, keep=of_class(first.objects, "coffee table"))
    gesso.show_take(of_class(first.objects, "coffee table"), first.takes[0])
    assert record.shown_pieces(sofa.parent) == first.objects
    of_class(first.objects, "coffee table")[0].location.x += 0.1
    edited, name = layout(first.objects), sofa.parent.name
    gesso.show_take(sofa.parent, third.takes[0])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "room.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "room.blend"))
    gesso.delete_take(root := bpy.data.objects[name], *second.takes, *third.takes)
    assert layout(record.shown_pieces(root)) == edited
    assert set(bpy.data.objects) == set(bpy.context.scene.objects)


def test_a_duplicate_of_a_room_has_takes_of_its_own():
    result = gesso.furnish(add_floor(rectangle(4, 5)), takes=2, **BOXES)
    root, first = result.objects[0].parent, layout(result.objects)
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.duplicate()
    twin = next(obj for obj in bpy.context.selected_objects if record.root_of(obj) == obj)
    gesso.show_take(root, result.takes[1])
    second = layout(record.shown_pieces(root))
    gesso.delete_take(root, result.takes[0])
    assert sorted(layout(record.shown_pieces(twin))) == sorted(first) != sorted(second)
    gesso.show_take(twin, result.takes[1])
    assert [sorted(layout(record.shown_pieces(each))) for each in (root, twin)] == [sorted(second)] * 2


def test_deleting_a_take_spares_what_the_artist_has_put_on_its_furniture():
    (floor := add_floor(rectangle(4, 5))).location.x = 3
    result = gesso.furnish(floor, takes=2, **BOXES)
    root, (bed,) = result.objects[0].parent, of_class(result.objects, "bed")
    (toy := add_box("Toy", (0, 0, 1), (0.1, 0.1, 1.1))).parent = bed
    bpy.context.view_layer.update()
    place = np.array(toy.matrix_world)
    gesso.show_take(root, result.takes[1])
    assert not toy.users_scene
    gesso.delete_take(root, result.takes[0])
    assert set(bpy.data.objects) == set(bpy.context.scene.objects)
    assert np.array(bpy.context.scene.objects["Toy"].matrix_world) == pytest.approx(place, abs=1e-5)


def test_only_the_layout_that_is_shown_is_exported(tmp_path):
    result = gesso.furnish(floor := add_floor(rectangle(4, 5)), takes=2, **BOXES)
    gesso.export([floor, result.objects[0].parent], tmp_path / "room.glb")
    scenes.reset()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "room.glb"))
    assert len(bpy.data.meshes) == 1 + len(result.objects)


def test_it_places_linked_copies_of_the_assets_that_fit_at_their_own_size():
    floor, assets = add_floor(rectangle(3, 3.4)), bpy.data.collections.new("Furniture")
    sizes = {
        "BedKing": (3.2, 3.5, 1),
        "bed_90.001": (1, 2, 0.7),
        "Nightstand": (0.2, 0.2, 0.25),
        "Gizmo": (1, 1, 1),
    }
    for name, size in sizes.items():
        assets.objects.link(add_box(name, (0, 0, 0), size))
    bpy.data.objects["Nightstand"].scale = 2, 2, 2
    result = gesso.furnish(floor, assets=assets, **FEW)
    assert_fits(result.objects, rectangle(3, 3.4))
    for name, asset, size in ("bed", "bed_90.001", (1, 2, 0.7)), ("side table", "Nightstand", (0.4, 0.4, 0.5)):
        piece = of_class(result.objects, name)[0]
        assert piece.children[0].data == bpy.data.objects[asset].data
        assert np.ptp(points_of(piece, piece.matrix_world), axis=0) == pytest.approx(size, abs=1e-4)
    assert "Gizmo" in result.notes[0]


def test_names_are_read_by_their_words():
    expected = {"SM_TableLamp_02": "desk lamp", "Floor Lamp.001": "floor lamp", "bedside_table": "side table"}
    expected |= {"Bedroom": None, "TVStand": "tv stand", "Dining Chairs": "chair", "Kitchen floor": "floor"}
    expected |= {"Outdoor": None, "Wall_Door_01": None, "night stand": "side table"}
    assert {name: names.meaning_of(name) for name in expected} == expected


def test_bad_input_is_refused_and_adds_nothing():
    def floor(name, width, depth):
        return add_floor(np.add(rectangle(width, depth), (0, 10 * len(bpy.data.objects))), name)

    good, tiny, huge, flattened = floor("A", 2, 2), floor("B", 0.3, 0.3), floor("C", 4000, 5), floor("D", 4, 4)
    flattened.scale.x = 0
    bent = add_mesh("Bent", [(0, 0, 0), (4, 0, 1), (4, 4, 0), (0, 4, 1)], [range(4)])
    bent.location.x = -20
    before = scenes.state()
    for given, message in [
        ({"floor": tiny}, "too small"),
        ({"floor": huge}, "4,000 by 5 m"),
        ({"floor": flattened}, "no area"),
        ({"floor": bent}, "no flat floor"),
        ({"floor": good, "room": "garage"}, "one of bathroom, bedroom"),
        ({"floor": good, "assets": "Absent"}, "no collection"),
        ({"floor": tiny, "add": "sofa"}, "no place for one more sofa"),
        ({"floor": []}, "no objects"),
        ({"keep": good}, "no floor"),
        ({"width": 5000}, "from 1 to 30"),
    ]:
        with pytest.raises(gesso.GessoError, match=message):
            gesso.furnish(**given)
        assert scenes.state() == before


def test_a_cancelled_job_adds_nothing_and_one_whose_floor_has_moved_is_held():
    floor = add_floor(rectangle(3, 3))
    before = scenes.state()
    gesso.furnish(floor, takes=16, wait=False).cancel()
    assert scenes.state() == before
    job = gesso.furnish(floor, "bathroom", wait=False, **FEW)
    floor.location.x = 1
    with pytest.raises(gesso.GessoError, match="moved or deleted"):
        job.result()
    assert of_class(job.apply().objects, "toilet")


@pytest.mark.usefixtures("registered")
def test_the_tab_furnishes_the_selected_floor_and_keeps_the_selected_pieces():
    def click(operator, **properties):
        operator(**properties)
        scheduler.jobs[-1].result()
        return record.shown_pieces(record.root_on([floor]))

    floor = add_floor(rectangle(2.5, 3))
    assert not bpy.ops.gesso.furnish.poll()
    floor.select_set(True)
    settings = bpy.context.scene.gesso_furnish
    settings.room, settings.use_seed = "bathroom", True
    (toilet,) = of_class(first := click(bpy.ops.gesso.furnish), "toilet")
    floor.select_set(False)
    toilet.children[0].select_set(True)
    assert set(second := click(bpy.ops.gesso.furnish)) & set(first) == {toilet}
    assert len(click(bpy.ops.gesso.add_piece, add="any")) == len(second) + 1


def test_the_command_furnishes_a_file_and_writes_the_room_with_it(tmp_path):
    add_floor(rectangle(3, 4))
    add_walls(rectangle(3, 4), {0: (0.2, 1.1, 0, 2.1)})
    files.write(tmp_path / "room.glb")
    words = ["furnish", "--from", str(tmp_path / "room.glb"), "--room", "kitchen", "--model", "starter", "--seed", "1"]
    assert cli.main([*words, "-o", str(tmp_path / "kitchen.glb")]) == 0
    scenes.reset()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "kitchen.glb"))
    assert {"Floor", "Walls", "kitchen", "sink", "stove", "fridge"} <= set(bpy.data.objects.keys())


@pytest.mark.slow
def test_a_batch_furnishes_the_open_files_floors(tmp_path):
    floor = add_floor(L_SHAPE)
    rows = [{"name": "own", "input": [floor], "room": "kitchen"}, {"name": "plain", "width": 3, "format": "fbx"}]
    for expected in (["done", "done"], ["done", "kept"]):
        report = gesso.batch([row | {"kind": "furnish", "seed": 1} for row in rows], tmp_path)
        assert (report.errors, [str(row.state) for row in report.rows]) == ({}, expected)
        floor.data.vertices[0].co.x -= 1
