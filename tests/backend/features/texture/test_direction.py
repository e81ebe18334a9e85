"""Reference pictures, restyling, regions and PBR, through the whole job."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from gesso_backend.core.data import ImageData, SurfaceAttribute
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.images.image_files import read_picture
from gesso_backend.models.marigold import pipeline as marigold
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.region import Region
from tests.support import random_models, shapes
from tests.support.painting import paint, texels

UPRIGHT = np.kron(
    [[[200, 40, 40], [40, 200, 40], [40, 40, 200]], [[250, 250, 250], [128, 128, 128], [9, 9, 9]]], np.ones((16, 16, 1))
).astype(np.uint8)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned():
    (exif := Image.Exif())[0x0112] = 6
    return saved(Image.fromarray(np.rot90(UPRIGHT)), "JPEG", exif=exif, quality=100, subsampling=0)


def cut_out():
    """The grey patch is transparent, over a colour that must not show."""
    rgba = np.dstack([UPRIGHT, np.full((32, 48), 255, np.uint8)])
    rgba[16:, 16:32] = 255, 0, 255, 0
    return Image.fromarray(rgba)


PICTURES = {
    "EXIF rotation": turned,
    "palette": lambda: saved(Image.fromarray(UPRIGHT).quantize()),
    "CMYK": lambda: saved(Image.fromarray(UPRIGHT).convert("CMYK"), "JPEG", quality=100),
    "alpha": lambda: saved(cut_out()),
    "palette with alpha": lambda: saved(cut_out().quantize()),
    "a profile": lambda: saved(
        Image.fromarray(UPRIGHT), icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
    "a broken profile": lambda: saved(Image.fromarray(UPRIGHT), icc_profile=b"nonsense"),
    "WebP": lambda: saved(cut_out(), "WEBP", lossless=True),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_a_picture_is_read_as_it_looks(kind):
    assert np.abs(np.array(read_picture(PICTURES[kind](), "art"), int) - UPRIGHT).max() <= 3


def test_16_bits_are_scaled_not_clipped():
    grey = UPRIGHT[..., 0]
    assert np.array_equal(np.array(read_picture(saved(Image.fromarray(grey * np.uint16(257))), "art"))[..., 1], grey)


@given(st.sampled_from(list(PICTURES)), st.data())
def test_a_damaged_picture_raises_only_our_error(kind, data):
    file = bytearray(PICTURES[kind]())
    file[data.draw(st.integers(0, len(file) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert read_picture(bytes(file[: data.draw(st.none() | st.integers(0, len(file)))]), "art").mode == "RGB"
    except GessoError as error:
        assert "reference picture art" in error.cause


@pytest.mark.parametrize("family", ["sd15", "sdxl"])
def test_a_reference_steers_the_job_and_a_damaged_one_stops_it_before_loading(home, small_views, family):
    random_models.install_small(family)
    models, events = ModelCache(), []
    with pytest.raises(GessoError, match=r"IP-Adapter for .* is not installed"):
        paint(models, model=family, reference="art.png")
    random_models.install_small_adapter(family)
    with pytest.raises(GessoError, match=r"art\.png is damaged"):
        paint(models, "", Reporter(events.append), given={"reference": turned()[:400]}, reference="/my/art.png")
    assert not events

    first, second = (
        paint(models, "", given={"reference": saved(Image.new("RGB", (30, 90), colour))}, reference="art.png", seed=1)
        for colour in ("red", "blue")
    )
    assert first.tiles != second.tiles
    assert first.recipe["models"][-1]["repository"] == "h94/IP-Adapter"


def test_pbr_runs_through_the_real_estimator(home, monkeypatch):
    random_models.install_small_marigold()
    monkeypatch.setattr(marigold, "SIZE", 64)
    assert list(paint(ModelCache(), pbr=True).tiles[0]) == ["colour", "roughness", "metallic"]


def flat_coat(mesh, *values):
    count = len(mesh.triangles)
    return SurfaceAttribute(
        np.full((count, 3, len(values)), values, np.float32), mesh.uvs, np.full(count, -1, np.int32)
    )


@pytest.mark.parametrize("method", ["synced", "sequential", "interlaced"])
def test_every_method_keeps_the_present_colour_at_a_low_strength_and_a_region_whole(method):
    models, ball = ModelCache(), shapes.ball()
    present, upper = flat_coat(ball, 0.05, 0.3, 0.05), flat_coat(ball, 1)
    red, green, _ = texels(paint(models, given={"present": present}, strength=0.25, steps=8, method=method, seed=1)).T
    assert (green > red).mean() > 0.95

    upper.corners[ball.positions[ball.triangles][..., 2].min(1) < 0.3] = 0
    with torch.device("meta"):  # so that a tensor on the default device would fail, as on a GPU
        result = paint(
            models, given={"present": present, "region": upper}, faces="selected", steps=4, method=method, seed=1
        )
    kept = (np.abs(texels(result) - (63, 149, 63)) <= 1).all(2)
    assert 0.55 < kept.mean() < 0.7


@settings(max_examples=15)
@given(st.floats(-0.8, 0.7), st.floats(0.03, 1))
def test_a_feather_runs_inwards_and_a_strip_reaches_full_weight(left, width):
    surface = shapes.surface(shapes.wall())

    def values(points):
        return ((points.positions[:, 0] > left) & (points.positions[:, 0] < left + width)).float()

    points = surface.points(*surface.sample_by_area(5000))
    weights = Region(surface, values, surface.areas > 0).weights(points)
    assert not weights[values(points) == 0].any()
    assert (weights.max(), ((weights > 0) & (weights < 0.5)).any()) == (1, True)


def test_a_coat_reads_its_picture_with_v_upwards_and_wraps():
    wall = shapes.wall()
    coat = replace(flat_coat(wall, 0.5), uvs=wall.uvs + np.float32([3, -2]), pictures=np.zeros(2, np.int32))
    points = (surface := shapes.surface(wall)).points(*surface.sample_by_area(500))
    ramp = ((np.arange(64, dtype=np.float32) + 0.5) / 64)[:, None, None].repeat(8, 1)
    values = sample_attribute(coat, [ImageData(ramp, srgb=False)], points)[:, 0]
    assert torch.allclose(values, (points.positions[:, 2] + 1) / 4, atol=0.005)
