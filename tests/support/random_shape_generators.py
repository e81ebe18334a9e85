"""TRELLIS models and encoders with random weights, saved as the hub lays them out."""

import json
import shutil
from functools import partial
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file

from gesso_backend.core.registry import catalogue
from gesso_backend.models.trellis import checkpoints
from tests.support.random_models import small_configs

VECTORS = Path(__file__).parents[1] / "trellis_vectors"
ROLES = {  # by how a file's name starts: its role, the case whose sizes it takes, and changes to the small one's
    "ss_flow": ("sparse_structure_flow_model", "ss_flow", {"resolution": 2, "cond_channels": 16}),
    "ss_dec": ("sparse_structure_decoder", "ss_dec", {}),
    "slat_flow": ("slat_flow_model", "slat_flow", {"cond_channels": 16}),
    "slat_dec_gs": ("slat_decoder_gs", "gs_dec", {"resolution": 8}),
    "slat_dec_mesh": ("slat_decoder_mesh", "mesh_dec", {"resolution": 8, "model_channels": 256}),
}
_SMALL_ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def install_small_trellis(name):
    install_trellis(name, "small", _SMALL_ENCODER)


def install_trellis(name, size, encoder, steps=2, adjust=lambda role, tensors: None):
    """`size` is "small", or for the model that reads pictures, "full". `adjust` may change each network's tensors."""
    torch.manual_seed(0)
    parts, models = catalogue.model(name).parts, {}
    for source in (parts["base"], parts["decoders"]):
        for file in [source.own_folder / file for file in source.files if file.endswith(".safetensors")]:
            role, case, changes = next(value for start, value in ROLES.items() if file.name.startswith(start))
            case = json.loads((VECTORS / f"{size}_{case}.json").read_text())
            description = {"name": case["name"], "args": case["args"] | (changes if size == "small" else {})}
            _save_network(description, file, partial(adjust, role))
            models[role] = "someone/TRELLIS-image-large/" * ("text" in name and "dec" in role) + f"ckpts/{file.stem}"
    sampler = {"params": {"steps": steps, "cfg_strength": 5.0, "cfg_interval": [0.5, 1.0], "rescale_t": 3.0}}
    arguments = {"models": models, "sparse_structure_sampler": sampler, "slat_sampler": sampler}
    arguments["slat_normalization"] = {"mean": [0.1] * 8, "std": [2.0] * 8}
    (parts["base"].own_folder / "pipeline.json").write_text(json.dumps({"name": "Trellis", "args": arguments}))

    if "pictures" in parts:
        config = transformers.Dinov2WithRegistersConfig(**encoder, image_size=518, patch_size=14)
        transformers.Dinov2WithRegistersModel(config).save_pretrained(parts["pictures"].own_folder)
        return
    folder, text = parts["prompts"].own_folder, small_configs("sd15")["text_encoder"]
    shutil.copytree(catalogue.model("starter").paths()["base"] / "tokenizer", folder)
    (folder / "special_tokens_map.json").write_text("{}")
    transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=encoder)).save_pretrained(folder)


def _save_network(description, file, adjust):
    tensors = checkpoints.build(description).state_dict()
    for name, tensor in tensors.items():
        if name.endswith((".conv.weight", ".conv.bias")):  # a sparse convolution's start uninitialised
            tensor.normal_(0, tensor[0].numel() ** -0.5 if tensor.ndim > 1 else 0.1)
    adjust(tensors)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".json").write_text(json.dumps(description))
    save_file({name: tensor.half() for name, tensor in tensors.items()}, file)


def install_starter_encoders(full_depth=False):
    """DINOv2 Small and MiniLM at their real width, which the starter shape generator expects."""
    torch.manual_seed(0)
    folder = catalogue.model("dinov2-small").parts["base"].own_folder
    sizes = {"hidden_size": 384, "num_hidden_layers": 12 if full_depth else 1, "num_attention_heads": 6}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes, image_size=518, patch_size=14)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}")

    folder = catalogue.model("minilm").parts["base"].own_folder
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "chair"]
    sizes = {"hidden_size": 384, "num_hidden_layers": 6 if full_depth else 1, "intermediate_size": 1536}
    transformers.BertModel(transformers.BertConfig(**sizes, vocab_size=len(words))).save_pretrained(folder)
    transformers.BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    (folder / "special_tokens_map.json").write_text("{}")


def pretend_installed(name):
    """For a model that a stand-in replaces."""
    for source in catalogue.model(name).sources:
        for file in (source.own_folder / file for file in source.files):
            file.parent.mkdir(parents=True, exist_ok=True)
            save_file({"any": torch.zeros(1)}, file)


def install_red_remover():
    """A graph with BiRefNet's input and output, to which all that is red is the object."""
    from onnx import TensorProto, helper, save  # which the GPU benchmark does without

    picture = helper.make_tensor_value_info("input_image", TensorProto.FLOAT, [1, 3, 1024, 1024])
    logits = helper.make_tensor_value_info("output_image", TensorProto.FLOAT, [1, 1, 1024, 1024])
    constants = [
        helper.make_tensor("weight", TensorProto.FLOAT, [1, 3, 1, 1], [20, -10, -10]),
        helper.make_tensor("bias", TensorProto.FLOAT, [1], [-40]),
    ]
    node = helper.make_node("Conv", ["input_image", "weight", "bias"], ["output_image"])
    graph = helper.make_graph([node], "red", [picture], [logits], constants)
    (file := catalogue.model("birefnet").parts["base"].own_folder / "onnx/model.onnx").parent.mkdir(parents=True)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), file)
