"""TRELLIS.2 at full size with random weights, steered to make as many voxels as a usual object has."""

import json
from typing import Any

import torch
from torch import Tensor

from gesso_backend.models.trellis import checkpoints
from tests.support import random_models, random_shape_generators, random_trellis2

DINOV3_LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16}
_FLOW, _DECODER = {"num_blocks": 30}, {"num_blocks": [4, 16, 8, 4, 0]}
_CASES: dict[str, tuple[str, dict[str, Any]]] = {  # by role: the reference case that has its widths, and its real depth
    "sparse_structure_flow_model": ("ss_flow", _FLOW | {"resolution": 16}),
    "shape_slat_flow_model_512": ("shape_flow", _FLOW),
    "shape_slat_flow_model_1024": ("shape_flow", _FLOW),
    "tex_slat_flow_model_512": ("material_flow", _FLOW),
    "tex_slat_flow_model_1024": ("material_flow", _FLOW),
    "shape_slat_encoder": ("shape_enc", {"num_blocks": [0, 4, 8, 16, 4]}),
    "shape_slat_decoder": ("shape_dec", _DECODER),
    "tex_slat_decoder": ("material_dec", _DECODER),
}


def descriptions() -> dict[str, Any]:
    found = {"sparse_structure_decoder": json.loads((random_shape_generators.VECTORS / "full_ss_dec.json").read_text())}
    for role, (name, changes) in _CASES.items():
        case = json.loads((random_trellis2.VECTORS / f"full_{name}.json").read_text())
        found[role] = {"name": case["name"], "args": case["args"] | changes}
    return found


def install(device: torch.device) -> None:
    """Before TRELLIS, whose structure decoder is the same file."""
    generator = torch.Generator(device).manual_seed(0)

    def tensors_for(description: dict[str, Any]) -> dict[str, Tensor]:
        with torch.device("meta"):
            likes = checkpoints.build(description).state_dict()
        return {name: random_models.random_like(name, like, generator) for name, like in likes.items()}

    random_trellis2.install(descriptions(), DINOV3_LARGE, tensors_for, steer_to_scattered_cells)


def steer_to_scattered_cells(role: str, tensors: dict[str, Tensor]) -> None:
    """That decoder fills the places whose first channel is positive. Here it is the noise, less a constant.

    So about 5,000 cells are occupied, as by a ball that fills the grid. This flow has no positions to mark a ball with.
    """
    if role == "sparse_structure_flow_model":
        tensors["out_layer.weight"][0] = 0
        tensors["out_layer.bias"][0] = 0.85
