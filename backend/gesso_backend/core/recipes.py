"""Recipes as JSON files. In a file, the pictures' paths are relative to it, so that they can travel together."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gesso_backend.core import disk, job_kinds, records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import PICTURES, NamedTexts, Options, Refers, WeightedNames, texts_of

RECIPE_FORMAT = 1


def new(used: Options, models: list[Any]) -> dict[str, Any]:
    return {"format": RECIPE_FORMAT, "kind": used.kind, "options": asdict(used), "models": models}


def kind_of(recipe: object) -> type[Options]:
    """The default kind for what is no recipe, which `options_of` then refuses."""
    name, known = recipe.get("kind") if isinstance(recipe, Mapping) else None, job_kinds.kinds()
    return known.get(str(name), next(iter(known.values()))).options


def options_of(recipe: object, kind: type[Options], name: str = "The recipe") -> dict[str, Any]:
    """Keywords for a job. A draft's are those of the full job that it stands for."""
    if not isinstance(recipe, Mapping) or not isinstance(recipe.get("options"), Mapping) or "format" not in recipe:
        raise GessoError(Code.OPTION, f"{name} is not one of Gesso's recipes.", "Save one from a result.")
    if recipe.get("kind") != kind.kind and str(recipe.get("kind")) in job_kinds.kinds():
        raise GessoError(Code.OPTION, f"{name} is of the kind {recipe['kind']}, and this job's is {kind.kind}.")
    if recipe["format"] != RECIPE_FORMAT or recipe.get("kind") != kind.kind:
        cause = f"{name} is of format {recipe['format']!r:.20} and kind {recipe.get('kind')!r:.20}."
        remedy = f"This job reads {kind.kind} recipes of format {RECIPE_FORMAT}; for a later one, update Gesso."
        raise GessoError(Code.OPTION, cause, remedy)
    options, known = dict(recipe["options"]), kind.definitions()
    if "prompt" in known and not any(map(options.get, kind.referring(Refers.INPUT))):
        options.setdefault("prompt", "-")  # which the job may supply
    checked = kind.from_keywords(**options | dict.fromkeys(known.keys() & {"takes"}))
    return {option: getattr(checked, option) for option in recipe["options"]}


def read(path: Path, kind: type[Options]) -> dict[str, Any]:
    """Its options, as `options_of` gives them."""

    def located(name: str, refers: Refers) -> str:
        """The name of Blender's data is no path."""
        beside = os.path.normpath(path.absolute().parent / name)
        return beside if refers == Refers.PICTURE_FILE or Path(beside).is_file() else name

    return _with_pictures(options_of(records.read_json(path), kind, path.name), kind, located)


def as_text(recipe: Mapping[str, Any], folder: Path, locate: Callable[[str, Refers], Path | None]) -> str:
    """For a file in that folder. `locate` gives a picture's full path, if it has one."""

    def relative(name: str, refers: Refers) -> str:
        return disk.relative(file, folder.absolute()) if (file := locate(name, refers)) else name

    options = _with_pictures(recipe["options"], kind := kind_of(recipe), relative)
    pairs = [name for name, option in kind.definitions().items() if isinstance(option, WeightedNames | NamedTexts)]
    options |= {name: dict(options[name]) for name in pairs if name in options}  # easier to edit
    return json.dumps({**recipe, "options": options}, indent=2, ensure_ascii=False) + "\n"


def with_paths(recipe: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """`change` gets each name of a picture, which may also be that of Blender's data."""
    return {**recipe, "options": _with_pictures(recipe["options"], kind_of(recipe), lambda name, _: change(name))}


def _with_pictures(
    options: Mapping[str, Any], kind: type[Options], change: Callable[[str, Refers], str]
) -> dict[str, Any]:
    changed = dict(options)
    for name, option in kind.definitions().items():
        if option.refers in PICTURES and (texts := texts_of(options.get(name))):
            names = [change(text, option.refers) for text in texts]
            changed[name] = names[0] if isinstance(options[name], str) else names
    return changed
