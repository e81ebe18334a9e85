"""From a checkpoint to the network. The file has no config, so the sizes are read from its tensors' shapes."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers import Dinov2Config, Dinov2Model

from gesso_backend.models.moge.network import PATCH, MogeEncoder, MogeNetwork, OffsetEmbeddings, StackSizes
from gesso_backend.runtime.failures import reading, require_match

_BACKBONE = "encoder.backbone."
_STACKS = ("neck", "points_head", "normal_head", "mask_head")
_HEAD_WIDTH = 64  # of attention, in every size of DINOv2
# Half precision would round the logarithm of the depth to steps of 0.1%.
_FULL_PRECISION = re.compile(r"output_blocks|scale_head|image_mean|image_std")
# From Meta's names to those of transformers' files, which stay the same when its modules are renamed.
_RENAMED = {
    r"^(cls_token|mask_token)": r"embeddings.\1",
    r"^pos_embed": "embeddings.position_embeddings",
    r"^patch_embed\.proj": "embeddings.patch_embeddings.projection",
    r"^norm\.": "layernorm.",
    r"^blocks": "encoder.layer",
    r"attn\.proj": "attention.output.dense",
    r"ls(\d)\.gamma": r"layer_scale\1.lambda1",
}


def load(path: Path, dtype: torch.dtype, heads: int = 0, layers: Sequence[int] = ()) -> MogeNetwork:
    """Strictly, and on the CPU. Shapes do not show DINOv2's `heads` or the `layers` that are taken from it.

    By default they are as in the published models, which take the last of each quarter.
    """
    with reading(path):
        tensors = load_file(path)
        of_backbone = {key.removeprefix(_BACKBONE): each for key, each in tensors.items() if key.startswith(_BACKBONE)}
        backbone = _backbone(path, of_backbone, dtype, heads)
        depth, taken = backbone.config.num_hidden_layers, _count(tensors, "encoder.output_projections")
        layers = layers or [depth * (number + 1) // taken - 1 for number in range(taken)]
        scale = [tensors[f"scale_head.{2 * number}.weight"] for number in range(_count(tensors, "scale_head"))]
        with torch.device("meta"):
            network = MogeNetwork(
                MogeEncoder(backbone, layers, len(tensors["encoder.output_projections.0.weight"])),
                {name: _stack_sizes(tensors, name) for name in _STACKS},
                [backbone.config.hidden_size, *map(len, scale)],
            )
        others = {
            name: each.to(torch.float32 if _FULL_PRECISION.search(name) else dtype)
            for name, each in tensors.items()
            if not name.startswith(_BACKBONE)
        }
        missing, unknown = network.load_state_dict(others, strict=False, assign=True)
    require_match(path, (name for name in missing if not name.startswith(_BACKBONE)), unknown)
    return network.eval().requires_grad_(False)


def _count(names: Collection[str], prefix: str) -> int:
    """Of the numbered layers under it."""
    return len({name.removeprefix(f"{prefix}.").partition(".")[0] for name in names if name.startswith(f"{prefix}.")})


def _stack_sizes(tensors: Mapping[str, Tensor], name: str) -> StackSizes:
    levels = range(_count(tensors, f"{name}.input_blocks"))
    widths, inputs = zip(*(tensors[f"{name}.input_blocks.{level}.weight"].shape[:2] for level in levels), strict=True)
    return StackSizes(inputs, widths, [_count(tensors, f"{name}.res_blocks.{level}") for level in levels])


def _backbone(path: Path, tensors: Mapping[str, Tensor], dtype: torch.dtype, heads: int) -> Any:
    _, positions, width = tensors["pos_embed"].shape
    config = Dinov2Config(
        hidden_size=width,
        num_hidden_layers=_count(tensors, "blocks"),
        num_attention_heads=heads or max(width // _HEAD_WIDTH, 1),
        image_size=PATCH * math.isqrt(positions - 1),
        patch_size=PATCH,
        layer_norm_eps=1e-6,
    )
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _RENAMED.items():
            name = re.sub(pattern, replacement, name)
        if "attn.qkv" in name:
            for part, third in zip(("query", "key", "value"), tensor.chunk(3), strict=True):
                renamed[name.replace("attn.qkv", f"attention.attention.{part}")] = third
        else:
            renamed[name] = tensor
    backbone, report = Dinov2Model.from_pretrained(
        None, config=config, state_dict=renamed, dtype=dtype, output_loading_info=True
    )
    require_match(path, report["missing_keys"], report["unexpected_keys"])
    with torch.device("meta"):
        embeddings = OffsetEmbeddings(backbone.config)
    embeddings.load_state_dict(backbone.embeddings.state_dict(), assign=True)
    backbone.embeddings = embeddings
    return backbone
