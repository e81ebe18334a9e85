"""Finding the models in a file, a diffusers folder, or a whole ComfyUI or A1111 models folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import families
from gesso_backend.core.registry.headers import pickle_error, read_shapes
from gesso_backend.core.registry.user_models import UserModel

MAX_FOLDERS = 20_000

_PICKLES = (".ckpt", ".pt", ".pth", ".bin", ".pkl")
_SKIPPED_FOLDERS = ("custom_nodes", "extensions", "output", "outputs", "repositories", "site-packages", "venv")
_GENERIC_NAMES = ("diffusion_pytorch_model", "pytorch_lora_weights", "adapter_model", "model")
_COMFY_TOKENIZER = "comfy/sd1_tokenizer"  # beside its models folder


def scan(path: Path) -> Iterator[UserModel | GessoError | None]:
    """Each model, the refusal of each file that cannot be used, and None for a folder with neither."""
    if not path.exists():
        raise GessoError(Code.FILE, f"There is nothing at {path}.")
    for candidate in [path] if path.is_file() else _walk(path):
        try:
            yield (_diffusers_folder if candidate.is_dir() else _single_file)(candidate) if candidate else None
        except GessoError as error:
            yield error
    for tokenizer in (path / _COMFY_TOKENIZER, path.parent / _COMFY_TOKENIZER):
        if (tokenizer / "merges.txt").is_file():
            yield UserModel("clip-tokenizer", str(tokenizer), "tokenizer", "sd15", _megabytes(tokenizer.iterdir()))


def _walk(root: Path) -> Iterator[Path | None]:
    seen: set[str] = set()
    for name, folders, files in os.walk(root, followlinks=True):  # people link one store into several programs
        folder, real = Path(name), os.path.realpath(name)
        folders[:] = sorted(each for each in folders if not each.startswith(".") and each not in _SKIPPED_FOLDERS)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        if len(seen) > MAX_FOLDERS:
            raise GessoError(Code.FILE, f"{root} holds over {MAX_FOLDERS:,} folders.", "Choose the models folder.")
        if (folder / "unet/config.json").is_file():
            folders.clear()
            yield folder
            continue
        yield None
        for file in sorted(files):
            if not file.startswith(".") and file.lower().endswith((".safetensors", *_PICKLES)):
                yield folder / file


def _single_file(path: Path) -> UserModel:
    if path.suffix.lower() in _PICKLES:
        raise pickle_error(path)
    kind, family = families.identify(read_shapes(path), path.name)
    generic = path.name.partition(".")[0] in _GENERIC_NAMES
    name = path.parent.name if generic else path.stem
    # The tensors of all ControlNets look alike.
    if kind == "depth" and "depth" not in name.lower():
        raise GessoError(Code.MODEL, f'{path.name} is a ControlNet without "depth" in its name.', "Gesso uses depth.")
    configured = kind == "depth" and generic and path.with_name("config.json").is_file()
    return UserModel(name, str(path.parent if configured else path), kind, family, _megabytes([path]))


def _diffusers_folder(folder: Path) -> UserModel:
    shapes = {key: shape for file in _weights(folder / "unet") for key, shape in read_shapes(file).items()}
    family = families.family_of(shapes, folder.name)
    families.refuse_foreign_scheduler(records.read_json(folder / "scheduler/scheduler_config.json"), folder.name)
    parts = ["unet", "vae", "text_encoder", *["text_encoder_2"] * (family == "sdxl")]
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
