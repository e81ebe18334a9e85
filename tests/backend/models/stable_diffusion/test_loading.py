import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from gesso_backend.core import paths
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime import devices
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_models, shapes
from tests.support.painting import paint, texels

CPU = torch.device("cpu")
STARTER, SD15 = catalogue.model("starter"), catalogue.model("sd15")


@pytest.fixture(scope="module")
def starter():
    return load_denoiser(STARTER, devices.best_device(), torch.float32)


def test_auto_is_the_best_installed_model_that_fits(home, monkeypatch):
    assert ModelCache(CPU).best(TextureOptions("moss").candidates()).name == "starter"
    random_models.install_small("sd15")
    random_models.install_small("sdxl")
    for gigabytes, name in ((64, "sdxl"), (16, "sd15"), (4, "starter")):
        monkeypatch.setattr(devices, "memory_gb", lambda _, total=gigabytes: (0, total))
        assert ModelCache(CPU).best(TextureOptions("moss").candidates()).name == name
    assert "Stable Diffusion XL does not fit this device" in paint(ModelCache(CPU), views=1, steps=1).notes[-1]


def test_a_model_loads_from_the_hubs_cache_and_stays_warm(home):
    random_models.install_small("sd15")
    for source in SD15.sources:
        snapshots = paths.hub_cache() / f"models--{source.repository.replace('/', '--')}/snapshots"
        shutil.move(source.own_folder, snapshots / source.revision)
    models = ModelCache(CPU)
    assert models.get(SD15) is models.get(SD15)


def test_an_absent_or_unknown_model_is_named(home):
    with pytest.raises(GessoError, match=r"Stable Diffusion 1\.5 is not installed.*Download it"):
        TextureOptions("moss", "sd15").candidates()
    with pytest.raises(GessoError, match='no image model named "dalle"'):
        TextureOptions("moss", "dalle").candidates()


@pytest.mark.parametrize("part", ["unet", "text_encoder"])
@pytest.mark.parametrize("damage", ["truncated", "missing tensor", "extra tensor"])
def test_damaged_weights_are_refused(home, part, damage):
    random_models.install_small("sd15")
    (file,) = (SD15.paths()["base"] / part).glob("*.safetensors")
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    if damage == "truncated":
        file.write_bytes(file.read_bytes()[:-100])
    else:
        save_file(tensors | {"stray": torch.ones(1)} if "extra" in damage else dict([*tensors.items()][1:]), file)
    with pytest.raises(GessoError, match=part) as raised:
        load_denoiser(SD15, CPU, torch.float32)
    assert raised.value.code == "model"


@torch.inference_mode()
def test_a_long_prompt_is_used_whole(starter):
    start = "a prop with " * 40
    embeddings = starter.text.encode([start + "red", start + "blue", ""])
    assert {embedding.tokens.shape for embedding in embeddings.values()} == {(154, 128)}
    assert not torch.allclose(embeddings[start + "red"].tokens, embeddings[start + "blue"].tokens, atol=0.1)


@torch.inference_mode()
def test_shared_attention_reaches_the_other_views_across_batchs(home):
    random_models.install_small("sd15")
    denoiser = load_denoiser(SD15, CPU, torch.float32)
    surface = DeviceMesh.from_mesh(shapes.cup(), CPU)
    views = [View(surface, Camera(azimuth, 20, 2.6), 64) for azimuth in (0, 90, 200)]
    conditions = denoiser.conditions(views, ["red brick", "gold", "moss"], "")
    latents = torch.randn(3, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    level = denoiser.noise_schedule(12)[3]

    def predict(which, reference):
        return denoiser.predict(latents[which], level, conditions[which], 2.0, reference)[0]

    alone, together, reference = predict(slice(3), None), predict(slice(3), {}), {}
    one_by_one = torch.cat([predict(slice(index, index + 1), reference) for index in range(3)])
    assert torch.allclose(one_by_one, together, atol=1e-3)
    assert torch.allclose(together[0], alone[0], atol=1e-3)
    assert (together[1] - alone[1]).abs().max() > 0.05
    assert torch.equal(predict(slice(3), None), alone), "no hook may stay behind"


@torch.inference_mode()
def test_a_sketch_has_the_colours_of_the_real_decoder(starter):
    picture = torch.tensor([0.7, 0.25, 0.2], device=starter.device).view(1, 3, 1, 1).expand(1, 3, 64, 64)
    sketch = starter.decode_preview(starter.encode(picture))
    assert sketch.shape == picture.shape
    assert (sketch - picture).mean((2, 3)).abs().max() < 0.1


def test_every_offered_word_is_one_token_of_the_starter(starter):
    words = [word for groups in STARTER.words.values() for group in groups for word in group.split()]
    assert [word for word in words if len(starter.text._encoders[0][0].tokenize(word)) != 1] == []
    assert STARTER.understands("An old, RED thing")
    assert not STARTER.understands("a bored dragon")
    assert SD15.understands("a bored dragon")


def test_a_recipe_repeats_its_result_bit_for_bit_on_the_cpu():
    models = ModelCache(CPU)
    first = paint(models)
    assert paint(ModelCache(CPU), **first.recipe["options"]).tiles == first.tiles
    assert paint(models, seed=first.recipe["options"]["seed"] ^ 1).tiles != first.tiles


@pytest.mark.parametrize("name", ["starter", "sdxl"])
@torch.inference_mode()
def test_half_precision_predicts_what_single_does(home, name):
    random_models.install_small("sdxl")
    view = View(DeviceMesh.from_mesh(shapes.cup(), CPU), Camera(0, 20, 2.6), 64)

    def picture(dtype):
        denoiser = load_denoiser(catalogue.model(name), CPU, dtype)
        latents = denoiser.encode(view.depth_map().expand(1, 3, -1, -1))
        conditions = denoiser.conditions([view], ["red brick"], "")
        return denoiser.decode(denoiser.predict(latents, denoiser.noise_schedule(10)[7], conditions, 2.0, {})[0])

    assert (picture(torch.float16) - picture(torch.float32)).abs().mean() < 0.005


def test_a_prompt_of_unknown_words_gets_a_note():
    assert "knows no word of this prompt" in paint(ModelCache(), "a dragon", views=1, steps=1).notes[-1]


@pytest.mark.parametrize("method", ["synced", "sequential", "interlaced"])
@pytest.mark.parametrize("name", ["sd15", "sdxl"])
def test_a_whole_job_runs_on_the_large_families(home, small_views, name, method):
    random_models.install_small(name)
    result = paint(ModelCache(), "moss " * 100, model=name, method=method, steps=4, refine=True)
    assert texels(result).std() > 1
    assert [model["repository"] for model in result.recipe["models"]] == [
        each.repository for each in catalogue.model(name).sources
    ]


@pytest.mark.skipif(devices.best_device().type == "cpu", reason="needs a GPU")
def test_half_precision_on_a_gpu_paints_what_the_cpu_paints():
    on_gpu, on_cpu = (
        texels(paint(each, seed=1, size=512, views=8, steps=12)) for each in (ModelCache(), ModelCache(CPU))
    )
    differences = np.abs(on_gpu - on_cpu)
    print(f"mean difference {differences.mean():.2f} of 255")
    assert differences.mean() < 3
