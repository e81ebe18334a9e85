"""A network's two files: NAME.json, with its class and sizes, and NAME.safetensors."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from gesso_backend.models.trellis.configs import DecoderConfig, FlowConfig, StructureConfig
from gesso_backend.models.trellis.layers import Linear
from gesso_backend.models.trellis.slat_decoders import GaussianDecoder, MeshDecoder
from gesso_backend.models.trellis.slat_flow import SlatFlow
from gesso_backend.models.trellis.sparse import SparseConv
from gesso_backend.models.trellis.structure import Conv, StructureDecoder, StructureEncoder, StructureFlow

CLASSES: dict[str, tuple[Any, Any]] = {
    "SparseStructureFlowModel": (StructureFlow, FlowConfig),
    "SparseStructureDecoder": (StructureDecoder, StructureConfig),
    "SLatFlowModel": (SlatFlow, FlowConfig),
    "ElasticSLatFlowModel": (SlatFlow, FlowConfig),  # differs only in how it was trained
    "SLatGaussianDecoder": (GaussianDecoder, DecoderConfig),
    "SLatMeshDecoder": (MeshDecoder, DecoderConfig),
    "StarterStructureEncoder": (StructureEncoder, StructureConfig),
}
_FULL_PRECISION = ("t_embedder", "input_layer", "out_layer")


def build(description: dict[str, Any]) -> Any:
    """Arguments that no published model varies, such as `pe_mode`, are passed over."""
    network, config = CLASSES[description["name"]]
    known = {entry.name for entry in fields(config)}
    return network(config(**{name: value for name, value in description["args"].items() if name in known}))


def describe(stem: Path) -> dict[str, Any]:
    return json.loads(stem.with_suffix(".json").read_bytes())


def load(stem: Path, dtype: torch.dtype = torch.float32) -> Any:
    """Strictly, and on the CPU."""
    with torch.device("meta"):
        network = build(describe(stem))
    # The blocks' matrices take the dtype, as upstream runs them. Norms and the first and last layers stay in fp32.
    for name, layer in network.named_modules():
        if isinstance(layer, Linear | Conv | SparseConv) and not name.startswith(_FULL_PRECISION):
            layer.to(dtype)
    wanted, tensors = network.state_dict(), load_file(stem.with_suffix(".safetensors"))
    network.load_state_dict({name: each.to(wanted[name].dtype) for name, each in tensors.items()}, assign=True)
    return network.eval().requires_grad_(False)
