"""`gesso.furnish`."""

from typing import Any

from bpy.types import Collection

from gesso.api.calls import UNSET, job_function
from gesso.api.recipes import Recipe
from gesso.features.furnish.feature import FEATURE
from gesso.jobs.job import Job, Result
from gesso.scene import targets

__all__ = ["furnish"]


@job_function
def furnish(
    floor: targets.Objects | None = None,
    room: str = UNSET,
    assets: Collection | str | None = None,
    keep: targets.Objects = (),
    *,
    add: str = UNSET,
    doors: targets.Objects = (),
    windows: targets.Objects = (),
    model: str = UNSET,
    seed: int | None = None,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Place the furniture of a bathroom, bedroom, kitchen or living room on a floor, as a new take of that room.

    `floor` is a flat mesh or a whole room; without one, a rectangle is added. `assets` is a collection of furniture
    to copy. The pieces in `keep` stay, and the others are made anew, unless `add` names one class to add, or "any".
    The further options are in docs/furnishing.md. A `recipe` supplies those that are not given. Returns a Result, or
    at once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    given = {"room": room, "add": add, "model": model, "assets": assets, "seed": seed, "source": floor}
    given |= {
        name: targets.listed(each) or None for name, each in (("keep", keep), ("doors", doors), ("windows", windows))
    }
    return FEATURE.call([], recipe, {name: value for name, value in given.items() if value is not None} | options, wait)
