"""Reliefs: the stages of their job, and their `Feature`."""

from collections.abc import Generator

import bpy
from bpy.types import Object

from gesso.api.feature import Feature
from gesso.features.relief import objects as relief_objects
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import modes
from gesso.scene.history import object_takes
from gesso.scene.images import input_images
from gesso.scene.io import files
from gesso_backend.features.relief.spec import KIND, ReliefOptions, ReliefRequest, ReliefResult


class ReliefSteps(JobSteps):
    kind = "relief"

    def __init__(self, options: ReliefOptions) -> None:
        self._request = ReliefRequest(options, input_images.read(options.image[0]))
        self._location = bpy.context.scene.cursor.location.copy()
        self._result: ReliefResult

    def stages(self) -> Generator[Update, None, None]:
        self._result = yield from scheduler.backend.run(self._request)

    def apply(self) -> Result:
        objects, image = relief_objects.add(self._result, self._request.options, self._location)
        modes.push_undo_step("Relief")
        recipe, takes = self._result.recipe, object_takes.of(objects[:1])
        return Result(objects, [image], recipe["options"]["seed"], self._result.notes, recipe, takes)


class ReliefFeature(Feature):
    kind, label, icon, settings = KIND, "Relief", "MOD_DISPLACE", "gesso_relief"

    def steps(self, objects: list[Object], options: ReliefOptions, previews: bool) -> ReliefSteps:
        return ReliefSteps(options)

    def check_scene(self, objects: list[Object], options: ReliefOptions) -> None:
        super().check_scene(objects, options)
        input_images.require(options.image[0])

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        """The scene is not the artist's, so it is set to render the photograph. Exporters read the frame there too."""
        if (scene := bpy.context.scene).camera:
            scene.render.resolution_x, scene.render.resolution_y = result.images[0].size
            scene.view_settings.view_transform = "Standard"
        return super().write(result, target, up)


FEATURE = ReliefFeature()
