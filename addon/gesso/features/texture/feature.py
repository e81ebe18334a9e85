"""Painting: the stages of its job, and its `Feature`."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any

import bpy
from bpy.types import Object

from gesso.api.calls import UNSET
from gesso.api.feature import Feature
from gesso.features.texture import applying, part_prompts, regions, requesting
from gesso.features.texture.snapshot import TextureSnapshot
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update, scale_progress
from gesso.scene import cameras, modes, targets
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import MAX_SEED
from gesso_backend.features.texture.spec import KIND, TextureOptions, TextureRequest, TextureResult

_DENSE = 200_000  # triangles


class TextureSteps(JobSteps):
    kind = "texture"

    def __init__(
        self, objects: targets.Objects, options: TextureOptions, previews: bool, draft: str = "", is_aimed: bool = False
    ) -> None:
        with modes.object_mode():
            bpy.context.view_layer.update()  # a script may have just moved a camera
            places, notes = targets.placed(objects)
            self.snapshot = TextureSnapshot(places, options, draft, is_aimed)
        self.snapshot.notes += notes
        self._previews = previews
        self._results: list[TextureResult] = []

    def stages(self) -> Generator[Update, None, None]:
        if self.snapshot.needs_new_map:
            scheduler.backend.warm_up()
            yield Progress("Unwrapping")
            yield from self.snapshot.unwrap()
        elif sum(len(surface.slots) for surface in self.snapshot.surfaces.values()) > _DENSE:
            yield None  # so that Blender draws between reading the scene and making the request
        yield from self._paint(requesting.request(self.snapshot, self._previews))

    def _paint(self, request: TextureRequest) -> Generator[Update, None, None]:
        if not (count := request.options.takes):
            self._results.append((yield from scheduler.backend.run(request)))
            return
        seed = request.options.seed
        for number in range(count):
            draft = replace(request, options=replace(request.options, takes=1, seed=seed))
            stretch = number / count, (number + 1) / count, f"Draft {number + 1} of {count}"
            self._results.append((yield from scale_progress(scheduler.backend.run(draft), *stretch)))
            seed = (self._results[-1].recipe["options"]["seed"] + 1) % (MAX_SEED + 1)

    def stale_reason(self) -> str | None:
        return self.snapshot.stale_reason()

    def apply(self) -> Result:
        applied, first = applying.apply(self.snapshot, self._results), self._results[0]
        notes = first.notes + requesting.on_unseen(self.snapshot, first.unseen) + self.snapshot.notes + applied.notes
        recipe = first.recipe
        return Result(applied.objects, applied.images, recipe["options"]["seed"], notes, recipe, applied.takes)


class TextureFeature(Feature):
    kind, label, icon, settings, past_tense = KIND, "Paint", "BRUSH_DATA", "gesso", "Painted"

    def steps(self, objects: list[Object], options: TextureOptions, previews: bool, draft: str = "") -> TextureSteps:
        return TextureSteps(objects, options, previews and not bpy.app.background, draft)

    def check_scene(self, objects: list[Object], options: TextureOptions) -> None:
        meshes = targets.mesh_objects(objects)
        super().check_scene(objects, options)
        part_prompts.require_parts(meshes, options)
        for camera in options.cameras:
            cameras.describe(camera)  # which checks it

    def inherited(self, objects: list[Object], options: dict[str, Any]) -> dict[str, Any]:
        """Without the prompts for parts that the objects lack."""
        if not options.get("prompts"):
            return options
        known = part_prompts.part_names(targets.meshes_among(objects))
        return options | {"prompts": {name: text for name, text in dict(options["prompts"]).items() if name in known}}

    def options(self, objects: list[Object], recipe: dict[str, Any], given: Mapping[str, Any]) -> Any:
        """A size that is given wins over a recipe's density."""
        has_size = given.get("size", UNSET) is not UNSET
        return super().options(objects, recipe | {"density": None} if has_size else recipe, given)

    def input_facts(self, obj: Object, options: TextureOptions) -> Iterator[Any]:
        if options.group or options.faces == "selected":
            yield regions.on_corners(obj, options, "")


FEATURE = TextureFeature()
