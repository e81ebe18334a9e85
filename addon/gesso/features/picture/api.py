"""Drawing an object."""

from typing import Any

from gesso.api.calls import UNSET, job_function
from gesso.api.recipes import Recipe
from gesso.features.picture.feature import FEATURE
from gesso.jobs.job import Job, Result

__all__ = ["picture"]


@job_function
def picture(
    prompt: str = "",
    model: str = UNSET,
    seed: int | None = None,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Have an image model draw an object on a plain background, as a packed image to look at and to give to `mesh`.

    The further options are `style`, `reference`, `reference_weight` and `loras`.
    """
    given = {"prompt": prompt or UNSET, "model": model, "seed": UNSET if seed is None else seed}
    return FEATURE.call([], recipe, given | options, wait)
