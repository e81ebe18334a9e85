"""The cameras that a job would take, as objects."""

from collections.abc import Generator

import bpy

from gesso.features.texture import requesting
from gesso.features.texture.expectation import sentence
from gesso.features.texture.feature import TextureSteps
from gesso.jobs import scheduler
from gesso.jobs.job import Result, Update
from gesso.scene import cameras, modes
from gesso_backend.features.texture.spec import PlanRequest, PlanResult, TextureRequest


class PlanSteps(TextureSteps):
    _plan: PlanResult

    def _paint(self, request: TextureRequest) -> Generator[Update, None, None]:
        self._plan = yield from scheduler.backend.run(PlanRequest(request))

    def apply(self) -> Result:
        """In a collection of their own, so that they can be hidden or deleted together."""
        plan, collection = self._plan, bpy.data.collections.new("Gesso Cameras")
        bpy.context.scene.collection.children.link(collection)
        placed = [requesting.moved(camera, self.snapshot.origin) for camera in plan.cameras]
        objects = [cameras.new_object(f"{camera.name} {number:02}", camera) for number, camera in enumerate(placed, 1)]
        for obj in objects:
            collection.objects.link(obj)
        modes.push_undo_step("Show Cameras")
        notes = [sentence(self.snapshot.options, plan.views, plan.work, exact=True)]
        if others := plan.views - len(objects):
            notes.append(f"{others} of them are close views or look through a cover, and have no camera.")
        return Result(objects, [], 0, notes, {}, [])
