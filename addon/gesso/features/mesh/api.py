"""`gesso.mesh`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from bpy.types import Image

from gesso.api.calls import UNSET, File, job_function
from gesso.api.recipes import Recipe
from gesso.features.mesh.feature import FEATURE
from gesso.jobs.job import Job, Result

__all__ = ["mesh"]

PictureInputs: TypeAlias = File | Image | Sequence[File | Image] | None


@job_function
def mesh(
    prompt: str = "",
    image: PictureInputs = None,
    triangles: int = UNSET,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Put an unwrapped, textured mesh at the 3D cursor, made from a prompt, or from pictures or sketches.

    With `source=`, it is made from objects that hold splats, and stands where they do.
    The further options are in docs/meshes.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    return FEATURE.call([], recipe, {"prompt": prompt or None, "image": image, "triangles": triangles} | options, wait)
