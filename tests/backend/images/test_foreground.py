"""Finding the object in a picture, as people really save one."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from gesso_backend.core.data import ImageData, InputImage
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh import generate
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.images.colour import to_linear
from gesso_backend.images.foreground import crop_to_foreground, square_around
from gesso_backend.models.trellis.sampler import slerp
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_shape_generators
from tests.support.generated_shapes import two_tone_disc


def saved(picture, form="PNG", **options):
    picture.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def subject(content, kind="auto"):
    return generate._foreground(
        InputImage("art", content), MeshOptions("any", image_kind=kind), ModelCache(), Reporter()
    )


def on(colour):
    return two_tone_disc((*colour, 255)).convert("RGB")


def turned():
    (exif := Image.Exif())[0x112] = 6
    return saved(on((255, 255, 255)).rotate(90, expand=True), "JPEG", exif=exif, quality=95)


def with_a_clear_corner():
    (picture := on((255, 255, 255)).convert("RGBA")).putpixel((0, 0), (0, 0, 0, 0))
    return saved(picture)


def as_floats():
    pixels = torch.tensor(np.array(two_tone_disc())[::-1] / 255).float()
    return ImageData(torch.cat([to_linear(pixels[..., :3]) * pixels[..., 3:], pixels[..., 3:]], 2).numpy(), srgb=False)


VARIANTS = {
    "white": lambda: saved(on((255, 255, 255))),
    "black": lambda: saved(on((0, 0, 0))),
    "green screen": lambda: saved(on((0, 200, 40))),
    "jpeg": lambda: saved(on((128, 128, 128)), "JPEG", quality=85),
    "turned": turned,
    "palette": lambda: saved(two_tone_disc().quantize()),
    "large": lambda: saved(on((255, 255, 255)).resize((3000, 2000), Image.Resampling.NEAREST)),
    "clear corner": with_a_clear_corner,
    "floats": as_floats,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_clean_pictures_subject(variant):
    found = subject(VARIANTS[variant]())
    assert not found.sketch
    assert (crop_to_foreground(found.cutout, 64) - crop_to_foreground(two_tone_disc(), 64)).abs().mean() < 0.03


def test_a_handles_gap_is_background_and_a_pale_label_is_not():
    draw = ImageDraw.Draw(picture := Image.new("RGB", (200, 200), "white"))
    draw.rectangle((20, 20, 180, 180), "navy")
    draw.rectangle((40, 40, 80, 80), "white")
    draw.rectangle((120, 120, 160, 160), (247, 247, 247))
    alpha = subject(saved(picture)).cutout.getchannel("A")
    assert [alpha.getpixel(place) for place in ((5, 5), (60, 60), (140, 140), (100, 100))] == [0, 0, 255, 255]


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("paper", ["white", "black", "clear"])
def test_a_line_drawing_is_a_sketch(width, paper):
    draw = ImageDraw.Draw(picture := Image.new("RGBA", (800, 800), (0,) * 4 if paper == "clear" else "white"))
    draw.arc((100, 100, 700, 700), 1, 359, "black", width)  # which does not quite close
    found = subject(saved(ImageOps.invert(picture.convert("RGB")) if paper == "black" else picture))
    lines = found.lines(112)[0]
    assert (found.sketch, found.cutout.getpixel((400, 400))) == (True, (255,) * 4)
    assert (lines[56, 56], lines[56, :20].max() > 0.7) == (0, True)


@pytest.mark.parametrize("picture", [Image.new("RGBA", (50, 50)), Image.new("L", (50, 50), 90), Image.new("1", (1, 1))])
@pytest.mark.parametrize("kind", ["auto", "plain", "sketch"])
def test_a_blank_picture_is_refused(picture, kind):
    with pytest.raises(GessoError, match="art is blank"):
        subject(saved(picture), kind)


def test_a_photograph_goes_through_the_onnx_model(home):
    random_shape_generators.install_red_remover()
    clutter = Image.fromarray(np.random.default_rng(0).integers(0, 100, (200, 300, 3), np.uint8)).convert("RGBA")
    alpha = np.array(subject(saved(Image.alpha_composite(clutter, two_tone_disc()))).cutout)[..., 3] > 128
    assert (alpha != (np.array(two_tone_disc())[..., 0] > 128)).mean() < 0.005


def test_a_blend_stays_on_the_sphere_and_meets_its_ends():
    first, second = torch.nn.functional.normalize(torch.randn(2, 1, 5, 16, generator=torch.manual_seed(0)), dim=3) * 4
    torch.testing.assert_close([slerp(first, second, 0), slerp(first, second, 1)], [first, second])
    between = slerp(first, second, 0.25)
    torch.testing.assert_close(between.norm(dim=2), first.norm(dim=2))
    part, whole = (((first * each).sum(2) / 16).acos() for each in (between, second))
    torch.testing.assert_close(part, whole / 4)


@pytest.mark.parametrize(("left", "box"), [(10, (8, 8, 32, 32)), (11, (8, 8, 32, 32)), (12, (10, 8, 34, 32))])
def test_a_centre_between_two_pixels_is_rounded_to_even_as_upstream_does(left, box):
    """The centres are 19.5, 20.5 and 21.5 across, and 20 down."""
    cutout = Image.new("RGBA", (48, 48))
    cutout.paste((255, 0, 0, 255), (left, 10, left + 20, 31))
    assert square_around(cutout, 1.2) == box
