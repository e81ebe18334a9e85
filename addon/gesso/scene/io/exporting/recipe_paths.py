"""Making the paths in the recipes that a .blend holds relative to it."""

import json
from pathlib import Path
from typing import Any

import bpy

from gesso_backend.core import disk, recipes


def make_relative(folder: Path) -> None:
    """For a file that is about to be saved in that folder."""

    def relative(name: str) -> str:
        if name.startswith("//") and not bpy.data.filepath:
            return name
        return disk.blender_relative(file, folder) if Path(file := bpy.path.abspath(name)).is_absolute() else name

    for owner in [each for each in (*bpy.data.images, *bpy.data.materials, *bpy.data.objects) if not each.library]:
        holders: list[tuple[Any, str]] = [(owner, "gesso_recipe")] if "gesso_recipe" in owner else []
        for record in filter(None, map(owner.get, ("gesso_takes", "gesso_shapes"))):
            holders += [(take, "recipe") for take in record["takes"].values()]
        for holder, key in holders:
            holder[key] = json.dumps(recipes.with_paths(json.loads(holder[key]), relative), ensure_ascii=False)
