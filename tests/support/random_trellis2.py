"""TRELLIS.2 and DINOv3 with random weights, saved as the hub lays them out."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import DINOv3ViTConfig, DINOv3ViTModel

from gesso_backend.core.registry import catalogue
from gesso_backend.images.foreground import Foreground
from gesso_backend.models.protocols import ShapeInputs
from tests.support.generated_shapes import two_tone_disc
from tests.support.trellis_cases import fill, filled

VECTORS = Path(__file__).parents[1] / "trellis2_vectors"
ROLES = {  # by how a file's name starts
    "ss_flow": "sparse_structure_flow_model",
    "ss_dec": "sparse_structure_decoder",
    "slat_flow_img2shape_dit_1_3B_512": "shape_slat_flow_model_512",
    "slat_flow_img2shape_dit_1_3B_1024": "shape_slat_flow_model_1024",
    "slat_flow_imgshape2tex_dit_1_3B_512": "tex_slat_flow_model_512",
    "slat_flow_imgshape2tex_dit_1_3B_1024": "tex_slat_flow_model_1024",
    "shape_dec": "shape_slat_decoder",
    "shape_enc": "shape_slat_encoder",
    "tex_dec": "tex_slat_decoder",
}
_WIDTH = 64  # of the picture's tokens
_SMALL_DINOV3 = {"hidden_size": _WIDTH, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}


def make_a_sheet(role, tensors):
    """Random subdivisions would make dust. With these, every cell is occupied by a level square of voxels."""
    if role == "sparse_structure_decoder":
        tensors["out_layer.2.bias"].fill_(100)
    if role == "shape_slat_decoder":
        for name in [name for name in tensors if name.endswith("to_subdiv.bias")]:
            tensors[name.replace("bias", "weight")].zero_()
            tensors[name].copy_(torch.tensor([1] * 4 + [-1] * 4))
        tensors["output_layer.weight"].mul_(0.05)
        tensors["output_layer.bias"][3:6] = torch.tensor([-9, -9, 9])


def install_small(adjust=lambda role, tensors: None):
    """`adjust` may change each network's tensors."""
    networks = _pipeline()["models"]
    for role, description in networks.items():
        if "flow" in role:  # the grid has two cells a side
            resolution = 1 if "structure" in role else 2
            description["args"] |= {"cond_channels": _WIDTH, "num_blocks": 1, "resolution": resolution}
        elif "encoder" in role:
            description["args"] |= {"model_channels": [8, 8, 8, 16, 32], "num_blocks": [0, 0, 0, 0, 1]}
        elif "slat" in role:
            description["args"] |= {"model_channels": [32, 16, 8, 8, 8], "num_blocks": [1, 0, 0, 0, 0]}
    install(networks, _SMALL_DINOV3, lambda description: filled(description).state_dict(), adjust)


def install(networks, dinov3, tensors_for, adjust):
    """`networks` are descriptions by role. Those of one size share a file, which at full size saves 5 GB."""
    parts, arguments, saved = catalogue.model("trellis2").parts, _pipeline() | {"models": {}}, {}
    for source in (parts["base"], parts["decoders"]):
        for file in [source.own_folder / file for file in source.files if file.endswith(".safetensors")]:
            role = next(role for start, role in ROLES.items() if file.name.startswith(start))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.with_suffix(".json").write_text(text := json.dumps(networks[role]))
            file.unlink(missing_ok=True)
            if saved.setdefault(text, file) != file:
                file.hardlink_to(saved[text])
            else:
                tensors = tensors_for(networks[role])
                make_a_sheet(role, tensors)
                adjust(role, tensors)
                save_file({name: tensor.half() for name, tensor in tensors.items()}, file)
            if "encoder" not in role:  # as published
                arguments["models"][role] = f"ckpts/{file.stem}"
    (parts["base"].own_folder / "pipeline.json").write_text(json.dumps({"name": "Trellis2", "args": arguments}))
    save_dinov3(parts["pictures"].own_folder / parts["pictures"].files[0], dinov3)


def _pipeline():
    """The published settings, with the description of a small network in place of each path."""
    arguments, networks = {}, {}
    for case in ("chain_texture", "chain_structure", "chain_512", "chain_cascade"):
        arguments |= json.loads((VECTORS / f"{case}.json").read_text())["args"]
        networks |= arguments["models"]
    return arguments | {"models": networks}


def save_dinov3(file, sizes=_SMALL_DINOV3):
    tensors = fill(DINOv3ViTModel(DINOv3ViTConfig(**sizes, num_register_tokens=4))).state_dict()
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({name.removeprefix("model."): tensor for name, tensor in tensors.items()}, file)


def values_at_each_resolution(loaded):
    """The materials' values, for which every network has run."""
    subject = [Foreground(two_tone_disc().convert("RGBA"))]
    made = [loaded.generate(ShapeInputs(subject, steps=1, resolution=side), [1])[0] for side in (512, 1024)]
    return torch.cat([torch.from_numpy(each.material.values) / 255 for each in made])
