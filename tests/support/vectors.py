"""The folders of reference vectors, in which each case is a .json file with a .safetensors file beside it."""

import json
import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.support import ROOT

_WIDENED = {torch.float16: torch.float32, torch.int16: torch.int64, torch.int32: torch.int64}


def for_each_case(variable):
    """Gives a test the `path` of each case in the folder that the variable names, or else in the project's copy.

    Only the project's own full-size cases are slow. Whoever names a folder gets all of its cases.
    """
    named = os.environ.get(variable)
    folder = Path(named) if named else ROOT / "tests" / variable.lower()
    paths = sorted(folder.glob("*.json"))
    assert paths, f"{folder} holds no case"
    slow = [] if named else [pytest.mark.slow]
    cases = [pytest.param(path, id=path.stem, marks=slow * path.stem.startswith("full_")) for path in paths]
    return pytest.mark.parametrize("path", cases)


def read_case(path):
    """Its settings, and its tensors in the types that are computed with."""
    stored = load_file(path.with_suffix(".safetensors"))
    tensors = {name: each.to(_WIDENED.get(each.dtype, each.dtype)) for name, each in stored.items()}
    return json.loads(path.read_bytes()), tensors
