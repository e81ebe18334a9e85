"""The published checkpoints' tensors, from their lists."""

import json
from pathlib import Path

import pytest
import torch
from transformers import DINOv3ViTConfig

from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.v2 import conditioning
from tests.support.random_models import CONFIGS

TRELLIS = CONFIGS.parents[1] / "trellis"
TRELLIS2 = TRELLIS.with_name("trellis2")
NAMES = sorted(path.stem for path in TRELLIS.glob("tensors/*.tsv"))
LISTS = [TRELLIS / f"tensors/{name}.tsv" for name in NAMES] + sorted(TRELLIS2.glob("tensors/*16.tsv"))
DINOV3 = TRELLIS2 / "tensors/dinov3-vitl16.tsv"
KINDS = {"F16": torch.float16, "BF16": torch.bfloat16, "F32": torch.float32}

pytestmark = pytest.mark.skipif(
    not (TRELLIS.is_dir() and TRELLIS2.is_dir()), reason="needs Microsoft's configs, in ../shared"
)


def test_the_manifest_names_these_checkpoints():
    files = [file for key, source in manifest().sources.items() for file in source.files if key.startswith("trellis")]
    assert len({Path(file).stem for file in files if file.endswith(".safetensors")} & set(NAMES)) == 7


def listed(path, device):
    rows = [line.split("\t") for line in path.read_text().splitlines()[1:]]
    return {key: torch.empty(json.loads(shape), dtype=KINDS[kind], device=device) for key, kind, shape in rows}


def test_dinov3_loads_strictly_with_metas_config(monkeypatch):
    monkeypatch.setattr(conditioning, "load_file", lambda _: listed(DINOV3, "cpu"))
    ours = conditioning.load_dinov3(DINOV3).config.to_dict()
    theirs = DINOv3ViTConfig.from_pretrained(TRELLIS2 / "configs/dinov3-vitl16").to_dict()
    assert {key for key in theirs if ours[key] != theirs[key]} <= {"architectures", "_name_or_path"}


@pytest.mark.parametrize("path", [path for path in LISTS if path != DINOV3], ids=lambda path: path.stem)
def test_it_loads_strictly_and_in_upstreams_precision(path, monkeypatch):
    tensors, name = listed(path, "meta"), path.stem
    monkeypatch.setattr(checkpoints, "load_file", lambda _: tensors)
    loaded = checkpoints.load(next(path.parents[1].glob(f"configs/**/{name}.json")), torch.float16).state_dict()
    assert {key: each.shape for key, each in loaded.items()} == {key: each.shape for key, each in tensors.items()}
    # TRELLIS.2's files hold the projection of the time in half precision, and upstream runs it in full.
    widened = sum(each.nbytes for key, each in tensors.items() if key.startswith("adaLN_modulation"))
    assert sum(each.nbytes for each in loaded.values()) < 1.01 * sum(each.nbytes for each in tensors.values()) + widened
