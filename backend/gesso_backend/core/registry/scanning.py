"""Finding the models in a file, a diffusers folder, or a whole ComfyUI or A1111 models folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import user_file_readers
from gesso_backend.core.registry.headers import pickle_error
from gesso_backend.core.registry.user_models import UserModel

MAX_FOLDERS = 20_000

_PICKLES = (".ckpt", ".pt", ".pth", ".bin", ".pkl")
_SKIPPED_FOLDERS = ("custom_nodes", "extensions", "output", "outputs", "repositories", "site-packages", "venv")


def scan(path: Path) -> Iterator[UserModel | GessoError | None]:
    """Each model, the refusal of each file that cannot be used, and None for a folder with neither."""
    if not path.exists():
        raise GessoError(Code.FILE, f"There is nothing at {path}.")
    for candidate in [path] if path.is_file() else _walk(path):
        yield _recognised(candidate) if candidate else None
    for reader in user_file_readers():
        yield from reader.found_beside(path)


def _recognised(path: Path) -> UserModel | GessoError:
    if path.is_file() and path.suffix.lower() in _PICKLES:
        return pickle_error(path)
    refusals = []
    for reader in user_file_readers():
        try:
            return reader.recognise(path)
        except GessoError as error:
            refusals.append(error)
    return refusals[0]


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
        if any(reader.is_model_folder(folder) for reader in user_file_readers()):
            folders.clear()
            yield folder
            continue
        yield None
        for file in sorted(files):
            if not file.startswith(".") and file.lower().endswith((".safetensors", *_PICKLES)):
                yield folder / file
