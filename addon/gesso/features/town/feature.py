"""Towns: the stages of their job, and their `Feature`."""

from collections.abc import Generator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from gesso.api.calls import UNSET
from gesso.api.feature import Feature, Opened
from gesso.features.town import clearing, record, sources
from gesso.features.town.objects import TownBuilder, add_root
from gesso.features.town.voxels import write_voxels
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes, targets
from gesso.scene.images import input_images
from gesso.scene.io import files
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.town.spec import KIND, TownOptions, TownRequest, TownResult

_CONTEXT = 128  # metres of the town around a new area, which the model sees


class TownSteps(JobSteps):
    kind = "town"

    def __init__(self, options: TownOptions) -> None:
        bpy.context.view_layer.update()  # a script may just have moved a curve
        town, drawn = sources.town_and_curves(targets.by_name(options.source))
        area, existing, standing = sources.area_to_make(town, options), None, None
        if town:
            existing = record.plan_of(town).over(area.grown(_CONTEXT).within(record.area_of(town)))
            standing = clearing.standing_triangles(town, area)
        self._place = town.matrix_world.copy() if town else sources.new_place(drawn)
        self._uid: int | None = town.session_uid if town else None
        self._jobs = len(record.recipes_of(town)) if town else 0
        curves = sources.read_curves(drawn, self._place, options.road_width) if drawn else None
        picture = input_images.read(options.plan) if options.plan else None
        self._request = TownRequest(options, area, curves, picture, existing, standing)
        self._result: TownResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def stale_reason(self) -> str | None:
        if self._uid is not None and not self._town():
            return "The town was deleted or changed during the job, so the new part would be a town of its own."
        return None

    def apply(self) -> Result:
        options, result = self._request.options, self._result
        own_trees = sources.own_trees(options.tree_collection) if options.tree_collection else []
        town = self._town()
        builder = TownBuilder(root := town or add_root(self._place, options.style))  # before its materials' users go
        if town and options.area:
            clearing.clear(town, result.plan.area)
        builder.add(result, options, own_trees)
        record.store(root, result.plan, result.recipe)
        modes.push_undo_step("Town")
        return Result(
            [root, *record.pieces(root)], [], result.recipe["options"]["seed"], result.notes, result.recipe, []
        )

    def _town(self) -> Object | None:
        """The one to change, while it has the plan that the job began with."""
        town = targets.by_uid().get(self._uid) if self._uid is not None else None
        return town if town and len(record.recipes_of(town)) == self._jobs else None


class TownFeature(Feature):
    kind, label, icon, settings = KIND, "Town", "HOME", "gesso_town"
    subject = "style"

    def steps(self, objects: list[Object], options: TownOptions, previews: bool) -> TownSteps:
        return TownSteps(options)

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> TownOptions:
        """A town goes on in its latest style, unless another is given."""
        options = super().options(objects, recipe, given)
        town, _ = sources.town_and_curves(targets.by_name(options.source))
        if town and given.get("style", UNSET) is UNSET and "style" not in recipe:
            return replace(options, style=record.recipes_of(town)[-1]["options"]["style"])
        return options

    def check_scene(self, objects: list[Object], options: TownOptions) -> None:
        super().check_scene(objects, options)
        sources.area_to_make(sources.town_and_curves(targets.by_name(options.source))[0], options)
        if options.plan:
            input_images.require(options.plan)
        if options.tree_collection:
            sources.own_trees(options.tree_collection)

    def open_input(self, path: Path, up: str) -> Opened:
        file = files.open_input(path, needs_faces=False)
        return Opened(file.objects + file.unpaintable, file, file.files)

    def with_input(self, objects: list[Object], given: dict[str, Any]) -> tuple[list[Object], dict[str, Any]]:
        """A file may hold much else, such as the trees to copy."""
        wanted = targets.listed(record.root_of(obj) or (obj if obj.type == "CURVE" else None) for obj in objects)
        if objects and not wanted:
            raise GessoError(
                Code.INPUT, "The input has no curves, and no town that Gesso made.", "Use a .blend with either."
            )
        return super().with_input(wanted, given)

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        if target.path.suffix.lower() != ".npz":
            return super().write(result, target, up)
        write_voxels(record.plan_of(result.objects[0]), target.outputs.stage(target.path))
        return []


FEATURE = TownFeature()
