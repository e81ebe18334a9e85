"""SD1.5 and SDXL with random weights, saved under the names that the manifest lists."""

import json
import shutil
from pathlib import Path

import torch
from safetensors.torch import save_file

from gesso_backend.core.registry import catalogue
from gesso_backend.models.stable_diffusion.single_file import CLASSES, empty_network
from gesso_backend.runtime.devices import best_device

CONFIGS = Path(__file__).resolve().parents[3] / "shared/reference/configs"
SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}


def small_configs(name):
    """A few thousand times smaller, with each family's own kinds of block and conditioning."""
    xl = name == "sdxl"
    trunk = {
        "block_out_channels": [16, 32],
        "layers_per_block": 1,
        "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D"] if xl else ["CrossAttnDownBlock2D", "DownBlock2D"],
        "cross_attention_dim": 32 if xl else 16,
        "attention_head_dim": 2,
        "norm_num_groups": 4,
        "use_linear_projection": xl,
    }
    if xl:
        trunk |= {"addition_embed_type": "text_time", "addition_time_embed_dim": 4}
        trunk |= {"projection_class_embeddings_input_dim": 6 * 4 + 16}
    text = {"vocab_size": 1958, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    text |= {"num_attention_heads": 2, "projection_dim": 16, "bos_token_id": 1956, "eos_token_id": 1957}
    up = [kind.replace("Down", "Up") for kind in reversed(trunk["down_block_types"])]
    vae = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    vae |= {"block_out_channels": [8] * 4, "norm_num_groups": 4, "scaling_factor": 0.13025 if xl else 0.18215}
    return {
        "unet": trunk | {"up_block_types": up, "sample_size": 8},
        "controlnet": trunk | {"conditioning_embedding_out_channels": [4, 4, 8, 8]},
        "vae": vae,
        "tiny_vae": {f"{side}_block_out_channels": [4] * 4 for side in ("encoder", "decoder")},
        "text_encoder": text,
        "text_encoder_2": text,
    }


def install_small(name):
    install(name, small_configs(name))


def install(name, configs, device="cpu"):
    """With the starter's tokenizer. The weights are drawn on `device`."""
    xl, base = name == "sdxl", catalogue.model(name).parts["base"].own_folder
    for tokenizer, padding in {"tokenizer": "<|endoftext|>", "tokenizer_2": "!"}.items():
        shutil.copytree(catalogue.model("starter").paths()["base"] / "tokenizer", base / tokenizer)
        _write_json(base / tokenizer / "tokenizer_config.json", {"model_max_length": 77, "pad_token": padding})
        _write_json(base / tokenizer / "special_tokens_map.json", {"pad_token": padding})
    kind = {"_class_name": "EulerDiscreteScheduler", "timestep_spacing": "leading"} if xl else {}
    _write_json(base / "scheduler/scheduler_config.json", {"_class_name": "PNDMScheduler"} | SCHEDULE | kind)
    _save_networks(name, configs, device)


def install_small_marigold():
    install_marigold(small_configs("sd15"))


def install_marigold(configs, device="cpu"):
    """`configs` are those of the Stable Diffusion that it was tuned from."""
    folder = catalogue.model("marigold").parts["base"].own_folder
    shutil.copytree(catalogue.model("starter").paths()["base"] / "tokenizer", folder / "tokenizer")
    _write_json(folder / "tokenizer/special_tokens_map.json", {"pad_token": "!"})
    schedule = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    _write_json(folder / "scheduler/scheduler_config.json", SCHEDULE | schedule | {"clip_sample": False})
    _save_networks("marigold", configs | {"unet": configs["unet"] | {"in_channels": 12, "out_channels": 8}}, device)


def install_small_adapter(name):
    vision = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision |= {"image_size": 224, "patch_size": 56, "projection_dim": 16}
    install_adapter(name, small_configs(name)["unet"], vision, tokens=4, inner=64)


def install_adapter(name, unet_config, vision, tokens, inner, device="cpu"):
    """IP-Adapter Plus under its published tensor names. Its resampler makes `tokens` tokens, and is `inner` wide."""
    parts, generator = catalogue.model(f"reference-{name}").parts, torch.Generator(device).manual_seed(0)
    _write_json((folder := parts["image_encoder"].own_folder / "models/image_encoder") / "config.json", vision)
    likes = empty_network("image_encoder", vision).state_dict()
    save_file({key: random_like(key, like, generator) for key, like in likes.items()}, folder / "model.safetensors")

    unet = empty_network("unet", unet_config)
    width = unet.config.cross_attention_dim
    shapes = {"latents": (1, tokens, inner), "proj_in.weight": (inner, vision["hidden_size"]), "proj_in.bias": (inner,)}
    shapes["proj_out.weight"] = (width, inner)
    shapes |= dict.fromkeys(["proj_out.bias", "norm_out.weight", "norm_out.bias"], (width,))
    block = {"0.to_q": (1, 1), "0.to_kv": (2, 1), "0.to_out": (1, 1), "1.1": (4, 1), "1.3": (1, 4)}
    for layer in range(4):
        shapes |= {f"layers.{layer}.{key}.weight": (a * inner, b * inner) for key, (a, b) in block.items()}
        for norm in ("0.norm1", "0.norm2", "1.0"):
            shapes |= {f"layers.{layer}.{norm}.{of}": (inner,) for of in ("weight", "bias")}
    shapes = {f"image_proj.{key}": shape for key, shape in shapes.items()}
    for number, key in enumerate(unet.attn_processors):
        if "attn2" in key:
            outputs = unet.get_submodule(key.removesuffix(".processor")).inner_dim
            shapes |= {f"ip_adapter.{number}.to_{part}_ip.weight": (outputs, width) for part in "kv"}
    (file := parts["adapter"].own_folder / parts["adapter"].files[0]).parent.mkdir(exist_ok=True)
    save_file({key: random_like(key, torch.empty(shape), generator) for key, shape in shapes.items()}, file)


def install_full_size(name):
    base = catalogue.model(name).parts["base"].own_folder
    shutil.copytree(CONFIGS / name, base, copy_function=shutil.copyfile)
    for folder in (base, *base.glob("*/")):
        folder.chmod(0o755)
    _save_networks(name, real_configs(name), best_device())


def real_configs(name):
    depth = {"sd15": "sd15-controlnet-depth", "sdxl": "sdxl-controlnet-depth-xinsir"}[name]
    paths = {part: CONFIGS / name / part for part in CLASSES} | {"controlnet": CONFIGS / depth}
    found = {part: json.loads((path / "config.json").read_text()) for part, path in paths.items() if path.exists()}
    return found | {"tiny_vae": {}}  # TAESD's are the class's defaults


def _save_networks(name, configs, device):
    for role, source in catalogue.model(name).parts.items():
        for file in [source.own_folder / file for file in source.files if file.endswith(".safetensors")]:
            part = file.parent.name if role == "base" else role
            _write_json(file.with_name("config.json"), configs[part])
            likes = empty_network(part, configs[part]).state_dict()
            # The published files of the first text encoder carry this prefix, which transformers has since dropped.
            prefix = "text_model." if part == "text_encoder" else ""
            generator = torch.Generator(device).manual_seed(len(part))
            tensors = {prefix + key: random_like(key, like, generator) for key, like in likes.items()}
            save_file(tensors, file, {"format": "pt"})


def random_like(key, like, generator):
    """Every tensor is random, including those that a new ControlNet has at zero and that would hide the depth map."""
    values = torch.rand(like.shape, generator=generator, device=generator.device, dtype=torch.float16).sub_(0.5)
    if like.ndim > 1:  # a variance that neither fades nor grows much from layer to layer
        return values.mul_(4 / like[0].numel() ** 0.5).cpu()
    return values.mul_(0.1).add_(key.endswith("weight")).cpu()


def _write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
