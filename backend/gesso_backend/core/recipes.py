"""Recipes as JSON files. In a file, the pictures' paths are relative to it, so that they can travel together."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gesso_backend.core import disk, records
from gesso_backend.core.data import RECIPE_FORMAT
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions
from gesso_backend.features.splats.spec import SplatOptions
from gesso_backend.features.texture.spec import TextureOptions

KINDS: dict[str, type[Options]] = {kind.kind: kind for kind in (TextureOptions, MeshOptions, SplatOptions)}


def new(used: Options, models: list[Any]) -> dict[str, Any]:
    return {"format": RECIPE_FORMAT, "kind": used.kind, "options": asdict(used), "models": models}


def kind_of(recipe: object) -> type[Options]:
    return KINDS.get(str(recipe.get("kind")) if isinstance(recipe, Mapping) else "", TextureOptions)


def options_of(recipe: object, kind: type[Options] = TextureOptions, name: str = "The recipe") -> dict[str, Any]:
    """Keywords for a job. A draft's are those of the full job that it stands for."""
    if not isinstance(recipe, Mapping) or not isinstance(recipe.get("options"), Mapping) or "format" not in recipe:
        raise GessoError(Code.OPTION, f"{name} is not one of Gesso's recipes.", "Save one from a result.")
    if recipe.get("kind") != kind.kind and str(recipe.get("kind")) in KINDS:
        raise GessoError(Code.OPTION, f"{name} is of the kind {recipe['kind']}, and this job's is {kind.kind}.")
    if recipe["format"] != RECIPE_FORMAT or recipe.get("kind") != kind.kind:
        cause = f"{name} is of format {recipe['format']!r:.20} and kind {recipe.get('kind')!r:.20}."
        remedy = f"This job reads {kind.kind} recipes of format {RECIPE_FORMAT}; for a later one, update Gesso."
        raise GessoError(Code.OPTION, cause, remedy)
    prompt = "" if recipe["options"].get("source") else "-"  # which the job may supply
    checked = kind.from_keywords(**{"prompt": prompt, **recipe["options"], "takes": None})
    return {option: getattr(checked, option) for option in recipe["options"]}


def read(path: Path, kind: type[Options] = TextureOptions) -> dict[str, Any]:
    """Its options, as `options_of` gives them."""

    def beside(name: str) -> str:
        return os.path.normpath(path.absolute().parent / name)

    def beside_if_there(name: str) -> str:
        """A mask, or a mesh's picture, may be Blender's data instead, whose name is no path."""
        return beside(name) if Path(beside(name)).is_file() else name

    located = beside_if_there if issubclass(kind, GenerationOptions) else beside
    return _with_files(options_of(records.read_json(path), kind, path.name), kind, located, beside_if_there)


def as_text(recipe: Mapping[str, Any], folder: Path, locate: Callable[[str], Path | None]) -> str:
    """For a file in that folder. `locate` gives a picture's full path, if it has one."""

    def relative(name: str) -> str:
        return disk.relative(file, folder.absolute()) if (file := locate(name)) else name

    def relative_mask(name: str) -> str:
        return relative(name) if Path(name).is_absolute() else name

    options = _with_files(recipe["options"], kind_of(recipe), relative, relative_mask)
    options |= {name: dict(options[name]) for name in options.keys() & {"loras", "prompts"}}  # easier to edit
    return json.dumps({**recipe, "options": options}, indent=2, ensure_ascii=False) + "\n"


def with_paths(recipe: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """`change` gets each name of a picture, which may also be that of Blender's data."""
    return {**recipe, "options": _with_files(recipe["options"], kind_of(recipe), change, change)}


def _with_files(
    options: Mapping[str, Any], kind: type[Options], change: Callable[[str], str], change_mask: Callable[[str], str]
) -> dict[str, Any]:
    options = {**options, "mask": change_mask(options["mask"])} if options.get("mask") else options
    named = {name: options[name] for name in kind.files if options.get(name)}
    return {**options} | {
        name: change(value) if isinstance(value, str) else [*map(change, value)] for name, value in named.items()
    }
