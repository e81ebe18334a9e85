"""The user's own checkpoints and LoRAs, from `add` to a texture."""

import re
import shutil
import sys

import numpy as np
import psutil
import pytest
import torch
from diffusers.loaders import StableDiffusionXLLoraLoaderMixin

from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.models.solver import LEAST_ALPHA
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import own_models, random_models
from tests.support.painting import paint, texels

CPU = torch.device("cpu")


def add(path):
    return Task(library.add(path)).result()


@pytest.fixture(params=["sd15", "sdxl"])
def family(request, home, small_views, monkeypatch):
    random_models.install_small(request.param)
    monkeypatch.setitem(ARCHITECTURES, request.param, random_models.small_configs(request.param))
    return request.param


def test_a_comfyui_folder_paints_offline_what_the_download_paints(family, home, tmp_path):
    comfy = tmp_path / "Comfy UÍ"
    own_models.save_checkpoint(family, comfy / "models/checkpoints/Mine v1.5.safetensors")
    own_models.save_controlnet(family, comfy / "models/controlnet/control_depth_fp16.safetensors")
    shutil.copytree(catalogue.model(family).paths()["base"] / "tokenizer", comfy / "comfy/sd1_tokenizer")
    expected = paint(ModelCache(CPU), model=family, seed=1)
    shutil.rmtree(home)

    assert add(comfy / "models").text == "Added 1 checkpoint, 1 depth ControlNet, 1 tokenizer."
    result = paint(ModelCache(CPU), seed=1)
    assert result.recipe["options"]["model"] == "Mine v1.5"
    assert result.tiles == expected.tiles
    assert str(tmp_path) not in str(result.recipe)


def test_a_diffusers_folder_is_used_in_place(family, tmp_path):
    paths = catalogue.model(family).paths()
    shutil.copytree(paths["base"], tmp_path / "mine")
    shutil.copytree(paths.get("vae", paths["base"] / "vae"), tmp_path / "mine/vae", dirs_exist_ok=True)
    add(tmp_path / "mine")
    models = ModelCache()
    own, downloaded = (texels(paint(models, model=name, seed=1)) for name in ("mine", family))
    assert abs(own - downloaded).mean() < (0.001 if models.device == CPU else 5)  # a GPU gives its VAE bf16


def test_a_single_file_tells_its_schedule_and_may_lack_no_tensor(family, tmp_path):
    path = own_models.save_checkpoint(family, tmp_path / "v.safetensors", v_pred=torch.zeros(0), ztsnr=torch.zeros(0))
    add(path)
    denoiser = load_denoiser(catalogue.model("v"), CPU, torch.float32)
    assert (denoiser.scheduler.config.prediction_type, denoiser.noise_schedule(10)[0].alpha) == (
        "v_prediction",
        LEAST_ALPHA,
    )

    tensors = {key: tensor.clone() for key, tensor in own_models.load_file(path).items()}
    del denoiser, tensors["model.diffusion_model.out.2.bias"]
    add(own_models.save(tensors, tmp_path / "cut.safetensors"))
    with pytest.raises(GessoError, match=r"cut\.safetensors lack conv_out\.bias"):
        load_denoiser(catalogue.model("cut"), CPU, torch.float32)


def test_few_steps_are_trailing_as_a_lightning_or_turbo_checkpoint_needs(family, tmp_path):
    add(own_models.save_checkpoint(family, tmp_path / "mine.safetensors"))
    for name in ("mine", family):  # the second may have such a LoRA
        denoiser = load_denoiser(catalogue.model(name), CPU, torch.float32)
        timesteps = {steps: [level.timestep for level in denoiser.noise_schedule(steps)] for steps in (1, 4, 8, 10, 20)}
        assert timesteps == {
            1: [999],
            4: [999, 749, 499, 249],
            8: list(range(999, 0, -125)),
            10: list(range(999, 0, -100)),
            20: np.linspace(999, 12.5, 20).round().tolist(),
        }


@pytest.mark.skipif(sys.platform != "linux", reason="lists the process's mappings")
def test_a_single_file_is_not_left_mapped_and_only_the_parts_tensors_are_read(family, tmp_path):
    ema = {"model_ema.diffusion_modelout2bias": torch.zeros(2**24)}  # as in a checkpoint that was not pruned
    add(path := own_models.save_checkpoint(family, tmp_path / "mine.safetensors", **ema))
    load_denoiser(catalogue.model("mine"), CPU, torch.float16)  # which imports what is needed
    before = psutil.Process().io_counters().read_chars
    denoiser = load_denoiser(catalogue.model("mine"), CPU, torch.float16)
    assert psutil.Process().io_counters().read_chars - before < 2**24
    assert str(path) not in {mapping.path for mapping in psutil.Process().memory_maps()}
    assert denoiser.unet.dtype == torch.float16


@pytest.mark.parametrize("family", ["sdxl"], indirect=True)
def test_playground_is_refused_as_a_folder_and_where_the_library_lists_it_already(family, tmp_path):
    add(path := own_models.save_checkpoint(family, tmp_path / "listed.safetensors"))
    own_models.save_checkpoint(family, path, edm_mean=torch.zeros(1, 4, 1, 1))
    with pytest.raises(GessoError, match=r"listed\.safetensors is Playground 2\.5"):
        load_denoiser(catalogue.model("listed"), CPU, torch.float32)

    shutil.copytree(catalogue.model(family).paths()["base"], folder := tmp_path / "mine")
    shutil.copytree(catalogue.model(family).paths()["vae"], folder / "vae")
    add(folder)
    (folder / "scheduler/scheduler_config.json").write_text('{"_class_name": "EDMDPMSolverMultistepScheduler"}')
    for use in (lambda: add(folder), lambda: load_denoiser(catalogue.model("mine"), CPU, torch.float32)):
        with pytest.raises(GessoError, match=r"mine is an EDM model, such as Playground 2\.5 or CosXL"):
            use()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@torch.inference_mode()
def test_loras_add_their_weighted_products_and_leave_the_files_alone(family, tmp_path, dtype):
    weights = {tmp_path / "a.safetensors": 0.5, tmp_path / "b.safetensors": -2.0}
    changes = {path: own_models.save_lora(family, path, seed) for seed, path in enumerate(weights)}
    denoiser = load_denoiser(catalogue.model(family), CPU, dtype, list(weights.items()))
    loaded = dict(
        zip(["unet", "text_encoder", "text_encoder_2"], [denoiser.unet, *denoiser.text.networks], strict=False)
    )
    for part, network in loaded.items():
        state = {key.removeprefix("text_model."): tensor for key, tensor in network.state_dict().items()}
        for key, stored in own_models.weights(family, part).items():
            expected = stored.float() + sum(
                weight * changes[path].get((part, key), 0) for path, weight in weights.items()
            )
            assert torch.allclose(state[key.removeprefix("text_model.")].float(), expected, atol=2e-3), (part, key)


@pytest.mark.parametrize("original_names", [True, False])
@torch.inference_mode()
def test_no_layer_of_a_kohya_lora_is_lost(family, tmp_path, original_names):
    path = tmp_path / "all.safetensors"
    changes = own_models.save_lora(family, path, layers=own_models.ALL_LAYERS, original_names=original_names)
    state = load_denoiser(catalogue.model(family), CPU, torch.float32, [(path, 1)]).unet.state_dict()
    layers = {key: stored for key, stored in own_models.weights(family, "unet").items() if stored.ndim > 1}
    assert [
        key for key in layers if not torch.allclose(state[key], layers[key] + changes["unet", key], atol=1e-5)
    ] == []


@pytest.mark.parametrize("family", ["sdxl"], indirect=True)
@torch.inference_mode()
def test_nan_in_the_layer_that_sdxl_never_reads_refuses_no_lora(family, tmp_path):
    def embedding(checkpoint, lora):
        denoiser = load_denoiser(catalogue.model(checkpoint), CPU, torch.float32, [(lora, 1)])
        return denoiser.text.encode(["moss"])["moss"].tokens

    def with_nan(path, pattern):
        tensors = own_models.load_file(path)
        tensors |= {key: tensor * torch.nan for key, tensor in tensors.items() if re.search(pattern, key)}
        return own_models.save(tensors, path.with_stem(f"{path.stem}-nan"))

    own_models.save_lora(family, lora := tmp_path / "ink.safetensors")
    add(with_nan(own_models.save_checkpoint(family, tmp_path / "mix.safetensors"), r"embedders\.0.*layers\.1\."))
    expected = embedding(family, lora)
    assert torch.equal(embedding("mix-nan", lora), expected)
    assert torch.equal(embedding("mix-nan", with_nan(lora, "te1.*layers_1_")), expected)
    for read in ("te1.*layers_0_", "te2.*layers_1_", "unet.*to_q.lora_up"):
        with pytest.raises(GessoError, match=r"ink-nan\.safetensors cannot be applied.*holds NaN"):
            embedding(family, with_nan(lora, read))


@torch.inference_mode()
def test_a_lora_from_diffusers_trainer_keeps_its_stated_alpha(family, tmp_path):
    layer, down, up = "mid_block.attentions.0.transformer_blocks.0.attn1.to_q", torch.ones(4, 32), torch.ones(32, 4)
    StableDiffusionXLLoraLoaderMixin.save_lora_weights(
        tmp_path / "ink",
        unet_lora_layers={f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up},
        unet_lora_adapter_metadata={"r": 4, "lora_alpha": 1, "target_modules": [layer]},
    )
    denoiser = load_denoiser(catalogue.model(family), CPU, torch.float32, [(next(tmp_path.glob("ink/*")), 0.5)])
    change = denoiser.unet.get_submodule(layer).weight - own_models.weights(family, "unet")[f"{layer}.weight"]
    assert torch.allclose(change, torch.tensor(0.5))


def test_a_lora_is_recorded_and_does_not_stay_for_the_next_job(family, tmp_path):
    own_models.save_lora(family, tmp_path / "ink.safetensors")
    add(tmp_path / "ink.safetensors")
    models = ModelCache(CPU)
    before, inked, after = (paint(models, seed=1, loras=loras) for loras in ((), "ink:0,8", ()))
    assert before.tiles == after.tiles != inked.tiles
    assert inked.recipe["models"][-1] == {"file": "ink.safetensors", "licence": None}
    assert paint(models, **inked.recipe["options"]).tiles == inked.tiles


def test_a_lora_of_the_wrong_family_is_refused_by_name(home, tmp_path):
    random_models.install_small("sd15")
    random_models.install_small("sdxl")
    own_models.save_lora("sd15", tmp_path / "sdxl_ink.safetensors")
    add(tmp_path / "sdxl_ink.safetensors")
    with pytest.raises(GessoError, match=r'"sdxl_ink" is for SD1\.5, and does not fit Stable Diffusion XL'):
        paint(ModelCache(), model="sdxl", loras=["sdxl_ink"])


def test_lightning_is_sdxl_with_its_lora_and_trailing_steps(home, small_views):
    random_models.install_small("sdxl")
    source = catalogue.model("sdxl-fast").parts["lora"]
    changes = own_models.save_lora("sdxl", source.own_folder / source.files[0])
    models = ModelCache(CPU)
    assert paint(models, model="sdxl-fast", steps=None).recipe["options"]["steps"] == 8
    denoiser, (_, key) = models.get(catalogue.model("sdxl-fast")), [*changes][-1]
    assert [level.timestep for level in denoiser.noise_schedule(8)] == list(range(999, 0, -125))
    expected = own_models.weights("sdxl", "unet")[key] + changes["unet", key]
    assert torch.allclose(denoiser.unet.state_dict()[key], expected, atol=1e-5)


@pytest.mark.skipif(not random_models.CONFIGS.exists(), reason="needs the real configs, in ../shared")
@pytest.mark.parametrize("name", ["sd15", "sdxl"])
def test_the_architectures_for_single_files_are_the_published_ones(name):
    # These shape no computation. The token ids only pick the pooled token, and both ways pick the first end mark.
    idle = {"force_upcast", "architectures", "dtype", "dropout", "transformers_version", "_name_or_path"}
    idle |= {"bos_token_id", "eos_token_id", "pad_token_id", "upcast_attention", "_use_default_values"}

    def settings(part, config):
        config = empty_network(part, config).config
        found = config.to_dict() if "text" in part else config
        return {
            key: list(value) if type(value) is tuple else value
            for key, value in found.items()
            if key not in idle and key[0] != "_" and (key != "sample_size" or part == "unet")
        }

    real = random_models.real_configs(name)
    for part in real.keys() - {"tiny_vae"}:  # which no single file holds
        assert settings(part, ARCHITECTURES[name][part]) == settings(part, real[part]), part
