"""Gesso's public functions, and what the panel and the command line need besides."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import bpy
from bpy.types import ID, Image

from gesso.client.process import interpreter
from gesso.jobs import scheduler
from gesso.jobs.job import Job, Result
from gesso.jobs.terminal import ProgressBar
from gesso.jobs.texture import TextureWork
from gesso.scene import direction, images, map_files, modes, targets
from gesso.scene import takes as stored_takes
from gesso.scene.map_files import Exported
from gesso.scene.takes import Take
from gesso.scene.targets import Objects
from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.library import catalogue
from gesso_backend.core.options import TextureOptions

__all__ = ["Job", "Result", "Take"]

File: TypeAlias = str | os.PathLike[str]
Recipe: TypeAlias = File | Mapping[str, Any] | Result | Take | Image


# Defaults that can be told from the same value given on purpose, which must win over a recipe's.
class _UsualModel(str): ...


class _UsualSize(int): ...


_MODEL, _SIZE = _UsualModel(TextureOptions.model), _UsualSize(TextureOptions.size)


if TYPE_CHECKING:  # at run time `overload` keeps this module alive, and then bpy 4.5 hangs at exit

    @overload
    def texture(
        objects: Objects,
        prompt: str = ...,
        model: str = ...,
        seed: int | None = ...,
        size: int = ...,
        *,
        wait: Literal[True] = ...,
        **options: Any,
    ) -> Result: ...

    @overload
    def texture(
        objects: Objects,
        prompt: str = ...,
        model: str = ...,
        seed: int | None = ...,
        size: int = ...,
        *,
        wait: Literal[False],
        **options: Any,
    ) -> Job: ...


def texture(
    objects: Objects,
    prompt: str = "",
    model: str = _MODEL,
    seed: int | None = None,
    size: int = _SIZE,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Paint an object, a list of objects or a collection as one thing, and give them the result as materials.

    The further options are in docs/painting.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    objects = targets.listed(objects)
    given = {"prompt": prompt, "model": model, "seed": seed, "size": size}
    unset = {"prompt": prompt == "", "model": model is _MODEL, "seed": seed is None, "size": size is _SIZE}
    keywords = {name: value for name, value in given.items() if not unset[name]} | _by_name(options)
    settings = _options(objects, recipe, keywords)
    check_texture(objects, settings)
    return _run(TextureWork(objects, settings, _previews(wait)), wait)


def finish(objects: Objects, take: Take | None = None, *, wait: bool = True, **options: Any) -> Result | Job:
    """Paint a draft again at full quality, keeping its look. By default, the one that is shown."""
    meshes = targets.mesh_objects(objects)
    drafts = [each for each in stored_takes.of(meshes) if each.draft and (each == take if take else each.shown)]
    if not drafts:
        raise GessoError(Code.INPUT, "There is no draft to finish on these objects.", "Paint drafts, and choose one.")
    draft = drafts[-1]
    chosen = [obj for obj in targets.listed(objects) if draft in stored_takes.of(targets.meshes_among(obj))]
    settings = _options(chosen, draft, _by_name(options))
    check_texture(chosen, settings)
    if not draft.shown:
        show_take(chosen, draft)
    return _run(TextureWork(chosen, replace(settings, takes=None), _previews(wait), draft.key), wait)


def takes(objects: Objects) -> list[Take]:
    """Every result that the objects' materials hold, the oldest first."""
    return stored_takes.of(targets.meshes_among(objects))


def show_take(objects: Objects, take: Take | None) -> None:
    """Switch to a take, or with None to the materials as they were before Gesso."""
    with modes.object_mode():
        stored_takes.show(_holding(objects, take), take)
        modes.push_undo_step("Show Take")


def delete_take(objects: Objects, *doomed: Take) -> None:
    """If one of them is shown, the latest that is left takes its place."""
    with modes.object_mode():
        for take in doomed:
            stored_takes.delete(_holding(objects, take), take)
        modes.push_undo_step("Delete Take")


def save_recipe(source: Result | Take | Image | Mapping[str, Any], path: File) -> None:
    """As JSON, for `recipe=`."""
    reference = recipe_options(source).get("reference", "")
    recipes.write(_recipe_of(source), reference and str(direction.reference_path(reference)), _path(path))


def export_textures(objects: Objects, folder: File, preset: str = "gltf", template: str | None = None) -> Exported:
    """Write the maps that the objects' materials show, packed and named for an engine: gltf, unreal or unity."""
    return map_files.export(targets.meshes_among(objects), _path(folder), preset, template)


def check_texture(objects: Objects, options: TextureOptions) -> None:
    """Raises what can be told without reading the meshes, so a panel may call it."""
    meshes = targets.mesh_objects(objects)
    modes.require_mode()
    direction.require_parts(meshes, options)
    if options.reference:
        direction.require_reference(options.reference)
    interpreter()
    catalogue.candidates(options)


def recipe_options(recipe: Recipe) -> dict[str, Any]:
    return (
        recipes.read(_path(recipe)) if isinstance(recipe, str | os.PathLike) else recipes.options_of(_recipe_of(recipe))
    )


def for_these(objects: Objects, options: dict[str, Any]) -> dict[str, Any]:
    """Without the prompts for parts that the objects lack, as a recipe or the panel may have from another asset."""
    if not options.get("prompts"):
        return options
    known = direction.part_names(targets.meshes_among(objects))
    return options | {"prompts": {name: text for name, text in dict(options["prompts"]).items() if name in known}}


def _options(objects: Objects, recipe: Recipe | None, given: dict[str, Any]) -> TextureOptions:
    inherited = for_these(objects, recipe_options(recipe)) if recipe is not None else {}
    if "size" in given:
        inherited.pop("density", None)
    return TextureOptions.from_keywords(**inherited | given)


def _run(work: TextureWork, wait: bool) -> Result | Job:
    job = scheduler.start(work)
    if not wait:
        return job
    try:
        with ProgressBar() as bar:
            return job.result(bar.show)
    finally:
        job.cancel()  # if it has not ended: a call that raised must not paint later


def _previews(wait: bool) -> bool:
    return not wait and not bpy.app.background


def _by_name(options: dict[str, Any]) -> dict[str, Any]:
    """Options are plain values, but a script has Blender's data and paths at hand."""

    def named(value: Any) -> Any:
        is_data = isinstance(value, ID | bpy.types.VertexGroup | bpy.types.Attribute)
        return value.name if is_data else os.fspath(value) if isinstance(value, os.PathLike) else value

    plain = options | {name: named(options[name]) or "" for name in ("group", "mask") if name in options}
    if (mask := plain.get("mask")) and isinstance(mask, str) and mask not in bpy.data.images and Path(mask).is_file():
        plain["mask"] = str(Path(mask).absolute())  # for the recipe
    if isinstance(prompts := options.get("prompts"), Mapping):
        plain["prompts"] = {named(part): text for part, text in prompts.items()}
    if "reference" in options:
        reference = options["reference"]
        plain["reference"] = reference = (
            (reference.filepath or reference.name) if isinstance(reference, Image) else named(reference) or ""
        )
        if reference and isinstance(reference, str) and not reference.startswith("//"):
            plain["reference"] = str(direction.reference_path(reference))
    return plain


def _recipe_of(source: object) -> Any:
    if isinstance(source, Image):
        if images.RECIPE not in source:
            raise GessoError(Code.INPUT, f'The image "{source.name}" was not made by Gesso.')
        return json.loads(source[images.RECIPE])
    return source.recipe if isinstance(source, Result | Take) else source


def _holding(objects: Objects, take: Take | None) -> list[bpy.types.Object]:
    meshes = targets.meshes_among(objects)
    if take is not None and take not in stored_takes.of(meshes):
        raise GessoError(Code.INPUT, "These objects do not have that take.", "Choose one of `gesso.takes(objects)`.")
    return meshes


def _path(path: File) -> Path:
    return Path(bpy.path.abspath(os.fspath(path))).expanduser()
