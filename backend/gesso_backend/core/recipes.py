"""Recipes as JSON files. In a file, the reference picture's path is relative to it, so that the two can travel."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import TextureOptions
from gesso_backend.core.requests import RECIPE_FORMAT


def options_of(recipe: object, name: str = "The recipe") -> dict[str, Any]:
    """Keywords for a job. A draft's are those of the full job that it stands for."""
    if not isinstance(recipe, Mapping) or not isinstance(recipe.get("options"), Mapping) or "format" not in recipe:
        raise GessoError(Code.OPTION, f"{name} is not one of Gesso's recipes.", "Save one from a result.")
    if recipe["format"] != RECIPE_FORMAT or recipe.get("kind") != "texture":
        cause = f"{name} is of format {recipe['format']!r:.20} and kind {recipe.get('kind')!r:.20}."
        raise GessoError(Code.OPTION, cause, f"This Gesso reads texture recipes of format {RECIPE_FORMAT}; update it.")
    checked = TextureOptions.from_keywords(**{"prompt": "-", **recipe["options"], "takes": None})
    return {option: getattr(checked, option) for option in recipe["options"]}


def read(path: Path) -> dict[str, Any]:
    """Its options, as `options_of` gives them."""
    options = options_of(records.read_json(path), path.name)
    if options.get("reference"):
        options["reference"] = os.path.normpath(path.absolute().parent / options["reference"])
    return options


def write(recipe: Mapping[str, Any], reference: str, path: Path) -> None:
    """`reference` is the picture's full path."""
    if reference:
        with suppress(ValueError):  # on another drive
            reference = Path(os.path.relpath(reference, path.absolute().parent)).as_posix()
    named = {name: dict(recipe["options"][name]) for name in ("loras", "prompts")}  # easier to edit than pairs
    options = recipe["options"] | named | {"reference": reference}
    records.write_text(json.dumps({**recipe, "options": options}, indent=2, ensure_ascii=False) + "\n", path)
