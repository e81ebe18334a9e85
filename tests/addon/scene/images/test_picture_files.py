"""Pictures of the kinds that only Blender reads."""

import bpy
import numpy as np
import pytest

import gesso
from gesso import GessoError
from gesso.scene.images import picture_files
from gesso_backend.images import image_files
from gesso_backend.images.image_files import read_rgba
from tests.support import scenes
from tests.support.generated_shapes import two_tone_disc
from tests.support.scenes import BLUE, RED, state

bpy.utils.expose_bundled_modules()
oiio = pytest.importorskip("OpenImageIO")


def linear(srgb):
    return ((np.asarray(srgb) / 255 + 0.055) / 1.055) ** 2.4


def saved(path, pixels, kind, straight=False):
    """pixels: (rows, columns, channels), premultiplied, with row 0 at the top."""
    spec = oiio.ImageSpec(*pixels.shape[1::-1], pixels.shape[2], kind)
    if pixels.shape[2] == 2:
        spec.channelnames, spec.alpha_channel = ("Y", "A"), 1
    spec.attribute("tiff:half", 1)
    spec.attribute("oiio:UnassociatedAlpha", int(straight))
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec) and output.write_image(pixels.astype(np.float32)) and output.close()
    return path


def disc_exr(path):
    rgba = np.array(two_tone_disc())
    alpha = rgba[..., 3:] / 255
    return saved(path, np.dstack([linear(rgba[..., :3]) * alpha, alpha]), "half")


KINDS = [("a.exr", kind, channels) for kind in ("half", "float") for channels in (1, 3, 4)]
KINDS += [("a.tif", kind, channels) for kind in ("half", "float", "uint16") for channels in (1, 2, 3, 4)]
KINDS += [("a.hdr", "float", 3), ("A.EXR", "half", 4)]


@pytest.mark.parametrize(("name", "kind", "channels"), KINDS)
def test_a_deep_picture_is_read_upright_in_srgb_with_straight_alpha(tmp_path, name, kind, channels):
    srgb = np.array([[(200, 120, 60)] * 8] * 2 + [[(40, 90, 160)] * 8] * 2)[..., : 3 if channels > 2 else 1]
    values = srgb / 255 if kind == "uint16" else linear(srgb)  # integers hold sRGB, and floats linear light
    pixels = values if channels % 2 else np.dstack([0.4 * values, np.full((4, 8), 0.4)])
    before = state()
    found = np.array(read_rgba(picture_files.read_picture(str(saved(tmp_path / name, pixels, kind))), "picture"))
    assert np.abs(found[..., :3] - srgb).max() <= 2
    assert (found[..., 3] == (255 if channels % 2 else 102)).all()
    assert state() == before


def test_a_float_tiff_may_have_straight_alpha(tmp_path):
    file = saved(tmp_path / "a.tif", np.tile([*linear([200, 120, 60]), 0.4], (2, 2, 1)), "float", straight=True)
    assert read_rgba(picture_files.read_picture(str(file)), "picture").getpixel((0, 0)) == (200, 120, 60, 102)


def test_a_multilayer_exr_gives_its_combined_pass(tmp_path):
    spec = oiio.ImageSpec(4, 4, 7, "half")
    spec.channelnames = [f"View.AO.{name}" for name in "RGB"] + [f"View.Combined.{name}" for name in "RGBA"]
    output = oiio.ImageOutput.create(file := str(tmp_path / "a.exr"))
    pixels = np.tile(np.float32([1, 1, 1, *0.4 * linear([200, 120, 60]), 0.4]), (4, 4, 1))
    assert output.open(file, spec) and output.write_image(pixels) and output.close()
    before = state()
    assert read_rgba(picture_files.read_picture(file), "picture").getpixel((0, 0)) == (200, 120, 60, 102)
    assert (state(), len(bpy.data.scenes)) == (before, 1)


def test_light_beyond_white_and_nan_are_clipped_and_a_large_picture_is_scaled_down(tmp_path):
    pixels = np.tile([50, -1, np.nan], (2, 4096, 1))
    found = image_files.read_picture(picture_files.read_picture(str(saved(tmp_path / "a.exr", pixels, "half"))), "a")
    assert (found.size, found.getpixel((5, 0))) == ((2048, 1), (255, 0, 0))


@pytest.mark.usefixtures("encoders")
def test_an_exr_becomes_a_mesh_of_its_colours(tmp_path):
    file = disc_exr(tmp_path / "disc.exr")
    (obj,) = gesso.mesh(image=file, blend=file, triangles=300, size=64, seed=0, height=1).objects
    points, colours = scenes.surface_colours(obj)
    front = points[:, 1] < -0.2
    assert np.median(colours[front & (points[:, 2] > 0.7)], 0) == pytest.approx(RED, abs=4)
    assert np.median(colours[front & (points[:, 2] < 0.3)], 0) == pytest.approx(BLUE, abs=4)


@pytest.mark.usefixtures("encoders")
def test_a_damaged_exr_is_named(tmp_path):
    (tmp_path / "cut.exr").write_bytes(disc_exr(tmp_path / "disc.exr").read_bytes()[:100])
    before = state()
    with pytest.raises(GessoError, match=r"cut\.exr is damaged"):
        gesso.mesh(image=tmp_path / "cut.exr")
    assert state() == before
