"""A style, a reference and LoRAs in each kind of job that is not painting, on small random weights."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from benchmarks.gpu.requests import _bake
from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core import recipes
from gesso_backend.core.data import COLOUR, InputImage
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.material import run as material
from gesso_backend.features.material.spec import MaterialOptions, MaterialRequest
from gesso_backend.features.mesh import bake
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.features.picture import run as picture
from gesso_backend.features.picture.spec import PictureOptions, PictureRequest
from gesso_backend.runtime.model_cache import ModelCache
from tests.backend.features.material.test_material import photograph
from tests.backend.features.texture.test_direction import saved
from tests.support import own_models, random_models
from tests.support.random_shape_generators import pretend_installed


def drawn(models, pixels, **style):
    result = picture.run(PictureRequest(PictureOptions("a chest", "sd15", 1, **style), pixels), models, Reporter())
    return result.file, result


def tiled(models, pixels, image=None, model="sd15", **style):
    options = MaterialOptions("moss", model=model, size=64, seed=1, steps=2, **style)
    result = material.run(MaterialRequest(options, image, pixels), models, Reporter())
    return result.maps[COLOUR], result


def photographed(models, pixels, **style):
    return tiled(models, pixels, InputImage("wall.png", photograph()[1]), **style)


def baked(models, pixels, coloured=False, model="sd15", **style):
    request, options = _bake(small=True), MeshOptions("a chest", seed=1, painter=model, size=64, **style)
    detail = replace(request.detail, colours=abs(request.detail.positions) if coloured else None)
    request = replace(request, detail=detail, recipe=recipes.new(options, []), reference=pixels)
    result = bake.run(request, models, Reporter())
    return bytes(result.tiles[0][COLOUR]), result


def restyled(models, pixels, **style):
    return baked(models, pixels, coloured=True, **style)


@pytest.mark.parametrize(
    "make", [drawn, tiled, *(pytest.param(each, marks=pytest.mark.slow) for each in (photographed, baked, restyled))]
)
def test_each_of_the_three_changes_the_result_and_is_in_its_recipe(make, home, small_views, tmp_path):
    random_models.install_small("sd15")
    random_models.install_small_adapter("sd15")
    own_models.save_lora("sd15", tmp_path / "ink.safetensors")
    Task(library.add(tmp_path / "ink.safetensors")).result()
    models = ModelCache(torch.device("cpu"))
    red, blue = (saved(Image.new("RGB", (30, 90), colour)) for colour in ("red", "blue"))
    cases = [(b"", {}), (b"", {"style": "toon"}), (b"", {"style": "clay"}), (b"", {"loras": (("ink", 1.0),)})]
    cases += [(red, {"reference": "art.png"}), (blue, {"reference": "art.png"})]
    made = [make(models, pixels, **style) for pixels, style in cases]
    assert len({file for file, _ in made}) == len(cases)
    assert all(
        style.items() <= result.recipe["options"].items() for (_, style), (_, result) in zip(cases, made, strict=True)
    )


@pytest.mark.parametrize("make", [photographed, restyled])
def test_the_starter_leaves_colours_that_it_cannot_restyle(make):
    models = ModelCache(torch.device("cpu"))
    assert "cannot restyle" in make(models, b"", model="starter", style="toon")[1].notes[-1]


@pytest.mark.parametrize("kind", [MaterialOptions, MeshOptions])
def test_what_the_image_model_cannot_follow_is_refused_before_the_job(kind, home):
    pretend_installed("minilm")
    with pytest.raises(GessoError, match="Starter cannot follow a reference picture"):
        kind("moss", reference="art.png").models(installed=True)
