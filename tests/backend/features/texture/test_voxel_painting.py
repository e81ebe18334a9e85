"""TRELLIS.2 as a texture generator, on small random weights."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gesso_backend.core.errors import GessoError
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import known_voxels, random_trellis2, shapes
from tests.support.generated_shapes import two_tone_disc
from tests.support.oracle import flat, position_colours
from tests.support.painting import OracleCache, colours_on, painted, request_for, texels

pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture
def installed(home, monkeypatch):
    random_trellis2.install_small()
    known_voxels.shrink_grid(monkeypatch, 32)


def job(mesh=None, prompt="", **options):
    two_tone_disc().save(file := io.BytesIO(), "PNG")
    options = {"model": "trellis2", "reference": "disc.png", "size": 64, "steps": 1} | options
    return request_for(mesh or shapes.ball(), {"reference": file.getvalue()}, prompt, **options)


class WithAnOracle(OracleCache):
    def get(self, model, reporter=None):
        return ModelCache.get(self, model, reporter) if model.name == "trellis2" else self.oracle

    def best(self, allowed):
        return allowed[0] if allowed[0].name == "trellis2" else super().best(allowed)


def test_a_seed_repeats_its_material_and_a_draft_has_that_of_its_finish():
    models = ModelCache()
    first, draft, other = (painted(job(**each), models) for each in ({}, {"takes": 1}, {"seed": 2, "prompt": "oak"}))
    assert set(first.tiles[0]) == {"colour", "roughness", "metallic"}
    assert first.tiles == draft.tiles != other.tiles
    assert (first.notes, "reads only the picture" in other.notes[0]) == ([], True)
    assert first.recipe["models"][0]["repository"] == "microsoft/TRELLIS.2-4B"


def test_hidden_faces_and_a_speck_without_voxels_are_painted(monkeypatch):
    known_voxels.decode_known_material(monkeypatch)
    speck = shapes.moved(shapes.ball(0.001), 0.008, 0.008, 0.93)
    result = painted(job(shapes.join(shapes.ball(), shapes.ball(0.5), speck, own_textures=True)), ModelCache())
    points, colours = colours_on(shapes.ball(), replace(result, tiles=result.tiles[1:]))
    assert (colours - known_voxels.material_of(points.positions / 2)[:, :3]).abs().mean() < 2 / 255
    assert texels(replace(result, tiles=result.tiles[2:])).mean((0, 1)) == pytest.approx([128, 128, 229], abs=5)


def test_detail_redraws_the_colours_and_keeps_their_tones_and_the_other_maps(monkeypatch):
    def stripes(view, _):
        return (position_colours(view)[:1] * 25 % 2).floor().expand(3, -1, -1) * 0.4 + flat(0.1, 0.1, 0.1)(view)

    known_voxels.decode_known_material(monkeypatch)
    plain, sharp = (
        painted(job(shapes.wall(), "red brick", size=256, detail=detail), WithAnOracle(stripes)) for detail in (None, 1)
    )
    assert sharp.tiles[0]["roughness"] == plain.tiles[0]["roughness"]
    assert np.abs(np.diff(texels(sharp), axis=1)).mean() + np.abs(np.diff(texels(sharp), axis=0)).mean() > 3
    tones = [np.array(Image.open(io.BytesIO(each.tiles[0]["colour"])).reduce(64), float) for each in (plain, sharp)]
    assert np.abs(tones[0] - tones[1]).mean() < 8
    assert len(sharp.recipe["models"]) > len(plain.recipe["models"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "", "prompt": "oak"}, "there is none"),
        ({"strength": 0.5}, "cannot restyle"),
        ({"seamless": "x"}, "cannot make a piece seamless"),
        ({"guidance": 3}, "cannot take a guidance"),
        ({"detail": 1}, "Detail needs an image model"),
    ],
)
def test_what_it_cannot_honour_is_refused(options, message):
    with pytest.raises(GessoError, match=message):
        job(**options).options.candidates()


def test_too_much_surface_is_refused_before_voxelising(monkeypatch):
    known_voxels.shrink_grid(monkeypatch, 4096)
    with pytest.raises(GessoError, match="million voxels"):
        painted(job(), ModelCache())


def test_auto_takes_it_only_for_a_picture_that_nothing_else_can_read():
    assert [model.name for model in job(model="auto", pbr=True).options.candidates()] == ["trellis2"]
    assert TextureOptions("oak").candidates()[0].name == "starter"
    assert TextureOptions.inheritable({"model": "trellis2"}, {"prompt": "oak"}) == {}
    assert TextureOptions.inheritable({"model": "trellis2"}, {"reference": "a.png"}) == {"model": "trellis2"}
