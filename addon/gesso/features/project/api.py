"""Projecting a picture."""

from typing import Any

from bpy.types import Image, Object

from gesso.api.calls import UNSET, File, job_function
from gesso.api.recipes import Recipe
from gesso.features.project.feature import FEATURE
from gesso.jobs.job import Job, Result
from gesso.scene import targets

__all__ = ["project"]


@job_function
def project(
    objects: targets.Objects,
    image: File | Image = UNSET,
    camera: Object | str | None = None,
    fill: str = UNSET,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Lay a picture on the objects, with its alpha, where a camera sees them. The result is a take.

    With no `camera`, it comes from the viewport, or else from the scene's camera. With a prompt for `fill`, the rest
    is painted to agree with it. The further options are in docs/projection.md.
    """
    given = {"image": image, "camera": UNSET if camera is None else camera, "fill": fill}
    return FEATURE.call(targets.listed(objects), recipe, given | options, wait)
