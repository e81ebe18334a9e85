"""Painting meshes, and exporting their maps."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import bpy
from bpy.types import Image

from gesso.api.calls import File, UsualNumber, UsualText, local_path, named, run
from gesso.api.history import show_take
from gesso.api.recipes import Recipe, recipe_options
from gesso.client.process import interpreter
from gesso.features.texture import part_prompts
from gesso.features.texture.job import TextureSteps
from gesso.jobs.job import Job, Result
from gesso.scene import modes, targets
from gesso.scene.history import material_takes as stored_takes
from gesso.scene.history.material_takes import Take
from gesso.scene.images import picture_files
from gesso.scene.io import files, map_files
from gesso.scene.io.map_files import Exported
from gesso.scene.io.outputs import Outputs
from gesso.scene.targets import Objects
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions

_MODEL, _SIZE = UsualText(TextureOptions.model), UsualNumber(TextureOptions.size)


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
    keywords = {name: value for name, value in given.items() if not unset[name]} | options
    settings = options_for(objects, {} if recipe is None else recipe_options(recipe), keywords)
    check_texture(objects, settings)
    return run(TextureSteps(objects, settings, _previews(wait)), wait)


def finish(objects: Objects, take: Take | None = None, *, wait: bool = True, **options: Any) -> Result | Job:
    """Paint a draft again at full quality, keeping its look. By default, the one that is shown."""
    meshes = targets.mesh_objects(objects)
    drafts = [each for each in stored_takes.of(meshes) if each.draft and (each == take if take else each.shown)]
    if not drafts:
        raise GessoError(Code.INPUT, "There is no draft to finish on these objects.", "Paint drafts, and choose one.")
    draft = drafts[-1]
    chosen = [obj for obj in targets.listed(objects) if draft in stored_takes.of(targets.meshes_among(obj))]
    settings = options_for(chosen, recipe_options(draft), options)
    check_texture(chosen, settings)
    if not draft.shown:
        show_take(chosen, draft)
    return run(TextureSteps(chosen, replace(settings, takes=None), _previews(wait), draft.key), wait)


def export_textures(
    objects: Objects, folder: File, preset: str = "gltf", template: str | None = None, *, overwrite: bool = False
) -> Exported:
    """Write the maps that the objects' materials show, packed and named for an engine: gltf, unreal or unity.

    They replace only an earlier export of the same materials, unless `overwrite` is set.
    """
    with Outputs(files.referred_to(), overwrite) as outputs:
        return map_files.export(targets.meshes_among(objects), local_path(folder), preset, template, outputs)


def check_texture(objects: Objects, options: TextureOptions) -> None:
    """Raises what can be told without reading the meshes, so a panel may call it."""
    check_inputs(objects, options)
    interpreter()
    options.candidates()


def check_inputs(objects: Objects, options: TextureOptions) -> None:
    meshes = targets.mesh_objects(objects)
    modes.require_mode()
    part_prompts.require_parts(meshes, options)
    if options.reference:
        picture_files.require_picture(options.reference, "reference picture")


def filter_part_prompts(objects: Objects, options: dict[str, Any]) -> dict[str, Any]:
    """Without the prompts for parts that the objects lack, as a recipe or the panel may have from another asset."""
    if not options.get("prompts"):
        return options
    known = part_prompts.part_names(targets.meshes_among(objects))
    return options | {"prompts": {name: text for name, text in dict(options["prompts"]).items() if name in known}}


def options_for(objects: Objects, inherited: dict[str, Any], given: dict[str, Any]) -> TextureOptions:
    """`inherited` are a recipe's."""
    inherited = filter_part_prompts(objects, inherited) | ({"density": None} if "size" in given else {})
    return TextureOptions.from_keywords(**inherited | _by_name(given))


def _previews(wait: bool) -> bool:
    return not wait and not bpy.app.background


def _by_name(options: dict[str, Any]) -> dict[str, Any]:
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
            plain["reference"] = str(picture_files.picture_path(reference))
    return plain
