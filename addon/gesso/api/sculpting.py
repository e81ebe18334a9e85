"""Generating meshes, and pictures to make them from."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import bpy
from bpy.types import Image

from gesso.api.calls import File, UsualNumber, named, run
from gesso.api.recipes import Recipe, recipe_options
from gesso.client.process import interpreter
from gesso.jobs.job import Job, Result
from gesso.jobs.mesh import MeshWork, PictureWork
from gesso.scene import direction, mesh_inputs, modes
from gesso_backend.core.library import catalogue, sculptors
from gesso_backend.core.mesh_options import MeshOptions
from gesso_backend.core.options import TextureOptions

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

    The further options are in docs/meshes.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    given = {"prompt": prompt or "", "image": image, "triangles": triangles}
    unset = {"prompt": not prompt, "image": image is None, "triangles": triangles is _TRIANGLES}
    keywords = _by_name({name: value for name, value in given.items() if not unset[name]} | options)
    inherited = recipe_options(recipe, MeshOptions) if recipe is not None else {}
    check_mesh(settings := MeshOptions.from_keywords(**inherited | keywords))
    return run(MeshWork(settings), wait)


def picture(prompt: str, model: str = "auto", seed: int | None = None, *, wait: bool = True) -> Result | Job:
    """Have a painter draw an object on a plain background, as a packed image to look at and to give to `mesh`."""
    check_picture(options := TextureOptions(prompt, model, seed=seed))
    return run(PictureWork(options), wait)


def check_mesh(options: MeshOptions) -> None:
    """Raises what can be told without reading the pictures, so a panel may call it."""
    modes.require_mode()
    mesh_inputs.require(options)
    interpreter()
    sculptors.candidates(options)
    painting = TextureOptions("any", options.painter)
    (sculptors.illustrators if options.via_picture and not options.image else catalogue.candidates)(painting)


def check_picture(options: TextureOptions) -> None:
    modes.require_mode()
    interpreter()
    sculptors.illustrators(options)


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
    if "like" in plain:
        plain["like"] = named(plain["like"]) or ""
    return plain


def _names_a_file(text: str) -> bool:
    return Path(text.strip().strip('"')).suffix.lower() in bpy.path.extensions_image


def _picture_name(picture: Any) -> Any:
    """A file by its full path, for the recipe. A file wins over an image of the same name."""
    if isinstance(picture, Image) or not isinstance(name := named(picture), str) or not name:
        return named(picture)
    file = direction.picture_path(name)
    return name if name in bpy.data.images and not file.is_file() else str(file)
