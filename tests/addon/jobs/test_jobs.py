"""The faults that users of similar tools meet most."""

import bpy
import numpy as np
import pytest
from mathutils import Vector
from mathutils.bvhtree import BVHTree

import gesso
from gesso.jobs import scheduler
from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from tests.support import files, scenes, shapes
from tests.support.oracle import colour_of
from tests.support.scenes import BLUE, RED, add, colour, near, paint, state
from tests.support.waiting import until


def mug():
    return scenes.from_arrays(shapes.lathe([0, 0.8, 0.8, 0.7, 0.7, 0], [-1, -1, 1, 1, -0.9, -0.9], rows=10))


def suzanne(mirror=True):
    obj = add("monkey", location=(3, -2, 1), calc_uvs=False)
    obj.scale = (-1, 1.4, 0.7)
    if mirror:
        obj.modifiers.new("Mirror", "MIRROR").use_bisect_axis[0] = True
    obj.modifiers.new("Subdivision", "SUBSURF")
    return obj


def visible(surface, points):
    tree = BVHTree.FromPolygons(surface.positions.tolist(), surface.vertices.tolist())
    rays = [Vector(ray).normalized() for ray in np.random.default_rng(0).normal(size=(64, 3))]
    return np.array([any(tree.ray_cast(Vector(p) + 1e-3 * ray, ray)[0] is None for ray in rays) for p in points])


class TestBlackShiftedOrHoledTexture:
    @pytest.mark.parametrize(
        "make", [add, mug, suzanne, lambda: suzanne(mirror=False)], ids=["cube", "mug", "mirrored", "whole"]
    )
    def test_position_arrives_as_colour(self, make):
        obj = make()
        result = gesso.texture(obj, "position", size=1024)
        surface = evaluation.read_evaluated(obj)
        low, high = surface.positions.min(0), surface.positions.max(0)
        points, colours = scenes.surface_colours(obj)
        shown = visible(surface, points)
        places = (2 * points - low - high) / (high - low).max()
        if "Mirror" in obj.modifiers:
            # Both halves read the same texels, so both must show one and the same half's colours.
            assert 'Modifiers repeat the UVs of "Suzanne", so the copies share their paint.' in result.notes
            places[:, 0] = np.abs(places[:, 0]) * np.sign(np.median(colours[:, 0]) - 255 * colour_of(0))

        close = np.abs(colours - 255 * colour_of(places)).max(1)[shown] <= 3
        print(f"{close.mean():.2%}")
        assert close.mean() >= 0.99
        texels = scenes.pixels(result.images[0])
        assert texels.min() >= 36  # the darkest that the image model uses is 38
        assert texels.reshape(128, 8, 128, 8, 3).mean((1, 3)).min() >= 36  # mip 3
        assert "of the surface was seen" in result.notes[0]

    def test_the_guessed_share_is_shown(self):
        assert "was filled from its neighbours" in paint(suzanne()).notes[0]

    @pytest.mark.parametrize(("prompt", "cause"), [("nan", "returned NaN"), ("black", "returned only black")])
    def test_a_broken_picture_is_an_error_and_the_old_texture_stays(self, prompt, cause):
        paint(cube := add())
        before = state()
        with pytest.raises(gesso.GessoError, match=cause):
            paint(cube, prompt)
        assert state() == before
        assert colour(cube) == near(RED)


def test_grey_128_stays_128_under_agx_in_the_png_and_the_glb(tmp_path):
    bpy.context.scene.view_settings.view_transform = "AgX"
    (image,) = paint(add("uv_sphere"), "grey").images
    assert np.abs(scenes.pixels(image) - 128.0).max() <= 1
    assert np.abs(np.array(image.pixels).reshape(-1, 4)[:, :3] * 255 - 128).max() <= 1
    assert bpy.context.scene.view_settings.view_transform == "AgX"
    files.write(tmp_path / "grey.glb")
    (back,) = files.read(tmp_path / "grey.glb")
    assert np.abs(scenes.surface_colours(back)[1] - 128).max() <= 1
    assert scenes.shader(back.active_material).inputs["Base Color"].links[0].from_node.type == "TEX_IMAGE"


class TestLanguageAndFileState:
    def test_data_named_as_a_japanese_blender_names_it(self):
        """The bpy module has no translations; tests/window runs a real Blender in Japanese."""
        cube = add(name="立方体", material=materials.new_material("マテリアル"))
        cube.data.uv_layers[0].name = "UVマップ"
        for node in cube.active_material.node_tree.nodes:
            node.name = {"BSDF_PRINCIPLED": "プリンシプルBSDF", "OUTPUT_MATERIAL": "マテリアル出力"}[node.type]
        paint(cube)
        assert paint(cube, "blue").images[0].name.startswith("マテリアル_")
        assert colour(cube) == near(BLUE)
        assert len(cube.active_material.node_tree.nodes) == 3

    def test_save_reopen_and_repaint(self, tmp_path):
        paint(add(calc_uvs=False))
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
        cube = bpy.data.objects["Cube"]
        assert bpy.data.images[0].pixels[0] == pytest.approx(0.8, abs=0.01)
        paint(cube, "blue")
        assert colour(cube) == near(BLUE)
        assert (len(bpy.data.images), cube.data.uv_layers.keys()) == (2, ["Gesso"])

    @pytest.mark.parametrize("has_uvs", [True, False])
    def test_deleting_the_object_in_mid_job(self, has_uvs):
        job = paint(cube := add(calc_uvs=has_uvs), wait=False)
        bpy.data.objects.remove(cube)
        with pytest.raises(gesso.GessoError, match='"Cube" was deleted during the job'):
            job.result()
        assert not job.active
        assert not bpy.data.images

    def test_undo_and_renaming_in_mid_job(self):
        bpy.ops.ed.undo_push()
        add()
        bpy.ops.ed.undo_push()
        bpy.data.objects["Cube"].location.x = 3
        bpy.ops.ed.undo_push()
        job = paint(bpy.data.objects["Cube"], wait=False)
        bpy.ops.ed.undo()
        bpy.data.objects["Cube"].name = "Box"
        assert colour(job.result().objects[0]) == near(RED)

    @pytest.mark.parametrize("has_uvs", [True, False])
    def test_opening_another_file_in_mid_job(self, has_uvs):
        job = paint(add(calc_uvs=has_uvs), "endless", steps=150, wait=False)
        until(lambda: job.progress > 0 or not has_uvs)
        scenes.reset()
        assert (job.cancelled, scheduler.jobs) == (True, [])
        assert colour(paint(add()).objects[0]) == near(RED)

    def test_after_an_edit_the_result_is_offered_not_applied(self):
        job = paint(cube := add(), wait=False)
        cube.data.vertices[0].co.x -= 0.1
        before = state()
        with pytest.raises(gesso.GessoError, match='The shape of "Cube" changed during the job'):
            job.result()
        assert (job.held, state()) == (True, before)
        applied = []
        job.on_done = applied.append
        assert colour(job.apply().objects[0]) == near(RED)
        assert (applied, job.status.stage, job.progress) == ([job.result()], "Done", 1)

    def test_an_error_in_the_progress_callback_leaves_the_job_running(self):
        job = paint(add(), "endless", steps=150, wait=False)
        with pytest.raises(ZeroDivisionError):
            job.result(lambda _: 1 / 0)
        assert job.active
        job.cancel()
        with pytest.raises(gesso.GessoError, match="The job was cancelled"):
            job.result()

    def test_a_new_modifier_is_an_edit_too(self):
        job = paint(cube := add(), wait=False)
        cube.modifiers.new("Warp", "UV_WARP")
        with pytest.raises(gesso.GessoError, match="The modifier stack"):
            job.result()

    @pytest.mark.parametrize("has_uvs", [True, False])
    def test_a_result_waits_for_object_mode(self, has_uvs):
        job = paint(cube := add(calc_uvs=has_uvs), wait=False)
        bpy.ops.object.mode_set(mode="SCULPT")
        until(lambda: job.done or not has_uvs)
        with pytest.raises(gesso.GessoError, match="Switch to Object Mode"):
            job.result()
        bpy.ops.object.mode_set(mode="OBJECT")
        assert job.result().objects == [cube]
