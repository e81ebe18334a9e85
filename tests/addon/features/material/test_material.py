"""Materials in the scene, in files and in the panel. The stand-in model knows the prompts."""

import json

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso import cli, ui
from gesso.features.material.ui.panel import GESSO_OT_generate_material
from gesso.jobs import scheduler
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.shading import materials
from gesso_backend.core.gltf import Document
from gesso_backend.features.material.spec import MaterialOptions
from tests.addon.test_docs import examples
from tests.support import files, scenes
from tests.support.scenes import BLUE, RED, add, artists_data, colour, near, pixels, shader, state

MAPS = ("colour", "height", "normal", "roughness", "metallic")
SMALL = ["--size", "64", "--seed", "1"]


def make(prompt="red", **options):
    return gesso.material(prompt, **{"size": 64, "seed": 1} | options)


def shown_uvs(obj):
    """The triangles in the world, and the UVs on which they show the colour."""
    surface, uv_map = evaluation.read_evaluated(obj), materials.colour_source(obj.active_material)[1]
    return surface.positions[surface.vertices], surface.uv_maps[uv_map][surface.corners]


def along_u_and_v(obj):
    """(triangles, 2, 3): the step in the world that one repeat makes."""
    points, uvs = shown_uvs(obj)
    return np.linalg.solve(uvs[:, 1:] - uvs[:, :1], points[:, 1:] - points[:, :1])


def repeat_lengths(obj):
    return np.linalg.norm(along_u_and_v(obj), axis=2)


def test_it_is_an_asset_with_a_preview_and_packed_maps_in_a_saved_file(tmp_path):
    result = make(scale=3)
    assert (result.objects, result.seed, result.notes, list(bpy.data.objects)) == ([], 1, [], [])
    assert [image.colorspace_settings.is_data for image in result.images] == [False, True, True, True, True]
    assert tuple(pixels(result.images[0])[0, 0]) == near(RED)
    names = dict(zip(MAPS, (image.name for image in result.images), strict=True))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))

    material = bpy.data.materials["red"]
    assert "3 m" in material.asset_data.description
    preview = np.array(material.preview.image_pixels[:], np.int32).view(np.uint8).reshape(128, 128, 4)
    assert (preview[0, 0, 3], preview[64, 64, 3], preview[64, 64, 0] > 3 * int(preview[64, 64, 2])) == (0, 255, True)
    for name in ("colour", "normal", "roughness", "metallic"):
        feeders = materials.feeding(materials.map_inputs(material, name))
        assert [(each.image.name, each.extension) for each in feeders if each.type == "TEX_IMAGE"] == [
            (names[name], "REPEAT")
        ]
    assert all(bpy.data.images[name].packed_file for name in names.values())
    again = gesso.material(recipe=bpy.data.images[names["colour"]])
    assert again.recipe["options"]["scale"] == 3


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize("stretch", [(3, 0.5, 2), (-1, 2, 4)])
def test_box_mapping_has_the_scale_and_is_upright_and_unmirrored(unit, stretch):
    bpy.context.scene.unit_settings.scale_length = unit
    cube = add(location=(50, 7, 1), rotation=(np.pi / 2, 0, 0.5))
    cube.scale = stretch
    before = artists_data(cube)
    make(objects=cube, scale=1.5)
    assert before.items() <= artists_data(cube).items()
    assert repeat_lengths(cube) * unit == pytest.approx(1.5, rel=1e-3)
    steps, outward = along_u_and_v(cube), shown_uvs(cube)[0].mean(1) - cube.location
    assert ((np.cross(steps[:, 0], steps[:, 1]) * outward).sum(1) > 0).all()
    assert (steps[:, 1, 2] * unit).round(2).tolist().count(1.5) == 8  # on the four walls, v is up


def test_the_pattern_runs_on_from_one_floor_piece_to_the_next():
    pieces = [add("plane", calc_uvs=False), add("plane", location=(2, 0, 0), rotation=(0, 0, np.pi / 2))]
    make(objects=pieces, scale=0.7)
    for points, uvs in map(shown_uvs, pieces):
        offsets = uvs - points[..., :2] / 0.7
        assert offsets == pytest.approx(offsets.round(), abs=1e-4)


def test_tiling_uvs_keep_their_direction_and_get_the_scale():
    floor = add("plane")
    floor.scale = 4, 1, 1
    scenes.transform_uvs(floor, lambda uvs: 5 * uvs[:, ::-1])
    make(objects=floor)
    assert along_u_and_v(floor)[0] == pytest.approx(np.array([[0, 2, 0], [2, 0, 0]]), abs=1e-4)
    make(objects=floor, mapping="own")
    assert along_u_and_v(floor)[0] == pytest.approx(np.array([[0, 0.4, 0], [1.6, 0, 0]]), abs=1e-4)
    make(objects=floor, mapping="box")
    assert along_u_and_v(floor)[0] == pytest.approx(np.array([[2, 0, 0], [0, 2, 0]]), abs=1e-4)


def test_earlier_materials_come_back_and_other_objects_keep_theirs(tmp_path):
    own = scenes.textured("Own", image := scenes.noise_image(tmp_path / "own.png"))
    cube, other = add(material=own), add(material=own)
    bpy.context.scene.collection.objects.link(twin := cube.copy())
    red, blue = make(objects=cube), make("blue", objects=cube)
    assert (colour(cube), red.objects, cube.data.uv_layers.keys()) == (near(BLUE), [cube], ["UVMap", "Gesso"])
    assert (other.active_material, twin.active_material, materials.images_in(own)) == (own, own, [image])
    assert gesso.takes(cube) == red.takes + blue.takes
    gesso.show_take(cube, red.takes[0])
    assert colour(cube) == near(RED)
    gesso.show_take(cube, None)
    assert materials.images_in(cube.active_material) == [image]


def test_an_asset_that_an_object_wears_is_not_changed():
    red = make()
    make("blue", objects=(cube := add(material=red.material)))
    assert (colour(cube), cube.active_material.asset_data) == (near(BLUE), None)
    assert materials.colour_source(red.material)[0] == red.images[0]
    assert red.material.asset_data


def test_it_says_where_it_falls_short(tmp_path):
    cube = add(material=scenes.textured("Bumpy", scenes.noise_image(tmp_path / "own.png"), "Normal"))
    bpy.context.scene.collection.objects.link(twin := cube.copy())
    twin.scale = 2, 2, 2
    size, normal = make(objects=[cube, twin]).notes
    assert ('another size on "Cube.001"' in size, 'normal map of "Bumpy" is your own' in normal) == (True, True)


def test_one_undo_takes_it_all_back():
    bpy.ops.ed.undo_push()
    add()
    bpy.ops.ed.undo_push()
    before = state()
    make(objects=bpy.data.objects["Cube"])
    bpy.ops.ed.undo()
    assert state() == before


def test_an_object_that_is_deleted_meanwhile_costs_no_material():
    job = make(objects=(cube := add()), wait=False)
    bpy.data.objects.remove(cube)
    assert (job.result().objects, job.result().material.name) == ([], "red")


@pytest.mark.usefixtures("marigold")
def test_pbr_takes_three_maps_from_the_estimator():
    result = make(pbr=True)
    unlit, _, _, roughness, metallic = (tuple(pixels(image)[5, 5]) for image in result.images)
    assert (unlit, roughness[0], metallic[0]) == (near((102, 13, 13)), near(RED[0]), near(RED[2]))
    assert "marigold" in json.dumps(result.recipe["models"])


def test_bad_input_is_named_and_leaves_no_trace(tmp_path):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    Image.new("RGB", (400, 8)).save(tmp_path / "thin.png")
    Image.new("RGBA", (64, 64)).save(tmp_path / "clear.png")
    bare, full, empty = add(name="Bare", calc_uvs=False), add(name="Full"), add(name="Empty")
    empty.data.clear_geometry()
    while full.data.uv_layers.new():
        pass
    bpy.ops.object.camera_add()
    before = state()
    for options, message in [
        ({"prompt": ""}, "neither a prompt nor a photograph"),
        ({"image": tmp_path / "none.png"}, "There is no picture at"),
        ({"image": tmp_path / "cut.png", "prompt": "bug"}, "cut.png is damaged"),  # the model would fail on "bug"
        ({"image": tmp_path / "thin.png"}, "400 x 8 pixels"),
        ({"image": tmp_path / "clear.png"}, "wholly transparent"),
        ({"size": 8192}, "from 64 to 4096"),
        ({"scale": 0}, "Scale must be"),
        ({"objects": bpy.context.object}, "No mesh is selected"),
        ({"objects": empty}, 'no faces to cover in "Empty"'),
        ({"objects": bare, "mapping": "own"}, 'no UV map on "Bare"'),
        ({"objects": [bare, full]}, '"Full" needs a new UV map'),
        ({"prompt": "nan"}, "NaN"),
        ({"prompt": "black"}, "only black"),
    ]:
        with pytest.raises(gesso.GessoError, match=message):
            make(**options)
    assert state() == before


def test_the_command_writes_a_sample_plane_and_every_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["material", "-p", "red", "--scale", "3", "-o", "a.glb", "--textures", "maps", *SMALL]) == 0
    written = {file.stem.removeprefix("red_"): np.array(Image.open(file)) for file in (tmp_path / "maps").iterdir()}
    assert written.keys() == {"baseColor", "normal", "height", "occlusionRoughnessMetallic"}
    assert (written["height"][0, 0, 0], *written["occlusionRoughnessMetallic"][0, 0]) == near((128, 255, 178, 0))
    (plane,) = files.read(tmp_path / "a.glb")
    assert (colour(plane), repeat_lengths(plane)) == (near(RED), pytest.approx(3))


def test_the_command_takes_a_photograph_as_its_input(tmp_path):
    Image.new("RGB", (90, 90), BLUE).save(photograph := tmp_path / "slate.png")
    assert cli.main(["material", str(photograph), "-p", "blue", "-o", str(tmp_path / "a.blend"), *SMALL]) == 0
    (plane,) = files.read(tmp_path / "a.blend")
    assert (bool(plane.active_material.asset_data), colour(plane)) == (True, near(BLUE))
    assert gesso.takes(plane)[0].recipe["options"]["image"] == ["//slate.png"]


def test_it_works_in_edit_mode_and_takes_turns_with_paint():
    cube = add()
    scenes.paint(cube, "blue")
    bpy.ops.object.mode_set(mode="EDIT")
    covered = make(objects=cube, scale=0.5)
    assert bpy.context.mode == "EDIT_MESH"
    bpy.ops.object.mode_set(mode="OBJECT")
    assert (colour(cube), repeat_lengths(cube)) == (near(RED), pytest.approx(0.5))
    scenes.paint(cube, "grey")
    assert (colour(cube), list(shader(cube.active_material).inputs["Normal"].links)) == (near((128, 128, 128)), [])
    gesso.delete_take(cube, covered.takes[0])
    assert tuple(pixels(materials.colour_source(covered.material)[0])[0, 0]) == near(RED)


@pytest.mark.parametrize(
    ("source", "output"), [(".glb", ".glb"), (".blend", ".glb"), (".fbx", ".fbx"), (".usdz", ".usdz"), (".glb", ".obj")]
)
def test_the_command_covers_the_meshes_of_a_file_and_the_mapping_survives(tmp_path, source, output):
    add().scale = 3, 1, 0.5
    source, output = tmp_path / f"in{source}", tmp_path / f"out{output}"
    files.write(source)
    assert cli.main(["material", "-p", "red", str(source), "--scale", "0.5", "-o", str(output), *SMALL]) == 0
    (cube,) = files.read(output)
    assert (colour(cube), repeat_lengths(cube)) == (near(RED), pytest.approx(0.5, rel=1e-3))
    assert materials.colour_node(cube.active_material).extension == "REPEAT"
    assert shader(cube.active_material).inputs["Normal"].links
    if output.suffix == ".glb":
        (entry,) = Document.read(output).json["materials"]
        assert "metallicRoughnessTexture" in entry["pbrMetallicRoughness"]


def test_a_batch_takes_a_prompt_a_photograph_and_an_object(tmp_path):
    scenes.noise_image(tmp_path / "sand.jpg")
    rows = [{"name": "Clay.blend"}, {"input": tmp_path / "sand.jpg"}, {"input": add(name="Wall")}]
    report = gesso.batch(
        [row | {"kind": "material", "prompt": "red", "size": 64, "preset": "unreal"} for row in rows], tmp_path / "out"
    )
    assert (report.errors, [row.file.name for row in report.rows]) == ({}, ["Clay.blend", "sand.glb", "Wall.glb"])
    assert (tmp_path / "out/Clay_textures/T_Clay_H.png").is_file()
    assert [len(meshes.face_sizes(files.read(row.file)[0].data)) for row in report.rows] == [1, 2, 12]


def test_the_manuals_example_runs(tmp_path):
    floor = add("plane", "Floor")
    scenes.noise_image(tmp_path / "gravel.jpg")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    (example,) = examples("docs/materials.md")
    exec(
        example.replace('"cobblestone"', '"red"')
        .replace("scale=", "size=64, scale=")
        .replace("(image", '("red", image')
    )
    assert (colour(floor), sum(bool(each.asset_data) for each in bpy.data.materials)) == (near(RED), 2)


@pytest.fixture
def settings():
    ui.register()
    yield bpy.context.scene.gesso_material
    ui.unregister()


def test_the_panel_makes_what_the_function_makes_and_takes_its_settings_back(settings, tmp_path):
    assert "neither a prompt" in GESSO_OT_generate_material.why_disabled(bpy.context)
    settings.prompt = "red"
    assert MaterialOptions(**settings.keywords()) == MaterialOptions("red")
    bpy.ops.gesso.enqueue(kind="material")
    cube = add()
    bpy.ops.gesso.enqueue(kind="material")
    assert [each.job().get("input") for each in bpy.context.scene.gesso_batch.queue] == [None, [cube]]

    settings.size, settings.scale, settings.use_seed, settings.seed = "512", 0.5, True, 1
    settings.image = scenes.noise_image(tmp_path / "sand.jpg")
    assert bpy.ops.gesso.generate_material() == {"FINISHED"}
    clicked, called = scheduler.jobs[-1].result(), make(image=settings.image, size=512, scale=0.5)
    assert (clicked.objects, clicked.recipe) == ([cube], called.recipe)
    assert (pixels(clicked.images[0]) == pixels(called.images[0])).all()
    settings.scale, settings.image = 9, None
    bpy.ops.gesso.reuse(key=clicked.takes[0].key)
    assert (settings.scale, settings.image.name) == (0.5, "sand.jpg")
