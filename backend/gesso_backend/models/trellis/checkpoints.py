"""A network's two files: NAME.json, with its class and sizes, and NAME.safetensors."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from gesso_backend.models.trellis.configs import DecoderConfig, FlowConfig, SparseVaeConfig, StructureConfig
from gesso_backend.models.trellis.layers import Linear
from gesso_backend.models.trellis.slat_decoders import GaussianDecoder, MeshDecoder
from gesso_backend.models.trellis.slat_flow import SlatFlow
from gesso_backend.models.trellis.sparse import SparseConv
from gesso_backend.models.trellis.structure import Conv, StructureDecoder, StructureEncoder, StructureFlow
from gesso_backend.models.trellis.v2.flow import RotaryFlow
from gesso_backend.models.trellis.v2.vae import ShapeEncoder, SparseDecoder, SubmanifoldConv

CLASSES: dict[str, tuple[Any, Any]] = {
    "SparseStructureFlowModel": (StructureFlow, FlowConfig),
    "SparseStructureDecoder": (StructureDecoder, StructureConfig),
    "SLatFlowModel": (SlatFlow, FlowConfig),
    "ElasticSLatFlowModel": (SlatFlow, FlowConfig),  # differs only in how it was trained
    "SLatGaussianDecoder": (GaussianDecoder, DecoderConfig),
    "SLatMeshDecoder": (MeshDecoder, DecoderConfig),
    "StarterStructureEncoder": (StructureEncoder, StructureConfig),
    "FlexiDualGridVaeEncoder": (ShapeEncoder, SparseVaeConfig),
    "FlexiDualGridVaeDecoder": (SparseDecoder, SparseVaeConfig),
    "SparseUnetVaeDecoder": (SparseDecoder, SparseVaeConfig),
}
_FULL_PRECISION = (
    "t_embedder",
    "input_layer",
    "out_layer",
    "adaLN_modulation",
    "from_latent",
    "to_latent",
    "output_layer",
)


def build(description: dict[str, Any]) -> Any:
    """Arguments that no published model varies, such as `block_type`, are passed over."""
    network, config = CLASSES[description["name"]]
    if description["args"].get("pe_mode") == "rope":  # TRELLIS.2's flows have the class names of TRELLIS's
        network = RotaryFlow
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
        if isinstance(layer, Linear | Conv | SparseConv | SubmanifoldConv) and not name.startswith(_FULL_PRECISION):
            layer.to(dtype)
    wanted, tensors = network.state_dict(), load_file(stem.with_suffix(".safetensors"))
    network.load_state_dict({name: each.to(wanted[name].dtype) for name, each in tensors.items()}, assign=True)
    return network.eval().requires_grad_(False)
