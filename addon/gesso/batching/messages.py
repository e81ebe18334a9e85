"""What the coordinator and a worker say to each other."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SceneSnapshot:
    """A .blend with all that a batch's jobs name in the open file, as it was at the start."""

    file: str
    frame: int
    scale_length: float  # the scene's unit, in metres
    objects: list[str]  # that options name
    images: list[str]
    unsaved: list[str]  # images whose strokes the file lacks
    cameras: dict[str, str]  # the description of each by its name, and under "" that of the active one


@dataclass(frozen=True)
class RowJob:
    kind: str
    suffix: str
    options: dict[str, Any]
    inherited: dict[str, Any]  # a recipe's options
    file: str  # the input, or else
    objects: list[str]  # those of the snapshot
    preset: str  # for the maps as files, or empty for none
    template: str
    input_name: str  # as a file's name. A row of that name that edits its input is the same asset, not a variant
    engine: str = ""  # the preset by which the file is exported, if it is


@dataclass(frozen=True)
class WorkerRequest:
    job: RowJob
    snapshot: SceneSnapshot | None
    local_models: bool  # else they are on other machines, and cannot be checked
    output: str = ""  # the file to make
    seed: int | None = None
    folder: str = ""  # where that file will lie in the end
    name: str = ""  # for its objects, materials and textures, unless they keep their own


@dataclass(frozen=True)
class Checked:
    options: dict[str, Any]  # those that are not the defaults
    input_hash: str
    files: list[str]  # all that it reads
    models: list[str]  # by which rows are grouped


@dataclass(frozen=True)
class Made:
    recipe: dict[str, Any]
    notes: list[str]
    files: dict[str, str]  # the SHA-256 of each, by its path from the output's folder
    pictures: list[str]  # JPEG, in Base64
