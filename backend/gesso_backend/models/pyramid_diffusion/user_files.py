"""The user's own town models, as `training.town` writes them, for the registry. Blender imports this too."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel, of_kind

_FAMILY, _BUNDLED = "pyramid-diffusion", "starter-town"


def is_model_folder(folder: Path) -> bool:
    return (folder / "scale_1m.safetensors").is_file()


def recognise(path: Path) -> UserModel:
    if not is_model_folder(path):
        raise GessoError(Code.MODEL, f"{path.name} is not the folder of a town model.")
    megabytes = sum(file.stat().st_size for file in path.glob("*.safetensors")) / 1e6
    return UserModel(path.name, str(path), "checkpoint", _FAMILY, round(megabytes, 1))


def found_beside(_root: Path) -> Iterator[UserModel]:
    return iter(())


def checkpoints(published: Mapping[str, Model]) -> dict[str, Model]:
    own = {name: file for name, file in of_kind("checkpoint").items() if file.family == _FAMILY}
    return {
        name: replace(
            published[_BUNDLED], name=name, label=name, description="Your own town model", parts={"base": file}
        )
        for name, file in own.items()
    }
