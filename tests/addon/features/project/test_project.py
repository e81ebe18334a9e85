import bpy
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import gesso
from gesso import cli
from gesso.scene.io import files
from gesso.scene.shading import materials
from tests.support import scenes
from tests.support.painting import psnr
from tests.support.scenes import BLUE, RED, add, add_camera, pixels, surface_colours

FRONT = "location=0,-5,0 rotation=90,0,0 ortho_scale=1"


@pytest.fixture
def label(tmp_path):
    """Red letters, with soft edges, on nothing."""
    alpha = Image.new("L", (256, 128))
    ImageDraw.Draw(alpha).text((16, 24), "FRAGILE", 255, ImageFont.load_default(54), stroke_width=1)
    picture = Image.new("RGBA", alpha.size, RED)
    picture.putalpha(alpha.filter(ImageFilter.GaussianBlur(0.6)))
    picture.save(tmp_path / "label.png")
    return tmp_path / "label.png"


@pytest.fixture
def blue(tmp_path):
    Image.new("RGB", (64, 64), BLUE).save(tmp_path / "blue.png")
    return tmp_path / "blue.png"


def is_blue(colours):
    return np.abs(colours - BLUE).max(1) < 3


def rendered(camera, tmp_path):
    """The base colour alone, at the centres of the label's pixels."""
    scene = bpy.context.scene
    for material in bpy.data.materials:
        tree = material.node_tree
        tree.links.new(materials.colour_inputs(material)[0].links[0].from_socket, tree.get_output_node("ALL").inputs[0])
    scene.camera, scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = camera, "CYCLES", 1, False
    scene.cycles.filter_width, scene.render.dither_intensity, scene.view_settings.view_transform = 0.01, 0, "Standard"
    scene.render.resolution_x, scene.render.resolution_y, scene.render.filepath = 256, 128, str(tmp_path / "seen.png")
    bpy.ops.render.render(write_still=True)
    return np.array(Image.open(scene.render.filepath).convert("RGB")) / 255


@pytest.mark.parametrize("lens", [{"lens": 70}, {"type": "ORTHO", "ortho_scale": 1.7, "shift_y": 0.1}])
def test_lettering_reads_rightly_from_its_camera(label, tmp_path, lens):
    crate = add(location=(100, 20, 0), material=materials.new_material("Crate"))
    camera = add_camera((101.5, 16, 0.3), (88, 4, 22), **lens)
    result = gesso.project(crate, label, camera)
    assert ([take.kind for take in gesso.takes(crate)], result.recipe["options"]["camera"]) == (["project"], "Camera")
    expected = Image.alpha_composite(Image.new("RGBA", (256, 128), (231, 231, 231)), Image.open(label)).convert("RGB")
    figure = psnr(rendered(camera, tmp_path)[16:-16, 12:-12], np.array(expected)[16:-16, 12:-12] / 255)
    print(f"{figure:.1f} dB")
    assert figure >= 35


def test_every_other_texel_stays_bit_for_bit(label, tmp_path):
    image = scenes.noise_image(tmp_path / "old.png", 512, 512)
    wall, before = (
        add("plane", rotation=(np.pi / 2, 0, 0), material=scenes.textured("Wall", image)),
        pixels(image, "RGBA"),
    )
    after = pixels(gesso.project(wall, label, FRONT).images[0], "RGBA")
    covered = np.zeros((512, 512), bool)  # a pixel of the label is a texel
    covered[192:320, 128:384] = np.array(Image.open(label))[::-1, :, 3] > 0
    changed = (after != before).any(2)
    assert (changed.sum() > 0.9 * covered.sum(), (changed & ~covered).sum()) == (True, 0)
    assert np.array_equal(after[..., 3], before[..., 3])
    gesso.show_take(wall, None)
    assert materials.colour_source(wall.active_material)[0] == image


def test_it_never_reaches_a_hidden_face_or_a_back_even_on_stacked_uvs(blue):
    crate, post, behind = add(), add(name="Post", size=0.4, location=(0, -2, 0)), add(name="Behind", location=(0, 4, 0))
    turned = add("plane", "Turned", size=0.2, rotation=(-np.pi / 2, 0, 0), location=(0.38, -3, 0.38))
    crate.data.uv_layers[0].uv.foreach_set("vector", [0, 0, 1, 0, 1, 1, 0, 1] * 6)
    gesso.project([crate, post, behind, turned], blue, FRONT, size=512)
    positions, colours = surface_colours(crate, 20_000)
    x, y, z = positions.T
    off_centre, off_turned = np.maximum(abs(x), abs(z)), np.maximum(abs(x - 0.38), abs(z - 0.38))
    assert is_blue(colours)[(y < -0.999) & (off_centre > 0.22) & (off_centre < 0.48) & (off_turned > 0.12)].all()
    assert (colours[(y > -0.98) | (off_centre < 0.18) | (off_centre > 0.52) | (off_turned < 0.08)] == 231).all()
    assert (behind.active_material, turned.active_material) == (None, None)


def test_a_fill_paints_the_rest_and_keeps_the_picture(blue):
    result = gesso.project(crate := add(), blue, FRONT, fill="red", size=256, seed=4)
    (x, y, z), colours = (each.T for each in surface_colours(crate))
    off_centre = np.where(y < -0.999, np.maximum(abs(x), abs(z)), 1)
    assert is_blue(colours.T)[off_centre < 0.45].all()
    assert (np.abs(colours.T - RED).max(1) < 12)[off_centre > 0.6].mean() > 0.99
    assert (result.seed, result.recipe["options"]["model"]) == (4, "starter")


def test_a_fill_takes_a_style_and_the_scenes_pinned_one(blue, registered, monkeypatch):
    sent, run = [], gesso.jobs.scheduler.backend.run
    monkeypatch.setattr(gesso.jobs.scheduler.backend, "run", lambda request: sent.append(request) or run(request))
    result = gesso.project(add(), blue, FRONT, fill="red", size=64, style="photo")
    assert sent[-1].texture.options.style == result.recipe["options"]["style"] == "photo"
    bpy.context.scene.gesso_style.pinned, bpy.context.scene.gesso_style.style = True, "photo"
    assert bpy.context.scene.gesso_project.keywords()["style"] == "photo"
    with pytest.raises(gesso.GessoError, match="cannot follow a reference picture"):
        gesso.project(add(), blue, FRONT, fill="red", model="starter", reference=blue)


@pytest.mark.parametrize("lens", ["PERSP", "ORTHO"])
def test_a_mesh_that_is_small_in_the_frame_fills_the_thumbnail(blue, lens):
    camera = add_camera((1, -12, -1), (90, 0, 0))
    camera.data.type = lens
    (take,) = gesso.project(add(), blue, camera, size=64).takes
    assert 0.6 < (np.frombuffer(take.thumbnail, np.uint8)[3::4] > 0).mean() < 0.95


def test_a_recipe_and_the_scenes_camera(label, tmp_path):
    bpy.context.scene.camera = add_camera((0, -5, 0), (90, 0, 0))
    first = gesso.project(add(), bpy.data.images.load(str(label)), scale=0.5, size=128)
    gesso.save_recipe(first, tmp_path / "label.json")
    again = gesso.project(add(), recipe=tmp_path / "label.json")
    assert np.array_equal(pixels(first.images[0]), pixels(again.images[0]))
    assert "texels lie across the picture" in again.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda camera, _: setattr(camera, "rotation_euler", (0, 0, 0)), 'The camera "Camera" sees nothing'),
        (lambda camera, _: setattr(camera.data, "clip_end", 1), "sees nothing.*clipping"),
        (lambda camera, _: setattr(camera.data, "type", "PANO"), '"Camera" is panoramic'),
        (lambda camera, _: setattr(camera, "location", (0, 0, 0)), "sees only the backs"),
        (lambda _, file: file.write_bytes(file.read_bytes()[:90]), "blue.png is damaged"),
        (lambda _, file: Image.new("RGBA", (8, 8)).save(file), "wholly transparent"),
        (lambda _, file: file.unlink(), "There is no picture at"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(blue, change, message):
    crate, camera = add(), add_camera((0, -5, 0), (90, 0, 0))
    change(camera, blue)
    before = scenes.state()
    with pytest.raises(gesso.GessoError, match=message):
        gesso.project(crate, blue, camera, fill="bug")  # which prompt would break the image model
    assert scenes.state() == before


def test_the_panel_projects_and_reuses_its_settings(blue, registered):
    crate, settings = add(), bpy.context.scene.gesso_project
    settings.image, settings.camera, settings.size = (
        bpy.data.images.load(str(blue)),
        add_camera((0, 0, 2), (0, 0, 0)).name,
        "512",
    )
    bpy.ops.gesso.project()
    (take,) = gesso.jobs.scheduler.jobs[-1].result().takes
    assert is_blue(surface_colours(crate)[1]).any()
    settings.image, settings.camera = None, ""
    bpy.ops.gesso.reuse(key=take.key)
    assert (settings.image.name, settings.camera) == ("blue.png", "Camera")


def test_a_batch_moves_the_open_files_cameras_with_its_objects_and_the_command_finds_a_files_own(blue, tmp_path):
    def blue_places(file):
        scenes.reset()
        (crate,) = files.open_input(file).objects
        positions, colours = surface_colours(crate)
        return (positions[is_blue(colours)].mean(0) - crate.location).tolist()

    crate = add(name="Crate", location=(7, 0, 0))
    camera = add_camera((7.5, -5, 0), (90, 0, 0), type="ORTHO", ortho_scale=0.6)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    rows = [{"name": "object", "camera": camera}, {"name": "named", "camera": "Camera"}]
    report = gesso.batch(rows, tmp_path / "out", kind="project", input=crate, image=blue, size=256)
    arguments = ["project", tmp_path / "in.blend", "--image", blue, "--size", 256, "-o", tmp_path / "shell.glb"]
    assert (report.errors, cli.main([*map(str, arguments)])) == ({}, 0)
    for file in (*(row.file for row in report.rows), tmp_path / "shell.glb"):
        assert blue_places(file) == pytest.approx([0.5, -1, 0], abs=0.05)
