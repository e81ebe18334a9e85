"""Recipes as JSON files. In a file, the pictures' paths are relative to it, so that they can travel together."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.mesh_options import MeshOptions, SculptOptions, SplatOptions
from gesso_backend.core.options import Options, TextureOptions
from gesso_backend.core.requests import RECIPE_FORMAT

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

    def located(name: str) -> str:
        beside = os.path.normpath(path.absolute().parent / name)
        # A mesh's picture may be one of Blender's images instead, whose name is no path.
        return name if issubclass(kind, SculptOptions) and not Path(beside).is_file() else beside

    return _with_files(options_of(records.read_json(path), kind, path.name), kind, located)


def write(recipe: Mapping[str, Any], path: Path, locate: Callable[[str], Path | None]) -> None:
    """`locate` gives a picture's full path, if it has one."""

    def relative(name: str) -> str:
        if file := locate(name):
            with suppress(ValueError):  # on another drive
                return Path(os.path.relpath(file, path.absolute().parent)).as_posix()
        return str(file or name)

    options = _with_files(recipe["options"], kind_of(recipe), relative)
    options |= {name: dict(options[name]) for name in options.keys() & {"loras", "prompts"}}  # easier to edit
    records.write_text(json.dumps({**recipe, "options": options}, indent=2, ensure_ascii=False) + "\n", path)


def _with_files(options: Mapping[str, Any], kind: type[Options], change: Callable[[str], str]) -> dict[str, Any]:
    named = {name: options[name] for name in kind.files if options.get(name)}
    return {**options} | {
        name: change(value) if isinstance(value, str) else [*map(change, value)] for name, value in named.items()
    }
