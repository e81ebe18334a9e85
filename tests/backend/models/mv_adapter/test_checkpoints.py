"""The published checkpoints' tensors, from their lists, and the memory at full size."""

import json
from pathlib import Path

import pytest
import torch

from benchmarks import memory
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.mv_adapter.network import MultiViewNetwork
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.models.stable_diffusion.single_file import empty_network
from tests.support import random_models
from tests.support.random_mv_adapter import NAMES

SHARED = random_models.CONFIGS.parents[1] / "mv-adapter"
needs_lists = pytest.mark.skipif(not SHARED.is_dir(), reason="needs MV-Adapter's tensor lists, in ../shared")


def published(name):
    file = Path(manifest().sources[name].files[0])
    rows = [line.split("\t") for line in (SHARED / f"tensors/{file.stem}.tsv").read_text().splitlines()[1:]]
    return {key: torch.empty(json.loads(shape), device="meta") for key, _, shape in rows}, file


@pytest.fixture(scope="module")
def unet():
    with torch.device("meta"):
        return empty_network("unet", ARCHITECTURES["sdxl"]["unet"])


@needs_lists
@pytest.mark.parametrize("name", NAMES)
def test_it_loads_strictly_and_fits_sdxl(name, unet):
    (tensors, file), spec = published(name), manifest().models[name]
    network = MultiViewNetwork.from_tensors(tensors, spec.settings.reads_picture, file)
    network.require_fit(unet, file)
    loaded = network.published_tensors()
    assert {key: each.shape for key, each in loaded.items()} == {key: each.shape for key, each in tensors.items()}
    config = json.loads((SHARED / "configs/cond_encoder.json").read_text())
    assert all(network.encoder.config[key] == value for key, value in config.items() if key != "_class_name")
    size = sum(each.nbytes for each in network.parameters())
    assert size / 1e6 == pytest.approx(manifest().sources[name].megabytes, abs=1)
    assert size / 2e9 == pytest.approx(spec.memory.weights, abs=0.05)


@needs_lists
def test_the_other_variants_file_and_one_that_lacks_a_whole_layer_are_refused(unet):
    tensors, file = published("mv-adapter")
    with pytest.raises(GessoError, match=r"lack \S+to_k_ref"):
        MultiViewNetwork.from_tensors(tensors, True, file)
    fewer = {key: each for key, each in tensors.items() if not key.startswith("mid_block")}
    with pytest.raises(GessoError, match="lack mid_block"):
        MultiViewNetwork.from_tensors(fewer, False, file).require_fit(unet, file)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_six_views_take_no_more_memory_than_the_cache_leaves_them(name):
    model, peaks = catalogue.model(name), memory.multi_view_peaks(name)
    assert 0.5 < peaks["six views"] < min(model.memory.working, model.base.memory.working)
    assert peaks["weights in a step"] + peaks["six views"] < 12
    assert peaks["all weights"] == pytest.approx(model.memory.weights, abs=0.1)
