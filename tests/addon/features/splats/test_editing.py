"""Importing, drawing, editing and exporting, in whichever form this Blender has."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
import torch
from mathutils import Euler, Matrix

import gesso
from benchmarks.cameras import as_cycles_sees
from gesso import GessoError, ui
from gesso.cli import main
from gesso.scene.splats import data
from gesso_backend.core.splats import files
from gesso_backend.core.splats.cloud import joined
from gesso_backend.images.colour import to_linear
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from tests.support import scenes
from tests.support.scenes import state
from tests.support.splats import (
    assert_alike,
    ball_of_splats,
    colours,
    covariances,
    parse_ply,
    random_splats,
    read_splats,
)

UPRIGHT = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


@pytest.fixture
def add(tmp_path):
    def imported(splats, name="in.ply", up="Z"):
        files.write(splats, tmp_path / name)
        return gesso.import_splats(tmp_path / name, up=up).objects[0]

    return imported


def test_moved_turned_scaled_and_merged_splats_are_exported_as_they_stand(add, tmp_path):
    long = replace(random_splats(3, 3), scales=np.tile([0.5, 0.05, 0.02], (3, 1)))
    sources = [long[:1], long[1:2].of_degree(1), long[2:]]
    objects = [add(each, f"{number}.ply", "auto") for number, each in enumerate(sources)]
    for obj, scale in zip(objects, [(2, 2, 2), (-1, 1, 1), (0.5, -3, 1)], strict=True):
        obj.location, obj.rotation_euler, obj.scale = (1, -2, 3), (0.3, 1.1, -2 * scale[0]), scale
    objects[1].parent = objects[0]
    for name in ("a.ply", "b.ply"):
        gesso.export_splats(objects if name == "a.ply" else objects[::-1], tmp_path / name)
    assert (tmp_path / "a.ply").read_bytes() == (tmp_path / "b.ply").read_bytes()

    for obj, source, mean, covariance, harmonics in zip(objects, sources, *parse_ply(tmp_path / "a.ply"), strict=True):
        linear, shift = np.split(UPRIGHT.T @ np.array(obj.matrix_world)[:3], [3], 1)
        assert np.allclose(mean, linear @ source.means[0] + shift[:, 0], atol=1e-4)
        assert np.allclose(covariance, linear @ covariances(source.scales, source.rotations) @ linear.T, atol=1e-4)
        for direction in np.random.default_rng(0).normal(size=(9 * (obj != objects[2]), 3)):
            assert np.allclose(
                colours(harmonics[None], linear @ direction), colours(source.sh_coeffs, direction), atol=1e-4
            )


@pytest.mark.parametrize("name", ["a.ply", "a.splat", "a.spz"])
@pytest.mark.parametrize("up", ["auto", "-X"])
def test_an_untouched_import_comes_out_as_it_came_in(add, tmp_path, name, up):
    obj = add(random_splats(50, 2), name, up)
    axis = {"auto": (0, 1, 0) if name == "a.spz" else (0, -1, 0), "-X": (-1, 0, 0)}[up]
    assert np.allclose(np.array(obj.matrix_world)[:3, :3] @ axis, (0, 0, 1), atol=1e-6)
    (file,) = gesso.export_splats(obj, tmp_path / "new folder" / name).files
    before, after = read_splats(tmp_path / name)[0], read_splats(file)[0]
    assert np.array_equal(after.means, before.means)
    assert_alike(after, before, 2e-3 if name == "a.splat" else 1e-5)


def test_an_instanced_collection_is_exported_where_it_shows(add, tmp_path):
    collection = bpy.data.collections.new("Kit")
    collection.objects.link(add(splats := random_splats(4)))
    collection.instance_offset = 0, 0, 1
    for x in (5, 9):
        bpy.ops.object.collection_instance_add(collection="Kit", location=(x, 0, 0))
    gesso.export_splats([obj for obj in bpy.data.objects if obj.is_instancer], tmp_path / "a.ply", up="Z")
    assert_alike(read_splats(tmp_path / "a.ply")[0], joined([splats.scale_translate(1, (x, 0, -1)) for x in (5, 9)]))


@pytest.mark.parametrize("native", [True, False])
def test_cycles_draws_a_saved_file_as_our_renderer_does(add, tmp_path, monkeypatch, native):
    if native and not data.is_native():
        pytest.skip("needs Blender 5.3")
    monkeypatch.setattr(data, "is_native", lambda: native)
    splats = joined([ball_of_splats(400).scale_translate(0.6, 0), random_splats(30, 3 * native, size=0.06)])
    obj = add(splats)
    obj.matrix_world = matrix = Matrix.LocRotScale((0.1, 0, 0), Euler((0.5, 0, 1)), (1, -1, 1))
    assert obj.type == ("POINTCLOUD" if native else "MESH")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert_alike(data.read(bpy.data.objects[0]), splats)

    camera, gaussians = Camera(20, 10, 2.6), Gaussians.from_numpy(splats.transformed(np.array(matrix)), "cpu")
    expected = render(gaussians, camera, 64, to_linear(gaussians.colours(camera.axes("cpu")[2])))
    assert -10 * torch.mean((as_cycles_sees(camera, 64, 32) - expected) ** 2).log10() > 28


def test_each_edit_is_a_new_object_and_one_undo_step(add):
    bpy.ops.ed.undo_push()
    add(joined([ball_of_splats(), random_splats(9, size=0.01).scale_translate(0.02, 3)])).select_set(True)
    bpy.context.selected_objects[0].location = 0, 0, 5
    bpy.ops.object.empty_add(type="CUBE", radius=2, location=(2, 0, 5))
    bpy.data.objects["in"].select_set(True)
    bpy.ops.ed.undo_push()
    before = state()
    edits = [
        (lambda obj: gesso.crop_splats(obj, bpy.data.objects["Empty"]), 1500),
        (lambda obj: gesso.crop_splats(obj, [(2, 2, 5.5), (-2, -2, 7)]), 750),
        (lambda obj: gesso.crop_splats(obj, [(-2, -2, 3), (2, 2, 7)], outside=True), 9),
        (gesso.remove_floaters, 3000),
        (lambda obj: gesso.thin_splats(obj, 100), 100),
    ]
    for edit, count in edits:
        (obj,) = edit(original := bpy.data.objects["in"]).objects
        assert (data.count(obj), data.count(original)) == (pytest.approx(count, rel=0.003), 3009)
        assert (obj.matrix_world, obj.select_get(), original.visible_get()) == (original.matrix_world, True, False)
        bpy.ops.ed.undo()
        assert (state(), bpy.data.objects["in"].visible_get()) == (before, True)


def test_an_edited_copy_stands_for_its_original(add, tmp_path):
    original = add(random_splats(50))
    for frame in (1, 9):
        original.location.x = frame
        original.keyframe_insert("location", frame=frame)
    (obj,) = gesso.thin_splats(original, 10).objects
    bpy.context.scene.frame_set(5)
    assert obj.matrix_world.translation.x == pytest.approx(5)
    gesso.export_splats(bpy.context.scene.collection, tmp_path / "a.ply")
    assert len(read_splats(tmp_path / "a.ply")[0]) == 10


def test_bad_input_changes_nothing(add, tmp_path):
    obj, cube = add(random_splats(5)), scenes.add()
    bpy.ops.wm.ply_export(filepath=str(tmp_path / "cube.ply"), export_selected_objects=True)
    before = state()
    calls = {
        "is a mesh, not Gaussian splats": lambda: gesso.import_splats(tmp_path / "cube.ply"),
        "There is no file": lambda: gesso.import_splats(tmp_path / "none.spz"),
        "The up axis must be": lambda: gesso.import_splats(tmp_path / "in.ply", up="sky"),
        "None of the objects holds": lambda: gesso.export_splats(cube, tmp_path / "out.ply"),
        "not a kind of file for splats": lambda: gesso.export_splats(obj, tmp_path / "out.glb"),
        "would leave none": lambda: gesso.crop_splats(obj, [(5, 5, 5), (6, 6, 6)]),
        "an object or two corners": lambda: gesso.crop_splats(obj, 3),
        "Splats must be a whole number": lambda: gesso.thin_splats(obj, 0),
        "None of the objects is a mesh": lambda: gesso.splats(source=obj),
        "None of the objects holds Gaussian": lambda: gesso.mesh(source=cube),
        "no use for prompt": lambda: gesso.splats("a chair", source=cube),
        "The source has no objects": lambda: gesso.splats(source=[]),
    }
    for cause, call in calls.items():
        with pytest.raises(GessoError, match=cause):
            call()
    assert (state(), sorted(file.name for file in tmp_path.iterdir())) == (before, ["cube.ply", "in.ply"])


def test_the_menus_import_edit_and_export(tmp_path):
    files.write(ball_of_splats(), tmp_path / "ball.spz")
    ui.register()
    try:
        assert not bpy.ops.gesso.export_splats.poll()
        bpy.ops.gesso.import_splats(filepath=str(tmp_path / "ball.spz"))
        bpy.data.objects["ball"].select_set(True)
        bpy.ops.gesso.add_crop_box()
        bpy.context.scene.gesso_splats.box.location.x, bpy.context.scene.gesso_splats.budget = 1, 200
        bpy.ops.gesso.crop_splats(outside=True)
        bpy.ops.gesso.thin_splats()
        bpy.ops.gesso.export_splats(filepath=str(tmp_path / "half.splat"))
        bpy.ops.gesso.export_splats(filepath=str(tmp_path / "half"), format=".spz")
    finally:
        ui.unregister()
    for splats, _ in map(read_splats, (tmp_path / "half.splat", tmp_path / "half.spz")):
        assert (len(splats), splats.means[:, 0].max() < 0) == (200, True)


def test_the_command_converts_and_thins_a_file(tmp_path, capfd):
    files.write(splats := random_splats(300, 1), source := tmp_path / "in.ply")
    assert main(["splats", "--from", str(source), "-o", str(tmp_path / "out.spz")]) == 0
    assert_alike(read_splats(tmp_path / "out.spz")[0], splats.scale_translate([1, -1, -1], 0), 0.014)
    assert main(["splats", "--from", str(source), "-o", str(tmp_path / "out.blend"), "--count", "100"]) == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    assert [*map(data.count, bpy.data.objects)] == [100]
    assert main(["splats", "--from", str(source), "-o", str(source)]) == 1
    assert "would overwrite the input" in capfd.readouterr().err
