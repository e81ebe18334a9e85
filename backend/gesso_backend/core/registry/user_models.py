"""The list of the user's own checkpoints, LoRAs and ControlNets. Their files stay where they are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Literal

from gesso_backend.core import paths, records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import families
from gesso_backend.core.registry.headers import is_whole

FileKind = Literal["checkpoint", "lora", "depth", "tokenizer", "encoder"]


@dataclass(frozen=True)
class UserModel:
    name: str
    path: str  # a file, or a folder in diffusers' layout
    kind: FileKind
    family: str
    megabytes: float

    def __post_init__(self) -> None:
        if self.family not in families():
            raise ValueError(f"{self.family!r:.40} is no family of models")

    @property
    def family_label(self) -> str:
        return families()[self.family].label

    def locate(self) -> Path | None:
        path = Path(self.path)
        return path if is_whole(path) or path.is_dir() else None

    def require(self) -> Path:
        if path := self.locate():
            return path
        cause = f"{self.path} is gone or incomplete."
        raise GessoError(Code.MODEL, cause, f'Put it back, or remove "{self.name}" from the model library.')

    def credit(self) -> dict[str, Any]:
        """For a recipe, which travels in .blend files and so must not tell the user's folders."""
        return {"file": Path(self.path).name, "licence": None}


@dataclass(frozen=True)
class _Index:
    format: Literal[1]
    files: list[UserModel]


def user_models() -> dict[str, UserModel]:
    """By name."""
    path = _index_path()
    return _read(path, path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else {}


def remember(found: Iterable[UserModel], reserved: Collection[str]) -> list[UserModel]:
    """The files as listed. A file keeps its name once it has one, since recipes and scenes refer to it."""
    listed = dict(user_models())
    names = {file.path: name for name, file in listed.items()}
    added = []
    for file in found:
        numbered = (f"{file.name}-{number}" if number > 1 else file.name for number in count(1))
        # A file that has moved takes over its old entry.
        name = names.get(file.path) or next(
            name for name in numbered if name not in reserved and (name not in listed or _moved(listed[name], file))
        )
        listed[name] = replace(file, name=name)
        added.append(listed[name])
    records.write(_Index(1, list(listed.values())), _index_path())
    return added


def forget(names: Collection[str]) -> None:
    records.write(_Index(1, [file for name, file in user_models().items() if name not in names]), _index_path())


def _moved(old: UserModel, new: UserModel) -> bool:
    return replace(old, name=new.name, path=new.path) == new and not old.locate()


def _index_path() -> Path:
    return paths.home() / "own_models.json"


@lru_cache(maxsize=1)
def _read(path: Path, _modified: int, _size: int) -> dict[str, UserModel]:
    return {file.name: file for file in records.read(_Index, path).files}


def of_kind(kind: FileKind) -> dict[str, UserModel]:
    return {name: file for name, file in user_models().items() if file.kind == kind}
