"""Generating meshes and splats, and pictures to make them from."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import bpy
from bpy.types import Image

from gesso.api.calls import File, UsualNumber, named, run
from gesso.api.recipes import Recipe, recipe_options
from gesso.client.process import interpreter
from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.mesh.job import GenerationSteps, PictureSteps
from gesso.features.splats.job import FitSteps
from gesso.jobs.job import Job, JobSteps, Result
from gesso.scene import modes, targets
from gesso.scene.images import picture_files
from gesso.scene.splats import objects, sources
from gesso.scene.targets import Objects
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions
from gesso_backend.features.picture.spec import PictureOptions
from gesso_backend.features.splats.spec import SplatOptions
from gesso_backend.features.texture.spec import TextureOptions

Pictures: TypeAlias = File | Image | Sequence[File | Image] | None

_TRIANGLES = UsualNumber(MeshOptions.triangles)

if TYPE_CHECKING:  # see `texture`

    @overload
    def mesh(
        prompt: str = ..., image: Pictures = ..., triangles: int = ..., *, wait: Literal[True] = ..., **options: Any
    ) -> Result: ...

    @overload
    def mesh(
        prompt: str = ..., image: Pictures = ..., triangles: int = ..., *, wait: Literal[False], **options: Any
    ) -> Job: ...


def mesh(
    prompt: str = "",
    image: Pictures = None,
    triangles: int = _TRIANGLES,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Put a closed, unwrapped, textured mesh at the 3D cursor, made from a prompt, or from pictures or sketches.

    With `source=`, it is made from objects that hold splats, and stands where they do.
    The further options are in docs/meshes.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    budget = {} if triangles is _TRIANGLES else {"triangles": triangles}
    return _generate(MeshOptions, recipe, {"prompt": prompt or None, "image": image} | budget | options, wait)


if TYPE_CHECKING:

    @overload
    def splats(
        prompt: str = ...,
        image: Pictures = ...,
        source: Objects | None = ...,
        *,
        wait: Literal[True] = ...,
        **options: Any,
    ) -> Result: ...

    @overload
    def splats(
        prompt: str = ..., image: Pictures = ..., source: Objects | None = ..., *, wait: Literal[False], **options: Any
    ) -> Job: ...


def splats(
    prompt: str = "",
    image: Pictures = None,
    source: Objects | None = None,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Add Gaussian splats: at the 3D cursor from a prompt or pictures, or where the `source` meshes stand.

    The further options are in docs/splats.md. Otherwise it is like `mesh`.
    """
    return _generate(SplatOptions, recipe, {"prompt": prompt or None, "image": image, "source": source} | options, wait)


def _generate(
    kind: type[MeshOptions | SplatOptions], recipe: Recipe | None, given: dict[str, Any], wait: bool
) -> Result | Job:
    options = options_for(kind, {} if recipe is None else recipe_options(recipe, kind), given)
    check_generation(options)
    return run(work_for(options), wait)


def options_for(
    kind: type[MeshOptions | SplatOptions], inherited: dict[str, Any], given: dict[str, Any]
) -> MeshOptions | SplatOptions:
    """`inherited` are a recipe's. An input that is None is not given."""
    given = {
        name: value for name, value in given.items() if value is not None or name not in ("prompt", "image", "source")
    }
    return kind.from_keywords(**inherited | _by_name(given))


def work_for(options: MeshOptions | SplatOptions) -> JobSteps:
    return FitSteps(options) if isinstance(options, SplatOptions) and options.source else GenerationSteps(options)


def picture(prompt: str, model: str = "auto", seed: int | None = None, *, wait: bool = True) -> Result | Job:
    """Have an image model draw an object on a plain background, as a packed image to look at and to give to `mesh`."""
    check_picture(options := PictureOptions(prompt, model, seed=seed))
    return run(PictureSteps(options), wait)


def check_generation(options: GenerationOptions) -> None:
    """Raises what can be told without reading the pictures, so a panel may call it."""
    check_inputs(options)
    interpreter()
    if not options.source:
        check_models(options)


def check_inputs(options: GenerationOptions) -> None:
    modes.require_mode()
    mesh_inputs.require(options)
    if options.source:
        (objects.among if options.kind == "mesh" else sources.meshes_among)(targets.by_name(options.source))


def check_models(options: GenerationOptions) -> None:
    options.candidates()
    (PictureOptions if options.via_picture and not options.image else TextureOptions)(
        "any", options.painter
    ).candidates()


def check_picture(options: PictureOptions) -> None:
    modes.require_mode()
    interpreter()
    options.candidates()


def _by_name(options: dict[str, Any]) -> dict[str, Any]:
    plain = dict(options)
    if "image" in plain:
        given = plain["image"]
        plain["image"] = [*map(_picture_name, given if isinstance(given, list | tuple) else [given])]
    if "blend" in plain:  # which is a prompt or a picture, and replaces either in a recipe
        blend = plain["blend"]
        is_picture = isinstance(blend, os.PathLike | Image) or (isinstance(blend, str) and _names_a_file(blend))
        plain = {"blend_image": blend if is_picture else ""} | plain | {"blend": "" if is_picture else blend or ""}
    if "blend_image" in plain:
        plain["blend_image"] = _picture_name(plain["blend_image"] or "")
    if "source" in plain:
        given = plain["source"]
        given = [given] if isinstance(given, str) else given
        by_name = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
        if not (names := list(given) if by_name else [obj.name for obj in targets.listed(given)]):
            raise GessoError(Code.INPUT, "The source has no objects.", "Select those to convert.")
        plain["source"] = names
    if "like" in plain:
        plain["like"] = named(plain["like"]) or ""
    return plain


def _names_a_file(text: str) -> bool:
    return Path(text.strip().strip('"')).suffix.lower() in bpy.path.extensions_image


def _picture_name(picture: Any) -> Any:
    """A file by its full path, for the recipe. A file wins over an image of the same name."""
    if isinstance(picture, Image) or not isinstance(name := named(picture), str) or not name:
        return named(picture)
    file = picture_files.picture_path(name)
    return name if name in bpy.data.images and not file.is_file() else str(file)
