"""Adding LoRAs into an image model's weights, after which they cost neither time nor memory."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from diffusers.loaders import StableDiffusionXLLoraLoaderMixin as Loader
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError, summary
from gesso_backend.runtime.failures import is_out_of_memory, is_out_of_system_memory


def fuse(path: Path, weight: float, unet: Any, encoders: Mapping[str, Any]) -> None:
    """SDXL's loader reads the files of SD1.5 too, which only lack a second encoder."""
    try:
        with safe_open(path, "pt") as file:
            stated = (file.metadata() or {}).get("lora_adapter_metadata")  # diffusers' trainers put the alphas here
        tensors = {_as_diffusers_reads_it(name): tensor for name, tensor in load_file(path).items()}
        tensors, _ = Loader.lora_state_dict(_without_alphas(tensors), unet_config=unet.config)
        _require_finite(tensors, encoders)
        settings = {"metadata": json.loads(stated) if stated else None, "low_cpu_mem_usage": True}
        Loader.load_lora_into_unet(tensors, None, unet, **settings)
        for name, encoder in encoders.items():
            Loader.load_lora_into_text_encoder(tensors, None, encoder, name, **settings)
        if not sum(_merge(network, weight, bool(stated)) for network in (unet, *encoders.values())):
            raise ValueError("none of its layers is in the model")
    except (OSError, ValueError, LookupError, RuntimeError, SafetensorError) as error:
        if is_out_of_memory(error) or is_out_of_system_memory(error):
            raise
        cause = f"The LoRA {path.name} cannot be applied to this model ({summary(error)})."
        raise GessoError(Code.MODEL, cause, "Leave it out, or use the model that it was made for.") from error


def _as_diffusers_reads_it(name: str) -> str:
    """In kohya's files it knows SDXL's added embedding by the original name alone, and would skip those layers."""
    name = name.replace("unet_add_embedding_linear_1", "unet_label_emb_0_0")
    return name.replace("unet_add_embedding_linear_2", "unet_label_emb_0_2")


def _require_finite(tensors: dict[str, Tensor], encoders: Mapping[str, Any]) -> None:
    """SDXL never reads its first encoder's last layer. Some checkpoints have NaN there, as do LoRAs drawn from them."""
    last = encoders["text_encoder"].config.num_hidden_layers - 1
    for name, tensor in tensors.items():
        unread = "text_encoder_2" in encoders and name.startswith("text_encoder.") and f".layers.{last}." in name
        if not unread and not tensor.float().isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")


def _without_alphas(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Folds each layer's alpha / rank into its weights, since diffusers would give all layers the commonest alpha."""
    folded = {}
    for name, tensor in tensors.items():
        down = re.fullmatch(r"(.*)\.(lora_down|lora_A|lora\.down)\.weight", name)
        if down and (alpha := tensors.get(f"{down[1]}.alpha")) is not None:
            folded[name] = tensor.float() * (alpha.item() / len(tensor))
        elif not name.endswith(".alpha"):
            folded[name] = tensor
    return folded


def _merge(network: Any, weight: float, scaled: bool) -> int:
    """Leaves the network as plain as it was. Returns how many layers changed."""
    adapted = {name: layer for name, layer in network.named_modules() if isinstance(layer, LoraLayer)}
    for name, layer in adapted.items():
        layer.scaling = {adapter: weight * (scale if scaled else 1) for adapter, scale in layer.scaling.items()}
        layer.merge()
        network.set_submodule(name, layer.get_base_layer())
    for trace in ("peft_config", "_hf_peft_config_loaded"):
        vars(network).pop(trace, None)
    return len(adapted)
