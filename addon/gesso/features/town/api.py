"""`gesso.town` and `gesso.export_voxels`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Object

from gesso.api.calls import UNSET, File, job_function, local_path
from gesso.api.recipes import Recipe
from gesso.features.town import record, sources
from gesso.features.town.feature import FEATURE
from gesso.features.town.voxels import write_voxels
from gesso.jobs.job import Job, Result
from gesso.scene import targets
from gesso.scene.io.outputs import Outputs
from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError

__all__ = ["export_voxels", "town"]


@job_function
def town(
    size: int | Sequence[int] = UNSET,
    style: str = UNSET,
    plan: File | Image | targets.Objects | None = None,
    extend: Result | targets.Objects | None = None,
    *,
    redo: Result | targets.Objects | None = None,
    area: Sequence[float] | Object | None = None,
    model: str = UNSET,
    seed: int | None = None,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Add a town of that size in metres, at the 3D cursor. The `plan` to follow is a picture, or curves.

    `extend` is a town to go on from, on its `side`. `redo` is one whose `area` is made anew: west, south, east and
    north, or an object that covers it. The further options are in docs/towns.md. A `recipe` supplies those that are
    not given. Returns a Result, or at once a Job if `wait` is False. Raises GessoError, and then the scene is as it
    was.
    """
    if extend is not None and (redo is not None or area is not None):
        raise GessoError(Code.OPTION, "One job cannot both extend a town and redo an area.")
    if redo is not None and area is None:
        raise GessoError(Code.OPTION, "There is no area to redo.", "Give its four edges, or an object that covers it.")
    given: dict[str, Any] = {"size": size, "style": style, "model": model, "seed": UNSET if seed is None else seed}
    source = [_town_in(each) for each in (extend, redo) if each is not None]
    if isinstance(area, Object):
        bpy.context.view_layer.update()
        area = sources.area_under([area], _town_in(redo))
    elif area is not None:
        area = _whole_metres(area)
    if area is not None or source:
        given["area"] = area
    if isinstance(plan, str | os.PathLike | Image):
        given["plan"] = plan
    elif plan is not None:
        if not (drawn := targets.listed(plan)):
            raise GessoError(Code.INPUT, "The plan has no curves.")
        source += drawn
    return FEATURE.call([], recipe, given | ({"source": source} if source else {}) | options, wait)


def export_voxels(town: Result | targets.Objects, path: File) -> None:
    """Write the town's classes as voxels of 1 m, in a .npz file. They show it as Gesso made it, without later edits."""
    if (path := local_path(path)).suffix.lower() != ".npz":
        raise GessoError(Code.FILE, f"Voxels go in a .npz file, which {path.name} is not.")
    plan = record.plan_of(_town_in(town))
    disk.require_writable(path)
    with Outputs() as outputs:
        write_voxels(plan, outputs.stage(path))


def _whole_metres(area: Any) -> Any:
    """The rectangle between two corners, such as the viewport shows. Anything else is left for the option to judge."""
    with suppress(TypeError, ValueError):
        if np.isfinite(corners := np.array(area, float).reshape(2, 2)).all():
            return sources.bounds_of(corners)
    return area


def _town_in(given: Result | targets.Objects | None) -> Object:
    objects = targets.listed(given.objects[:1] if isinstance(given, Result) else given)
    if not (found := sources.town_and_curves([obj for obj in objects if record.root_of(obj)])[0]):
        raise GessoError(Code.INPUT, "That is no town that Gesso made.", "Give its empty, or any of its pieces.")
    return found
