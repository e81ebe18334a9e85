"""The published checkpoint's tensors, from their list."""

import json
from pathlib import Path

import pytest
import torch

from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.moge import checkpoints, pipeline
from tests.support import random_moge
from tests.support.random_models import CONFIGS

MOGE = CONFIGS.parents[1] / "moge"

pytestmark = pytest.mark.skipif(not MOGE.is_dir(), reason="needs Microsoft's configs, in ../shared")


@pytest.fixture
def tensors(monkeypatch):
    """Each holds one number, however large it is."""
    lines = (MOGE / f"tensors/{Path(pipeline.FILE).stem}.tsv").read_text().splitlines()[1:]
    rows = (line.split("\t") for line in lines)
    found = {name: torch.zeros((), dtype=torch.float16).expand(json.loads(shape)) for name, _, shape in rows}
    monkeypatch.setattr(checkpoints, "load_file", lambda _: found)
    return found


def test_it_loads_strictly_with_the_sizes_of_upstreams_configs(tensors):
    network = checkpoints.load(MOGE, torch.float16)
    backbone, args = (json.loads((MOGE / f"configs/{name}.json").read_bytes()) for name in ("backbone", "model"))
    config, loaded = network.encoder.backbone.config, network.state_dict().values()
    assert backbone == {
        "width": config.hidden_size,
        "depth": config.num_hidden_layers,
        "heads": config.num_attention_heads,
    }
    assert network.encoder.layers == args["encoder"]["intermediate_layers"]
    assert sum(each.numel() for each in loaded) == sum(each.numel() for each in tensors.values()) == 330_901_550
    assert random_moge.shapes(*random_moge.FULL) == {name: each.shape for name, each in tensors.items()}
    assert not any(each.is_meta for each in loaded)
    assert sum(each.nbytes for each in loaded) <= manifest().models["moge2"].memory.weights * 1e9
    assert manifest().sources["moge2"].files == [pipeline.FILE]


@pytest.mark.parametrize("name", ["encoder.image_std", "neck.res_blocks.2.1.layers.5.bias", "neck.extra"])
def test_a_tensor_too_few_or_too_many_is_refused(tensors, name):
    if tensors.pop(name, None) is None:
        tensors[name] = torch.zeros(1)
    with pytest.raises(GessoError, match=name):
        checkpoints.load(MOGE, torch.float16)
