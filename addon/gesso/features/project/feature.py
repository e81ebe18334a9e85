"""Projection: the stages of its job, and its `Feature`."""

from collections.abc import Generator
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from gesso.api.feature import Feature
from gesso.features.texture import requesting
from gesso.features.texture.feature import TextureSteps
from gesso.jobs import scheduler
from gesso.jobs.job import Update
from gesso.scene import cameras, targets
from gesso.scene.images import input_images
from gesso_backend.features.project.spec import KIND, ProjectOptions, ProjectRequest
from gesso_backend.features.texture.spec import TextureRequest


class ProjectSteps(TextureSteps):
    kind = "project"

    def __init__(self, objects: list[Object], options: ProjectOptions, previews: bool) -> None:
        self._options = options = replace(options, camera=options.camera or cameras.current())
        super().__init__(objects, options.as_texture(), previews, is_aimed=True)
        self._camera, self._picture = cameras.read(options.camera), input_images.read(options.image)

    def _paint(self, request: TextureRequest) -> Generator[Update, None, None]:
        camera = requesting.moved(self._camera, -self.snapshot.origin, np.float32)
        projection = ProjectRequest(self._options, request, self._picture, camera)
        self._results.append((yield from scheduler.backend.run(projection)))


class ProjectFeature(Feature):
    kind, label, icon, settings, past_tense = KIND, "Project", "IMAGE_DATA", "gesso_project", "Projected"

    def steps(self, objects: list[Object], options: ProjectOptions, previews: bool) -> ProjectSteps:
        return ProjectSteps(objects, options, previews and not bpy.app.background)

    def check_scene(self, objects: list[Object], options: ProjectOptions) -> None:
        targets.mesh_objects(objects)
        super().check_scene(objects, options)
        input_images.require(options.image)
        cameras.describe(options.camera or cameras.current())  # which checks it


FEATURE = ProjectFeature()
