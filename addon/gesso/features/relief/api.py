"""`gesso.relief`."""

from typing import Any

from bpy.types import Image

from gesso.api.calls import UNSET, File, job_function
from gesso.api.recipes import Recipe
from gesso.features.relief.feature import FEATURE
from gesso.jobs.job import Job, Result

__all__ = ["relief"]


@job_function
def relief(
    image: File | Image | None = None,
    kind: str = UNSET,
    *,
    model: str = UNSET,
    seed: int | None = None,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Put a textured mesh at the 3D cursor, made from a picture by its estimated depth.

    The `kind` is "scene", which is in metres and comes with the photograph's camera, or "plaque", a closed bas-relief.
    The further options are in docs/relief.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    given = {name: value for name, value in {"image": image, "seed": seed}.items() if value is not None}
    return FEATURE.call([], recipe, given | {"form": kind, "model": model} | options, wait)
