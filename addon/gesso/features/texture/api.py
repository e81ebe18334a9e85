"""Painting meshes."""

from dataclasses import replace
from typing import Any

from gesso.api.calls import UNSET, job_function
from gesso.api.history import show_take
from gesso.api.recipes import Recipe, recipe_options
from gesso.features.texture.feature import FEATURE
from gesso.features.texture.planned_cameras import PlanSteps
from gesso.jobs import scheduler
from gesso.jobs.job import Job, Result
from gesso.scene import targets
from gesso.scene.history import material_takes
from gesso.scene.history.takes import Take
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions

__all__ = ["finish", "plan_cameras", "texture"]


@job_function
def texture(
    objects: targets.Objects,
    prompt: str = "",
    model: str = UNSET,
    seed: int | None = None,
    size: int = UNSET,
    *,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Paint an object, a list of objects or a collection as one thing, and give them the result as materials.

    The further options are in docs/painting.md. A `recipe` supplies those that are not given. Returns a Result, or at
    once a Job if `wait` is False. Raises GessoError, and then the scene is as it was.
    """
    given = {"prompt": UNSET if prompt == "" else prompt, "model": model, "seed": UNSET if seed is None else seed}
    return FEATURE.call(targets.listed(objects), recipe, given | {"size": size} | options, wait)


@job_function
def plan_cameras(
    objects: targets.Objects, *, wait: bool = True, recipe: Recipe | None = None, **options: Any
) -> Result | Job:
    """Add the cameras from which `texture` would paint with these options, to move and to give back as `cameras`.

    They are the result's `objects`. Its first note has the number of views and the time that the job expects.
    """
    listed, given = targets.listed(objects), options | {"prompt": options.get("prompt") or "-", "cameras": ()}
    settings = FEATURE.options(listed, recipe_options(recipe, TextureOptions), given)
    FEATURE.check(listed, settings)
    return scheduler.run(PlanSteps(listed, settings, previews=False), wait)


@job_function
def finish(objects: targets.Objects, take: Take | None = None, *, wait: bool = True, **options: Any) -> Result | Job:
    """Paint a draft again at full quality, keeping its look. By default, the one that is shown."""
    meshes = targets.mesh_objects(objects)
    drafts = [each for each in material_takes.of(meshes) if each.draft and (each == take if take else each.shown)]
    if not drafts:
        raise GessoError(Code.INPUT, "There is no draft to finish on these objects.", "Paint drafts, and choose one.")
    draft = drafts[-1]
    chosen = [obj for obj in targets.listed(objects) if draft in material_takes.of(targets.meshes_among(obj))]
    settings = FEATURE.options(chosen, recipe_options(draft, TextureOptions), options)
    FEATURE.check(chosen, settings)
    if not draft.shown:
        show_take(chosen, draft)
    return scheduler.run(FEATURE.steps(chosen, replace(settings, takes=None), not wait, draft.key), wait)
