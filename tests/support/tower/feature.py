import bpy  # isort: skip - it makes bmesh and mathutils importable
import bmesh
from mathutils import Matrix

from gesso.api.feature import Feature
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result
from gesso.scene import modes
from gesso.scene.geometry.polygons import MAIN
from gesso.scene.history import object_takes
from gesso.scene.history.takes import Take
from gesso_backend.core.data import THUMBNAIL_SIZE
from tests.support.tower.spec import KIND, TowerRequest


class TowerSteps(JobSteps):
    kind = "tower"

    def __init__(self, options):
        self._request = TowerRequest(options)

    def stages(self):
        self._result = yield from scheduler.backend.run(self._request)

    def apply(self):
        boxes, recipe = bmesh.new(), self._result.recipe
        for floor, width in enumerate(self._result.widths):
            bmesh.ops.create_cube(boxes, size=1, matrix=Matrix.LocRotScale((0, 0, floor), None, (width, width, 1)))
        boxes.to_mesh(mesh := bpy.data.meshes.new("tower"))
        take = Take.new(recipe, bytes(4 * THUMBNAIL_SIZE**2), 0)
        objects = object_takes.add(object_takes.free_name("tower", ""), {take: {MAIN: mesh}}, Matrix(), None)
        modes.push_undo_step("Tower")
        return Result(objects, [], recipe["options"]["seed"], [], recipe, object_takes.of(objects))


class TowerFeature(Feature):
    kind, label, icon, settings = KIND, "Tower", "MESH_CUBE", "gesso_tower"

    def steps(self, objects, options, previews):
        return TowerSteps(options)


FEATURE = TowerFeature()
