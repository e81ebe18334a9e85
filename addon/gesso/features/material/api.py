"""`gesso.material`."""

from typing import Any

from bpy.types import Image

from gesso.api.calls import UNSET, File, job_function
from gesso.api.recipes import Recipe
from gesso.features.material.feature import FEATURE
from gesso.jobs.job import Job, Result
from gesso.scene import targets

__all__ = ["material"]


@job_function
def material(
    prompt: str = "",
    image: File | Image | None = None,
    objects: targets.Objects | None = None,
    size: int = UNSET,
    scale: float = UNSET,
    *,
    model: str = UNSET,
    seed: int | None = None,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Make a material that repeats every `scale` metres, from a prompt or a photograph, and mark it as an asset.

    The `objects` get its maps as a take. The further options are in docs/materials.md. A `recipe` supplies those that
    are not given. Returns a Result, or at once a Job if `wait` is False. Raises GessoError, and then the scene is as
    it was.
    """
    optional = {"prompt": prompt or None, "image": image, "seed": seed}
    given = {name: value for name, value in optional.items() if value is not None}
    given |= {"size": size, "scale": scale, "model": model}
    return FEATURE.call(targets.listed(objects), recipe, given | options, wait)
