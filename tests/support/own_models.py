"""Files as users bring them: single-file checkpoints in the original layout, and LoRAs as kohya's trainer saves them.

The names are derived here, the other way round from the loader's converters.
"""

import re

import torch
from safetensors.torch import load_file, save_file

from gesso_backend.core.registry import catalogue

USUAL_LAYERS = r"to_[qkv]|to_out\.0|proj_(in|out)|[qkv]_proj|out_proj|fc\d|net\.2|conv[12]|time_emb_proj"
ALL_LAYERS = rf"{USUAL_LAYERS}|linear_[12]|conv(_in|_out|_shortcut)?|net\.0\.proj"

_PLAIN = {
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "add_embedding.linear_1": "label_emb.0.0",
    "add_embedding.linear_2": "label_emb.0.2",
    "conv_in": "input_blocks.0.0",
    "conv_norm_out": "out.0",
    "conv_out": "out.2",
    "controlnet_cond_embedding.conv_in": "input_hint_block.0",
    "controlnet_cond_embedding.conv_out": "input_hint_block.14",
    "controlnet_mid_block": "middle_block_out.0",
    "mid_block.resnets.0": "middle_block.0",
    "mid_block.attentions.0": "middle_block.1",
    "mid_block.resnets.1": "middle_block.2",
}
_RESNET = {"norm1": "in_layers.0", "conv1": "in_layers.2", "norm2": "out_layers.0", "conv2": "out_layers.3"}
_RESNET |= {"time_emb_proj": "emb_layers.1", "conv_shortcut": "skip_connection"}
_VAE = {
    r"conv_norm_out": "norm_out",
    r"down_blocks\.(\d)\.resnets": r"down.\1.block",
    r"down_blocks\.(\d)\.downsamplers\.0": r"down.\1.downsample",
    r"up_blocks\.(\d)\.resnets": lambda match: f"up.{3 - int(match[1])}.block",
    r"up_blocks\.(\d)\.upsamplers\.0": lambda match: f"up.{3 - int(match[1])}.upsample",
    r"mid_block\.resnets\.(\d)": lambda match: f"mid.block_{int(match[1]) + 1}",
    r"mid_block\.attentions\.0": "mid.attn_1",
    r"group_norm": "norm",
    r"to_out\.0": "proj_out",
    r"to_([qkv])": r"\1",
    r"conv_shortcut": "nin_shortcut",
}
_OPEN_CLIP = {
    r"text_model\.embeddings\.position_embedding\.weight": "positional_embedding",
    r"text_model\.embeddings\.": "",
    r"text_model\.final_layer_norm": "ln_final",
    r"text_model\.encoder\.layers": "transformer.resblocks",
    r"layer_norm(\d)": r"ln_\1",
    r"self_attn": "attn",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
    r"q_proj\.": "in_proj_",
}


def weights(name, part):
    paths = catalogue.model(name).paths()
    (file,) = (paths.get(part) or paths["base"] / part).glob("*.safetensors")
    return load_file(file)


def original_name(key, names):
    """Of a tensor in a small UNet or ControlNet, whose blocks have one layer. `names` are all of the network's."""
    if "resnets" in key:
        key = re.sub("|".join(_RESNET), lambda match: _RESNET[match[0]], key)
    if plain := next((start for start in _PLAIN if key.startswith(f"{start}.")), None):
        return _PLAIN[plain] + key.removeprefix(plain)
    key = re.sub(r"controlnet_cond_embedding\.blocks\.(\d)", lambda m: f"input_hint_block.{2 * int(m[1]) + 2}", key)
    key = re.sub(r"controlnet_down_blocks\.(\d+)", r"zero_convs.\1.0", key)
    if not (match := re.match(r"(down|up)_blocks\.(\d)\.(\w+)\.(\d)\.(.*)", key)):
        return key
    way, block, kind, layer, rest = match.groups()
    if kind == "downsamplers":
        return f"input_blocks.{2 * int(block) + 2}.0.{rest.replace('conv', 'op')}"
    if kind == "upsamplers":
        attends = any(name.startswith(f"up_blocks.{block}.attentions") for name in names)
        return f"output_blocks.{2 * int(block) + 1}.{1 + attends}.{rest}"
    number = 2 * int(block) + int(layer) + (way == "down")
    return f"{'input' if way == 'down' else 'output'}_blocks.{number}.{int(kind == 'attentions')}.{rest}"


def save_checkpoint(name, path, **extra):
    """Of the small model that is installed under `name`."""
    unet = weights(name, "unet")
    tensors = {f"model.diffusion_model.{original_name(key, unet)}": tensor for key, tensor in unet.items()}
    for key, tensor in weights(name, "vae").items():
        tensors[f"first_stage_model.{_renamed(key, _VAE)}"] = tensor[..., None, None] if tensor.ndim == 2 else tensor
    first = "conditioner.embedders.0" if name == "sdxl" else "cond_stage_model"
    tensors |= {f"{first}.transformer.{key}": tensor for key, tensor in weights(name, "text_encoder").items()}
    second = weights(name, "text_encoder_2") if name == "sdxl" else {}
    for key, tensor in second.items():
        if "q_proj" in key:
            tensor = torch.cat([second[key.replace("q_proj", f"{part}_proj")] for part in "qkv"])
        if key == "text_projection.weight":
            key, tensor = "text_projection", tensor.T.contiguous()
        if not re.search("[kv]_proj", key):
            tensors[f"conditioner.embedders.1.model.{_renamed(key, _OPEN_CLIP)}"] = tensor
    return save(tensors | extra, path)


def save_controlnet(name, path):
    tensors = weights(name, "controlnet")
    return save({f"control_model.{original_name(key, tensors)}": tensor for key, tensor in tensors.items()}, path)


def save_lora(name, path, seed=0, varied=True, layers=USUAL_LAYERS, original_names=True):
    """Returns what it adds to each network's weights, at a weight of 1. `varied` is as after resizing one.

    Without `original_names`, SDXL's layers are named as in diffusers, like SD1.5's.
    """
    generator, tensors, changes = torch.Generator().manual_seed(seed), {}, {}
    prefixes = {"text_encoder": "te1", "text_encoder_2": "te2"} if name == "sdxl" else {"text_encoder": "te"}
    for part, prefix in (prefixes | {"unet": "unet"}).items():
        own = weights(name, part)
        for key, tensor in own.items():
            if tensor.ndim > 1 and re.search(rf"({layers})\.weight", key):
                layer = original_name(key, own) if original_names and (name, part) == ("sdxl", "unet") else key
                stem = f"lora_{prefix}_{layer.removesuffix('.weight').replace('.', '_')}"
                kernel, turn = tensor.shape[2:], len(changes) * varied
                alpha, rank = 1.0 + turn % 3, 2 + turn % 4
                down, up = (
                    torch.randn(size, rank, generator=generator) / 8 for size in (tensor[0].numel(), len(tensor))
                )
                tensors[f"{stem}.lora_down.weight"] = down.T.reshape(rank, -1, *kernel).contiguous()
                tensors[f"{stem}.lora_up.weight"] = up.view(-1, rank, *[1] * len(kernel))
                tensors[f"{stem}.alpha"] = torch.tensor(alpha)
                changes[part, key] = (alpha / rank * up @ down.T).view_as(tensor)
    save(tensors, path)
    return changes


def save(tensors, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)
    return path


def _renamed(key, rules):
    for pattern, replacement in rules.items():
        key = re.sub(pattern, replacement, key)
    return key
