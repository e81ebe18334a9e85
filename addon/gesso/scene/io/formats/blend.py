"""Blender's own files."""

import json
import secrets
from pathlib import Path
from typing import Any

import bpy

from gesso.scene.io.formats.common import ORIGIN, Imported, Target
from gesso_backend.core import disk, recipes


def read(path: Path) -> Imported:
    bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
    return Imported()


def export(target: Target) -> list[str]:
    if not bpy.data.filepath:
        _make_paths_relative(target.folder)
    for owner in [each for each in (*bpy.data.meshes, *bpy.data.materials) if ORIGIN in each and not each.library]:
        del owner[ORIGIN]
    _make_recipes_relative(target.folder)
    # Blender makes relative paths fit the folder that it saves in, so it must save where the file will lie.
    made = [folder for folder in (target.folder, *target.folder.parents) if not folder.exists()]
    saved = target.folder / f".gesso-{secrets.token_hex(6)}.blend"
    try:
        target.folder.mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(saved), copy=True, relative_remap=bool(bpy.data.filepath))
        saved.replace(target.file)
    except RuntimeError as error:  # whose own reason is often that of an unrelated call
        raise RuntimeError("Blender could not save it, and the disk may be full") from error
    finally:
        for file in (saved, saved.with_suffix(".blend@")):
            file.unlink(missing_ok=True)
        for folder in [folder for folder in made if folder.exists()]:
            folder.rmdir()
    return []


def _make_paths_relative(folder: Path) -> None:
    """An importer's are absolute, and some lead to temporary files."""
    for image in [image for image in bpy.data.images if image.filepath_raw and not image.library]:
        if image.filepath_raw.startswith("//"):
            continue
        if image.packed_file:
            image.filepath_raw = f"//textures/{Path(image.filepath_raw).name}"
            for packed in image.packed_files:
                packed.filepath = f"//textures/{Path(packed.filepath).name}"
        else:
            image.filepath_raw = disk.blender_relative(image.filepath_raw, folder)
    for owner in (*bpy.data.libraries, *bpy.data.cache_files, *bpy.data.volumes):
        if Path(owner.filepath).is_absolute() and not owner.filepath.startswith("//"):
            owner.filepath = disk.blender_relative(owner.filepath, folder)


def _make_recipes_relative(folder: Path) -> None:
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
