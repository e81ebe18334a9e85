"""MoGe-2 checkpoints of any size, whose weights are made from each tensor's name."""

import zlib
from itertools import pairwise

import numpy as np
import torch
from safetensors.torch import save_file

from gesso_backend.core.registry import catalogue

STACKS = ("neck", "points_head", "normal_head", "mask_head")
_CONSTANTS = {"encoder.image_mean": (0.485, 0.456, 0.406), "encoder.image_std": (0.229, 0.224, 0.225)}


def shapes(backbone, args):
    """Of the checkpoint's tensors, by name. The arguments are laid out as upstream's configs."""
    width, found = backbone["width"], dict.fromkeys(_CONSTANTS, (1, 3, 1, 1))

    def layer(name, *shape, outputs=None):
        found.update({f"{name}.weight": shape, f"{name}.bias": (outputs or shape[0],)})

    tokens = {"cls_token": (1, 1, width), "mask_token": (1, width), "pos_embed": (1, 1 + 37**2, width)}
    found |= {f"encoder.backbone.{name}": shape for name, shape in tokens.items()}
    layer("encoder.backbone.patch_embed.proj", width, 3, 14, 14)
    layer("encoder.backbone.norm", width)
    for block in (f"encoder.backbone.blocks.{number}" for number in range(backbone["depth"])):
        found |= {f"{block}.ls{number}.gamma": (width,) for number in (1, 2)}
        linear = {"attn.qkv": (3, 1), "attn.proj": (1, 1), "mlp.fc1": (4, 1), "mlp.fc2": (1, 4)}
        for name, factors in (linear | {"norm1": (1,), "norm2": (1,)}).items():
            layer(f"{block}.{name}", *(width * factor for factor in factors))
    for number in range(len(args["encoder"]["intermediate_layers"])):
        layer(f"encoder.output_projections.{number}", args["encoder"]["dim_out"], width, 1, 1)
    for name in STACKS:
        stack, widths = args[name], args[name]["dim_res_blocks"]
        for level, own in enumerate(widths):
            layer(f"{name}.input_blocks.{level}", own, stack["dim_in"][level], 1, 1)
            for block in range(stack["num_res_blocks"][level]):
                for number in (2, 5):
                    layer(f"{name}.res_blocks.{level}.{block}.layers.{number}", own, own, 3, 3)
        for level, (before, after) in enumerate(pairwise(widths)):
            if is_learnt := level < len(widths) - 2:
                layer(f"{name}.resamplers.{level}.0", before, after, 2, 2, outputs=after)
            layer(f"{name}.resamplers.{level}.1", after, after if is_learnt else before, 3, 3)
        if stack["dim_out"]:
            layer(f"{name}.output_blocks.{len(widths) - 1}", stack["dim_out"][-1], widths[-1], 1, 1)
    for number, (before, after) in enumerate(pairwise(args["scale_head"]["dims"])):
        layer(f"scale_head.{2 * number}", after, before)
    return found


def filled(name, shape):
    """As in upstream's reference vectors."""
    drawn = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if name in _CONSTANTS:
        values = np.reshape(_CONSTANTS[name], shape)
    elif name.endswith(("pos_embed", "cls_token")):
        values = drawn
    elif name.endswith("bias"):
        values = 0.1 * drawn
    else:
        values = 1 + 0.2 * drawn if len(shape) == 1 else drawn * np.sqrt(3 / np.prod(shape[1:]))
    return torch.from_numpy(values).float()


def tensors(backbone, args):
    return {name: filled(name, shape) for name, shape in shapes(backbone, args).items()}


def configs(width, depth, layers, widths, neck_blocks, head_blocks):
    """The two arguments of `shapes`."""
    args = {"encoder": {"intermediate_layers": layers, "dim_out": widths[0]}, "scale_head": {"dims": [width] * 3 + [1]}}
    for name, outputs in zip(STACKS, (None, [3], [3], [1]), strict=True):
        inputs, blocks = (widths, head_blocks) if outputs else ([widths[0] + 2, 2, 2, 2, 2], neck_blocks)
        args[name] = {"dim_in": inputs, "dim_out": outputs, "dim_res_blocks": widths, "num_res_blocks": blocks}
    return {"width": width, "depth": depth}, args


SMALL = configs(16, 2, [0, 1], [8, 4, 4, 4, 4], [0, 1, 0, 0, 0], [0, 1, 0, 0, 0])
FULL = configs(1024, 24, [5, 11, 17, 23], [1024, 256, 128, 64, 32], [0, 2, 2, 2, 0], [0, 1, 1, 1, 0])


def install(sizes=SMALL, mask_bias=20.0):
    """Returns its file. With a `mask_bias` far below 0, all is sky.

    Random points fit no camera. So two channels carry u and v from the neck's last level to the points, which gives
    a focal length of 1. Their depth stays random.
    """
    weights = tensors(*sizes)
    for name in ("neck.input_blocks.4", "points_head.input_blocks.4", "points_head.output_blocks.4"):
        weights[f"{name}.weight"][:2, :, 0, 0] = torch.eye(2, weights[f"{name}.weight"].shape[1])
        weights[f"{name}.bias"][:2] = 0
    for name in (f"{stack}.resamplers.3.1.{part}" for stack in STACKS[:2] for part in ("weight", "bias")):
        weights[name][:2] = 0
    weights["points_head.output_blocks.4.weight"][2] *= (
        0.3 if sizes is SMALL else 0.002
    )  # deeper layers give larger values
    weights["mask_head.output_blocks.4.bias"][:] = mask_bias
    source = catalogue.model("moge2").parts["base"]
    (file := source.own_folder / source.files[0]).parent.mkdir(parents=True, exist_ok=True)
    save_file({name: each.half() for name, each in weights.items()}, file)
    return file
