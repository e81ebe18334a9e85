"""The user's own checkpoints, LoRAs and depth ControlNets, for the registry. Blender imports this too."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.headers import pickle_error, read_shapes
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel, of_kind
from gesso_backend.models.stable_diffusion import recognition
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES

_GENERIC_NAMES = ("diffusion_pytorch_model", "pytorch_lora_weights", "adapter_model", "model")
_COMFY_TOKENIZER = "comfy/sd1_tokenizer"  # beside its models folder


def is_model_folder(folder: Path) -> bool:
    return (folder / "unet/config.json").is_file()


def recognise(path: Path) -> UserModel:
    """A safetensors file or a model's folder. Raises GessoError with the reason if it is none of this family's."""
    return _diffusers_folder(path) if path.is_dir() else _single_file(path)


def found_beside(root: Path) -> Iterator[UserModel]:
    """What comes with a folder of models, and holds no weights."""
    for tokenizer in (root / _COMFY_TOKENIZER, root.parent / _COMFY_TOKENIZER):
        if (tokenizer / "merges.txt").is_file():
            yield UserModel("clip-tokenizer", str(tokenizer), "tokenizer", "sd15", _megabytes(tokenizer.iterdir()))


def checkpoints(published: Mapping[str, Model]) -> dict[str, Model]:
    """Each is the published model of its family, with other parts."""
    files, found = [file for file in of_kind("checkpoint").values() if file.family in ARCHITECTURES], {}
    companions = {family: _companions(published[family]) for family in {file.family for file in files}}
    for file in files:
        parts, description = {"base": file, **companions[file.family]}, f"Your own {file.family_label} checkpoint"
        if not file.path.lower().endswith(".safetensors"):  # a diffusers folder has its own
            del parts["tokenizer"]
        base = published[file.family]
        found[file.name] = replace(base, name=file.name, label=file.name, description=description, parts=parts)
    return found


def _companions(base: Model) -> dict[str, HubRepo | UserModel]:
    """What a checkpoint lacks: any copy that is here already, or else Gesso's own, to be downloaded."""
    repos = [manifest().sources[key] for key in (base.name, *ARCHITECTURES)]  # which share one vocabulary
    tokenizers = [
        replace(repo, megabytes=1.6, files=[name for name in repo.files if name.startswith("tokenizer/")])
        for repo in repos
    ]
    controlnets = [file for file in of_kind("depth").values() if file.family == base.name]
    choices: dict[str, list[HubRepo | UserModel]] = {
        "controlnet": [base.parts["controlnet"], *controlnets],
        "tokenizer": [*tokenizers, *of_kind("tokenizer").values()],
    }
    if "tiny_vae" in base.parts:
        choices["tiny_vae"] = [base.parts["tiny_vae"]]
    return {role: next((part for part in parts if part.locate()), parts[0]) for role, parts in choices.items()}


def _single_file(path: Path) -> UserModel:
    kind, family = recognition.identify(read_shapes(path), path.name)
    generic = path.name.partition(".")[0] in _GENERIC_NAMES
    name = path.parent.name if generic else path.stem
    # The tensors of all ControlNets look alike.
    if kind == "depth" and "depth" not in name.lower():
        raise GessoError(Code.MODEL, f'{path.name} is a ControlNet without "depth" in its name.', "Gesso uses depth.")
    configured = kind == "depth" and generic and path.with_name("config.json").is_file()
    return UserModel(name, str(path.parent if configured else path), kind, family, _megabytes([path]))


def _diffusers_folder(folder: Path) -> UserModel:
    shapes = {key: shape for file in _weights(folder / "unet") for key, shape in read_shapes(file).items()}
    family = recognition.family_of(shapes, folder.name)
    recognition.refuse_foreign_scheduler(records.read_json(folder / "scheduler/scheduler_config.json"), folder.name)
    parts = ["unet", "vae", "text_encoder", *(["text_encoder_2"] if family == "sdxl" else [])]
    files = [file for part in parts for file in _weights(folder / part)]
    for file in files:
        read_shapes(file)
    return UserModel(folder.name, str(folder), "checkpoint", family, _megabytes(files))


def _weights(folder: Path) -> list[Path]:
    if files := sorted(folder.glob("*.fp16*.safetensors")) or sorted(folder.glob("*.safetensors")):
        return files
    if pickle := next(folder.glob("*.bin"), None):
        raise pickle_error(pickle)
    raise GessoError(Code.MODEL, f"{folder} holds no weights.", "Download the model again.")


def _megabytes(files: Iterator[Path] | list[Path]) -> float:
    return round(sum(file.stat().st_size for file in files) / 1e6, 1)
