"""Whole relief jobs, with an estimator that knows the depth."""

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso import cli
from gesso.batching.row_jobs import job_for
from gesso.batching.spreadsheets import RowInput
from gesso.jobs import scheduler
from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from gesso_backend.core.gltf import Document
from tests.support import known_depth, photographed_room, scenes
from tests.support.generated_shapes import is_closed, volume

SIZE = 160, 128


@pytest.fixture
def room(tmp_path, depth_estimator):
    yield photographed_room.photograph(tmp_path / "room.png", *SIZE)
    known_depth.answer_file().unlink()


@pytest.fixture
def picture(tmp_path, depth_estimator):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)).save(tmp_path / "wall.jpg")
    return tmp_path / "wall.jpg"


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_room_comes_back_in_metres_and_renders_as_its_photograph(room, tmp_path, unit):
    scene = bpy.context.scene
    scene.unit_settings.scale_length, scene.cursor.location = unit, (3, -2, 1)
    result = gesso.relief(tmp_path / "room.png", kind="scene")
    mesh, camera = result.objects
    assert (result.notes, scene.camera) == ([], camera)
    errors = photographed_room.errors(room, mesh, camera)
    assert errors[~room.at_edges].max() < 0.01
    # A face that is seen edge on, two pixels wide, cannot be told from a blurred edge, and joins a neighbour.
    assert (errors < 0.01).mean() > 0.99
    assert np.isfinite(errors).all()
    rendered = photographed_room.render(camera, tmp_path / "again.png", *SIZE)
    assert np.array_equal(rendered[..., 3] > 127, np.isfinite(room.depth))
    assert photographed_room.psnr(room, rendered) > 40

    # The floor is level at the cursor, and no triangle joins the furniture to what lies behind it.
    above = (camera.matrix_world.translation - scene.cursor.location) * unit
    assert above[:] == pytest.approx((0, 0, 1.5), abs=0.01)
    for x, y in ((0, 2.6), (-1.5, 3), (0, 4.5), (1.5, 2.8)):
        is_hit, point, *_ = mesh.ray_cast((x / unit, y / unit, 1 / unit), (0, 0, -1))
        assert (is_hit, point.z * unit) == (True, pytest.approx(0, abs=0.002))
    surface = evaluation.read_evaluated(mesh)
    depths = ((surface.positions - camera.matrix_world.translation) @ -np.array(camera.matrix_world)[:3, 2])[
        surface.vertices
    ]
    assert (depths.max(1) / depths.min(1)).max() < 1.15
    assert len(surface.vertices) < np.isfinite(room.depth).sum()


def test_a_plaque_is_closed_and_of_the_size_asked_for(room, tmp_path):
    bpy.context.scene.unit_settings.scale_length = 0.001
    (obj,) = gesso.relief(tmp_path / "room.png", "plaque", width=0.2, depth=0.01, backing=0.4, triangles=4000).objects
    surface = evaluation.read_base(obj)
    assert 3500 < len(surface.vertices) <= 4000
    assert is_closed(surface.vertices)
    assert obj.dimensions[:] == pytest.approx((200, 10, 160), rel=1e-4)
    assert 0.4 < volume(surface.positions, surface.vertices) / (200 * 10 * 160) < 0.9

    def thickness(column, row):
        return 5 - obj.ray_cast((200 * (column / 160 - 0.5), -20, 160 * (1 - row / 128)), (0, 1, 0))[1].y

    sky, wall, ball = thickness(80, 3), thickness(118, 50), thickness(120, 80)
    assert sky == pytest.approx(4, abs=0.05)
    assert sky + 0.5 < wall < ball - 0.5
    assert scenes.shader(obj.data.materials[0]).inputs["Base Color"].links
    assert not bpy.data.cameras


def test_it_is_one_undo_step_and_leaves_the_artists_camera_and_settings(picture):
    scene = bpy.context.scene
    scene.camera = scenes.add_camera((0, 0, 0), (0, 0, 0))
    bpy.ops.ed.undo_push(message="Before")
    before = scenes.state()
    result = gesso.relief(picture, fov=40, size=64)
    assert np.degrees(result.objects[1].data.angle_x) == pytest.approx(40, abs=1e-3)
    assert result.notes == ["The picture shows no level ground, so the camera looks straight ahead."]
    assert (scene.camera.name, scene.render.resolution_x) == ("Camera", 1920)
    assert materials.colour_source(result.objects[0].data.materials[0])[0] == result.images[0]
    assert result.images[0].packed_file
    bpy.ops.ed.undo()
    assert scenes.state() == before
    assert bpy.data.cameras.keys() == ["Camera"]


def test_the_command_writes_a_scene_with_the_photographs_camera(picture, tmp_path):
    words = [picture, "--kind", "scene", "--fov", 90, "-o", tmp_path / "out.glb", "--textures", tmp_path / "maps"]
    assert cli.main(["relief", *map(str, words)]) == 0
    written = Document.read(tmp_path / "out.glb").json
    lens = written["cameras"][0]["perspective"]
    assert (lens["aspectRatio"], lens["yfov"]) == pytest.approx((4 / 3, 2 * np.arctan(3 / 4)))
    assert (len(written["meshes"]), len(written["images"])) == (1, 1)
    assert {file.stem for file in tmp_path.glob("maps/*")} == {"wall_scene_baseColor", "wall_scene_emissive"}


@pytest.mark.parametrize(
    ("cells", "defaults", "form"),
    [
        ({"kind": "Plaque"}, {"form": "scene", "model": "sdxl"}, "plaque"),
        ({}, {"kind": "plaque"}, "plaque"),
        ({"kind": "relief", "form": "plaque"}, {}, "plaque"),
        ({"kind": "scene"}, {"kind": "plaque"}, "scene"),
    ],
)
def test_a_batchs_kind_column_may_name_the_form(tmp_path, cells, defaults, form):
    job = job_for(RowInput("Row 2", cells | {"input": "a.jpg"}, tmp_path), RowInput("", defaults, tmp_path))
    assert (job.kind, job.options) == ("relief", {"form": form, "image": [str(tmp_path / "a.jpg")]})


def test_bad_input_is_explained_and_leaves_no_trace(picture, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(picture.read_bytes()[:900])
    Image.new("RGBA", (32, 32)).save(tmp_path / "clear.png")
    Image.new("RGB", (300, 4)).save(tmp_path / "line.png")
    before = scenes.state()
    for name, options, words in [
        (None, {}, "There is no picture"),
        ("absent.jpg", {}, "absent.jpg"),
        ("cut.jpg", {}, "cut.jpg is damaged"),
        ("clear.png", {}, "found no surface in clear.png"),
        ("clear.png", {"kind": "plaque"}, "found no surface"),
        ("line.png", {}, "too small or too narrow"),
        ("wall.jpg", {"kind": "coin"}, "Kind must be one of scene, plaque"),
        ("wall.jpg", {"model": "sdxl"}, 'no depth estimator named "sdxl"'),
    ]:
        with pytest.raises(gesso.GessoError, match=words):
            gesso.relief(name and tmp_path / name, **options)
    assert scenes.state() == before


def test_without_the_model_it_says_how_to_get_it(tmp_path):
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")
    with pytest.raises(gesso.GessoError, match="gesso models get moge2"):
        gesso.relief(tmp_path / "a.png")


@pytest.mark.usefixtures("registered")
def test_the_panel_makes_it_and_takes_its_recipe_back(picture):
    settings = bpy.context.scene.gesso_relief
    assert not bpy.ops.gesso.generate_relief.poll()
    settings.image, settings.form, settings.width = bpy.data.images.load(str(picture)), "plaque", 2
    bpy.ops.gesso.generate_relief()
    result = scheduler.jobs[-1].result()
    assert (result.objects[0].name, result.objects[0].dimensions.x) == ("wall_plaque", pytest.approx(2))
    settings.form, settings.width = "scene", 1
    settings.refill(result.recipe["options"])
    assert (settings.form, settings.width) == ("plaque", 2)
    assert gesso.relief(recipe=result, depth=0.5).objects[0].dimensions[:] == pytest.approx((2, 0.5, 1.5))
