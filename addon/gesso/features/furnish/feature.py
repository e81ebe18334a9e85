"""Furnishing: the stages of its job, and its `Feature`."""

from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from gesso.api.calls import UNSET
from gesso.api.feature import Feature
from gesso.features.furnish import record, sources
from gesso.features.furnish.floors import find_floor
from gesso.features.furnish.objects import PieceBuilder
from gesso.features.furnish.plain_room import add_plain_room
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes, targets
from gesso.scene.history import child_takes, object_takes
from gesso.scene.history.takes import Take
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.furnish.spec import (
    KIND,
    FurnishOptions,
    FurnishRequest,
    FurnishResult,
    SentBoxes,
    plain_room,
)


class FurnishSteps(JobSteps):
    kind = "furnish"

    def __init__(self, options: FurnishOptions) -> None:
        floors, kept = _floors(options), {}
        with modes.object_mode():
            assets, self._notes = sources.read_assets(options.assets)
            if floors:
                floor = find_floor([*targets.occurrences(floors)])
                kept = sources.kept_pieces(record.root_on(floors), options, floor.place)
                self._place, geometry = floor.place, sources.read_room(floors, floor, kept, options)
            else:
                self._place = Matrix.Translation(bpy.context.scene.cursor.location)
                geometry = plain_room(options.width, options.depth)
        self._floors, self._kept = (
            {obj.session_uid: obj.matrix_world.copy() for obj in each} for each in (floors, kept)
        )
        sizes = SentBoxes.of([asset.name for asset in assets], [asset.box for asset in assets])
        self._request = FurnishRequest(options, geometry, sizes)
        self._result: FurnishResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def stale_reason(self) -> str | None:
        objects = targets.by_uid()
        for uid, matrix in (self._floors | self._kept).items():
            if uid not in objects or not objects[uid].users_scene or objects[uid].matrix_world != matrix:
                return "The floor, or a piece that is kept, was moved or deleted during the job."
        return None

    def apply(self) -> Result:
        options, layouts, objects = self._request.options, self._result.layouts, targets.by_uid()
        assets, _ = sources.read_assets(options.assets)
        floors, kept = ([objects[uid] for uid in uids if uid in objects] for uids in (self._floors, self._kept))
        floors = floors if self._floors else [add_plain_room(self._request.geometry, self._place)]
        root = record.root_on(floors) or record.add_root(options.room, self._place, floors)
        builder = PieceBuilder(root, self._place, assets)
        takes = [Take.new(layout.recipe, layout.thumbnail, number) for number, layout in enumerate(layouts)]
        for take, layout in reversed([*zip(takes, layouts, strict=True)]):  # so that the first is left showing
            object_takes.STORE.add(root, take, child_takes.new_entry(kept))
            object_takes.show([root], take)
            builder.add(layout)
        bpy.context.view_layer.update()
        modes.push_undo_step("Furnish")
        made, recipe = [take for take in object_takes.of([root]) if take in takes], layouts[0].recipe
        return Result(
            record.shown_pieces(root), [], recipe["options"]["seed"], self._notes + self._result.notes, recipe, made
        )


def _floors(options: FurnishOptions) -> list[Object]:
    """None, if one is to be made."""
    if options.source:
        own, given = sources.assets_in(options.assets), targets.by_name(options.source)
        return sources.floors_among([obj for obj in given if obj not in own] or given)
    if options.keep or options.doors or options.windows:
        raise GessoError(Code.OPTION, "There are objects to keep or openings, but no floor.", "Give the floor too.")
    return []


class FurnishFeature(Feature):
    kind, label, icon, settings = KIND, "Furnish", "SCENE_DATA", "gesso_furnish"
    subject = "room"

    def steps(self, objects: list[Object], options: FurnishOptions, previews: bool) -> FurnishSteps:
        return FurnishSteps(options)

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> FurnishOptions:
        """A room that has furniture stays of its type, unless another is given."""
        options = super().options(objects, recipe, given)
        if given.get("room", UNSET) is UNSET and "room" not in recipe and options.source:
            for take in object_takes.of(targets.listed(record.root_on(_floors(options)))):
                options = replace(options, room=take.recipe["options"]["room"]) if take.shown else options
        return options

    def check_scene(self, objects: list[Object], options: FurnishOptions) -> None:
        super().check_scene(objects, options)
        sources.assets_in(options.assets)
        _floors(options)
        targets.by_name(options.keep + options.doors + options.windows)

    def for_file(self, result: Result) -> Result:
        """With the room round the furniture, but not the assets that it is copied from."""
        objects = {*bpy.context.scene.objects}
        objects |= {each for obj in objects for each in object_takes.objects_of_other_takes(obj)}
        return replace(result, objects=targets.listed(objects - sources.assets_in(result.recipe["options"]["assets"])))


FEATURE = FurnishFeature()
