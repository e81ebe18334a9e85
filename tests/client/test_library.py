"""Listing, adding and forgetting models, and the files that say which there are."""

import json
import re
from contextlib import suppress

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gesso.client.setup import builds, environment
from gesso_backend.core import paths, records
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue, headers
from gesso_backend.core.registry.manifest import Manifest, manifest
from gesso_backend.core.registry.user_models import of_kind
from gesso_backend.features.texture.spec import TextureOptions
from tests.support import ROOT
from tests.support.own_models import save

MANIFEST = paths.packaged("models_manifest.json")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.just("../up"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)


def checkpoint(width, channels=4):
    unet = {"input_blocks.0.0.weight": (8, channels, 3, 3), "input_blocks.4.1.attn2.to_k.weight": (8, width)}
    shapes = {f"model.diffusion_model.{key}": shape for key, shape in unet.items()}
    return tensors(shapes | {"cond_stage_model.weight": (1,), "first_stage_model.weight": (1,)})


def lora(width):
    return tensors({"lora_unet_mid_block_attn2_to_k.lora_down.weight": (2, width)})


def tensors(shapes):
    return {key: torch.zeros(shape) for key, shape in shapes.items()}


def test_the_list_shows_size_memory_fit_and_licence(command):
    rows = {line.split()[0]: line for line in command("models", "list")[1].splitlines() if line}
    assert re.search(r"not downloaded +9\.6 GB +[\d.]+ GB \(fits, more slowly\) +OpenRAIL\+\+-M, Apache", rows["sdxl"])
    assert rows.keys() >= {"sd15", "sdxl-fast", "dinov2-small"}
    assert "ready" in rows["starter"]


def test_the_family_is_read_from_the_tensors_not_the_name(command, tmp_path):
    save(checkpoint(2048), tmp_path / "models/Stable-diffusion/sd15 final.safetensors")
    save(lora(768), tmp_path / "models/Lora/xl/ink.SAFETENSORS")
    save(lora(2048), tmp_path / "models/Lora/zz/ink.safetensors")
    save(lora(768), tmp_path / "models/Lora/sdxl.safetensors")
    (tmp_path / "models/old.ckpt").write_bytes(b"PK\x03\x04")
    for _ in range(2):  # adding again changes nothing
        code, said = command("models", "add", f'"{tmp_path / "models"}" ')
        assert {name: file.family for name, file in of_kind("lora").items()} == {
            "sdxl-2": "sd15",
            "ink": "sd15",
            "ink-2": "sdxl",
        }
    assert (code, catalogue.model("sd15 final").family.name) == (0, "sdxl")
    assert "Left out: old.ckpt is a pickle" in said
    assert "sd15 final needs a depth ControlNet" in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (checkpoint(1024), "is for Stable Diffusion 2"),
        (checkpoint(1280), "is for SDXL's refiner"),
        (checkpoint(768, channels=9), "is an inpainting or editing model"),
        (checkpoint(2048) | tensors({"edm_mean": (1, 4, 1, 1)}), r"is Playground 2\.5"),
        (checkpoint(2048) | tensors({"edm_vpred.sigma_max": ()}), "is CosXL"),
        (tensors({"double_blocks.0.weight": (1,)}), "is for Flux"),
        (lora(768) | tensors({"x.dora_scale": (1,)}), "is a LyCORIS or DoRA file"),
        (dict([*checkpoint(768).items()][:3]), "is no whole checkpoint: it has no VAE"),
        (tensors({"decoder.weight": (1,)}), "is no checkpoint, LoRA or ControlNet"),
        ("pickle", "is a pickle"),
        ("half", r"has [\d,]+ bytes instead of"),
        ("page", "is damaged, or is no safetensors file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_used_is_refused_by_name(command, tmp_path, content, cause):
    path = save(checkpoint(768) if isinstance(content, str) else content, tmp_path / "Mine.safetensors")
    if content == "pickle":
        torch.save({}, path)
    elif isinstance(content, str):
        path.write_bytes(path.read_bytes()[:2000] if content == "half" else b"<!doctype html>Sign in")
    code, said = command("models", "add", path)
    assert (code, of_kind("checkpoint")) == (1, {})
    assert re.search(rf"Mine\.safetensors {cause}", said)


def test_remove_only_forgets_and_a_moved_file_keeps_its_name(command, tmp_path):
    path = save(lora(768), tmp_path / "a/ink.safetensors")
    command("models", "add", path)
    path.parent.rename(tmp_path / "b")
    assert "file is gone" in command("models", "list")[1]
    with pytest.raises(GessoError, match="is gone or incomplete"):
        TextureOptions("moss", loras="ink").candidates()
    assert 'as "ink"' in command("models", "add", tmp_path / "b")[1]
    assert command("models", "remove", "ink")[0] == 0
    assert (of_kind("lora"), (tmp_path / "b/ink.safetensors").exists()) == ({}, True)


def test_mistakes_are_named(command, tmp_path):
    assert "Did you mean sdxl?" in command("models", "get", "sdx1")[1]
    assert "There is nothing at" in command("models", "add", tmp_path / "absent")[1]
    assert "holds no SD1.5 or SDXL model" in command("models", "add", tmp_path)[1]


@given(st.data())
def test_a_damaged_header_raises_only_our_error(tmp_path_factory, data):
    path = save(lora(4), tmp_path_factory.getbasetemp() / "damaged.safetensors")
    damaged = bytearray(path.read_bytes())
    damaged[data.draw(st.integers(0, 120))] = data.draw(st.integers(0, 255))
    path.write_bytes(damaged[: data.draw(st.none() | st.integers(0, len(damaged)))])
    with suppress(GessoError):
        assert len(headers.read_shapes(path)) == 1


@given(st.data())
def test_a_manifest_with_any_value_replaced_is_refused_or_stays_inside_its_folders(data):
    place = whole = json.loads(MANIFEST.read_bytes())
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not place[key] or not isinstance(place[key], dict | list) or data.draw(st.integers(0, 5)) == 0:
            break
        place = place[key]
    place[key] = data.draw(JSON)
    with suppress(ValueError):
        for source in records.build(Manifest, whole, "it").sources.values():
            assert all(".." not in (source.own_folder / name).parts for name in source.files)
            assert isinstance(source.megabytes, int | float)


@given(st.integers(0, len(MANIFEST.read_bytes().strip()) - 1))
def test_a_truncated_manifest_is_refused(tmp_path_factory, length):
    (path := tmp_path_factory.getbasetemp() / "cut.json").write_bytes(MANIFEST.read_bytes()[:length])
    with pytest.raises(GessoError, match=r"cut\.json cannot be read"):
        records.read(Manifest, path)


def test_an_oversized_record_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(records.MAX_BYTES + 1)
    with pytest.raises(GessoError, match="over the limit"):
        records.read(Manifest, tmp_path / "huge.json")


class TestMayISellIt:
    def test_the_lock_holds_nothing_non_commercial(self):
        locked = {line.partition("==")[0] for line in environment.lock_file().read_text().splitlines()[1:]}
        assert locked >= {"diffusers", "peft"}
        assert not locked & {"nvdiffrast", "diff-gaussian-rasterization", "kaolin", "torch"}

    def test_every_model_is_pinned_and_has_a_licence_that_allows_it(self):
        for source in manifest().sources.values():
            allowed = ("Apache-2.0", "MIT", "OpenRAIL-M", "OpenRAIL++-M", "GPL-3.0-or-later")
            assert source.licence in allowed or (source.licence == "DINOv3 License" and source.terms)
            assert source.bundled or re.fullmatch("[0-9a-f]{40}", source.revision)


def test_set_up_installs_the_versions_that_the_tests_run_on():
    tested = set((ROOT / "requirements-dev.txt").read_text().splitlines())
    installed = {builds.TORCH, *environment.lock_file().read_text().splitlines()}
    shared = {line.partition("==")[0] for line in tested & installed}
    assert shared == {"accelerate", "diffusers", "onnxruntime", "peft", "torch", "transformers"}
