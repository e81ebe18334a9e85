"""Saving recipes, and taking options from them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from bpy.types import Image

from gesso.api.calls import File, local_path
from gesso.jobs.job import Result
from gesso.scene import images
from gesso.scene.history.takes import Take
from gesso.scene.images import picture_files
from gesso_backend.core import recipes, records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options

Recipe: TypeAlias = File | Mapping[str, Any] | Result | Take | Image


def save_recipe(source: Result | Take | Image | Mapping[str, Any], path: File) -> None:
    """As JSON, for `recipe=`."""
    records.write_text(recipe_text(source, (path := local_path(path)).parent), path)


def recipe_text(source: Result | Take | Image | Mapping[str, Any], folder: Path) -> str:
    """For a file in that folder."""
    kind = recipes.kind_of(recipe := recipe_of(source))
    recipes.options_of(recipe, kind)  # which checks it
    return recipes.as_text(recipe, folder, picture_files.stored_file)


def recipe_options(recipe: Recipe | None, kind: type[Options]) -> dict[str, Any]:
    if recipe is None:
        return {}
    if isinstance(recipe, str | os.PathLike):
        return recipes.read(local_path(recipe), kind)
    return recipes.options_of(recipe_of(recipe), kind)


def recipe_of(source: object) -> Any:
    if isinstance(source, Image):
        if images.RECIPE not in source:
            raise GessoError(Code.INPUT, f'The image "{source.name}" was not made by Gesso.')
        return json.loads(source[images.RECIPE])
    return source.recipe if isinstance(source, Result | Take) else source
