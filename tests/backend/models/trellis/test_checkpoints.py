"""The published checkpoints' tensors, from their lists."""

import json
from pathlib import Path

import pytest
import torch

from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.trellis import checkpoints
from tests.support.random_models import CONFIGS

TRELLIS = CONFIGS.parents[1] / "trellis"
NAMES = sorted(path.stem for path in TRELLIS.glob("tensors/*.tsv"))

pytestmark = pytest.mark.skipif(not TRELLIS.is_dir(), reason="needs Microsoft's configs, in ../shared")


def test_the_manifest_names_these_checkpoints():
    files = [file for key, source in manifest().sources.items() for file in source.files if key.startswith("trellis")]
    assert len({Path(file).stem for file in files if file.endswith(".safetensors")} & set(NAMES)) == 7


@pytest.mark.parametrize("name", NAMES)
def test_it_loads_strictly_and_in_upstreams_precision(name, monkeypatch):
    rows = [line.split("\t") for line in (TRELLIS / f"tensors/{name}.tsv").read_text().splitlines()[1:]]
    kinds = {"F16": torch.float16, "F32": torch.float32}
    tensors = {key: torch.empty(json.loads(shape), dtype=kinds[kind], device="meta") for key, kind, shape in rows}
    monkeypatch.setattr(checkpoints, "load_file", lambda _: tensors)
    loaded = checkpoints.load(next(TRELLIS.glob(f"configs/**/{name}.json")), torch.float16).state_dict()
    assert {key: each.shape for key, each in loaded.items()} == {key: each.shape for key, each in tensors.items()}
    assert sum(each.nbytes for each in loaded.values()) < 1.01 * sum(each.nbytes for each in tensors.values())
