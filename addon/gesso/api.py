"""Gesso's public functions, and what the panel and the command line need besides."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import bpy
from bpy.types import Collection, Object

from gesso.client.process import interpreter
from gesso.jobs import scheduler
from gesso.jobs.job import Job, Result
from gesso.jobs.terminal import ProgressBar
from gesso.jobs.texture import TextureWork
from gesso.scene import targets
from gesso_backend.core.library import catalogue
from gesso_backend.core.options import TextureOptions

__all__ = ["Job", "Result", "check_texture", "texture"]

Objects: TypeAlias = Object | Collection | Iterable[Object]


if TYPE_CHECKING:  # at run time `overload` keeps this module alive, and then bpy 4.5 hangs at exit

    @overload
    def texture(
        objects: Objects,
        prompt: str,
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
        prompt: str,
        model: str = ...,
        seed: int | None = ...,
        size: int = ...,
        *,
        wait: Literal[False],
        **options: Any,
    ) -> Job: ...


def texture(
    objects: Objects,
    prompt: str,
    model: str = TextureOptions.model,
    seed: int | None = TextureOptions.seed,
    size: int = TextureOptions.size,
    *,
    wait: bool = True,
    **options: Any,
) -> Result | Job:
    """Paint an object, a list of objects or a collection as one thing, and give them the result as materials.

    Further options are negative_prompt, views, steps, guidance, method, sync, refine and loras. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    settings = TextureOptions.from_keywords(prompt=prompt, model=model, seed=seed, size=size, **options)
    meshes = check_texture(objects, settings)
    job = scheduler.start(TextureWork(meshes, settings, previews=not wait and not bpy.app.background))
    if not wait:
        return job
    try:
        with ProgressBar() as bar:
            return job.result(bar.show)
    finally:
        job.cancel()  # if it has not ended: a call that raised must not paint later


def check_texture(objects: Objects, options: TextureOptions) -> list[Object]:
    """The meshes that a job would paint. Raises what can be told without reading them, so a panel may call it."""
    meshes = targets.mesh_objects(objects)
    targets.require_object_mode()
    interpreter()
    catalogue.candidates(options)
    return meshes
