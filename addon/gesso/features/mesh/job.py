"""The stages of a job that makes a mesh or splats, and of the picture that it may go by way of."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
from bpy.types import Image
from mathutils import Matrix

from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.mesh import reducing
from gesso.jobs import scheduler
from gesso.jobs.job import Result, Update, scale_progress
from gesso.scene import images, modes, targets
from gesso.scene.history import object_takes
from gesso.scene.shading import materials
from gesso.scene.splats import fallback, sources
from gesso_backend.core.data import COLOUR, InputImage, Mesh, SurfaceAttribute
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import BakeRequest, MeshOptions, ShapeRequest, ShapeResult, SplatsToMeshRequest
from gesso_backend.features.picture.spec import PictureOptions, PictureRequest, PictureResult
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest, SplatResult, TexturedMesh

_DRAWN, _GENERATED = 0.15, 0.5  # shares of the progress bar


class PictureSteps:
    kind = "picture"

    def __init__(self, options: PictureOptions) -> None:
        self._request = PictureRequest(options)
        self.result: PictureResult

    def stages(self) -> Generator[Update, None, None]:
        self.result = yield from scheduler.backend.run(self._request)

    def stale_reason(self) -> None:
        return None

    def image(self) -> Image:
        recipe = self.result.recipe
        return images.new_result(
            recipe["options"]["prompt"], {images.PLAIN: self.result.file}, recipe, images.Encoding()
        )

    def apply(self) -> Result:
        image, recipe = self.image(), self.result.recipe
        image.use_fake_user = True  # or saving would drop it
        modes.push_undo_step("Picture")
        return Result([], [image], recipe["options"]["seed"], [], recipe, [])


class GenerationSteps:
    """A mesh, splats or both. Splats that the model does not make itself are fitted to its painted mesh."""

    def __init__(self, options: MeshOptions | SplatOptions) -> None:
        options = replace(options, seed=seed_or_random(options.seed))  # one for the picture and the mesh
        self.kind, self._options = options.kind, options.converted(MeshOptions)
        self._splat_options = options.converted(SplatOptions) if getattr(options, "splats", True) else None
        self._request: ShapeRequest | SplatsToMeshRequest
        with modes.object_mode():
            if options.source:
                splats, self._place = sources.splats(targets.by_name(options.source))
                self._request = SplatsToMeshRequest(self._options, splats)
            else:
                request, self._place = mesh_inputs.request(self._options)
                self._request = replace(request, splats_suffice=self.kind == "splats")
        self._picture = None
        if options.via_picture and not options.image:
            self._picture = PictureSteps(PictureOptions(options.prompt, options.painter, seed=options.seed))
        self._meshes: list[object_takes.Made] = []
        self._splats: list[SplatResult] = []
        self._notes: list[str] = []

    def stages(self) -> Generator[Update, None, None]:
        request, begun = self._request, 0.0
        if self._picture and isinstance(request, ShapeRequest):
            yield from scale_progress(self._picture.stages(), 0, begun := _DRAWN)
            request = replace(request, pictures=[InputImage("that the image model drew", self._picture.result.file)])
        shapes_made: ShapeResult = yield from scale_progress(scheduler.backend.run(request), begun, _GENERATED)
        self._place @= Matrix.Translation(shapes_made.origin or (0, 0, 0))
        self._notes += shapes_made.notes
        count = len(shapes_made.recipes)
        for number in range(count):
            start, end = (_GENERATED + (1 - _GENERATED) * each / count for each in (number, number + 1))
            title = f"Take {number + 1} of {count}" * (count > 1)
            yield from scale_progress(self._finish(shapes_made, number), start, end, title)

    def stale_reason(self) -> None:
        """It only adds, so it fits any scene."""

    def apply(self) -> Result:
        picture = self._picture and self._picture.image()
        objects, shown = [], [picture] if picture else []
        if self.kind == "mesh":
            objects = object_takes.add(self._meshes, self._place, picture)
            shown = materials.images_in(objects[0].data.materials[0]) + shown
        if self._splats:
            objects.append(object_takes.add_splats(self._splats, self._place, picture))
            self._notes += fallback.let_cycles_through()
        modes.push_undo_step(self.kind.title())
        takes = object_takes.takes_of(objects[:1])
        recipe = (self._meshes[0][1] if self.kind == "mesh" else self._splats[0]).recipe
        return Result(objects, shown, recipe["options"]["seed"], list(dict.fromkeys(self._notes)), recipe, takes)

    def _finish(self, shapes_made: ShapeResult, number: int) -> Generator[Update, None, None]:
        recipe, splats = shapes_made.recipes[number], shapes_made.splats[number] if shapes_made.splats else None
        if self._picture:
            recipe = recipe | {"picture": self._picture.result.recipe}
        subject: TexturedMesh | Splats | None = splats
        baked_at = 0.5 if self._splat_options and not splats else 1.0
        if shapes_made.solids:
            yield Progress("Reducing and unwrapping")
            solid = shapes_made.solids[number]
            reduced = yield from reducing.reduce(solid, self._options)
            request = BakeRequest(reduced.mesh, reduced.tangents, solid, recipe, shapes_made.cutout, splats)
            baked = yield from scale_progress(scheduler.backend.run(request), 0, baked_at)
            self._meshes.append((reduced.parts, baked))
            self._notes += reduced.notes + baked.notes
            subject, recipe = splats or _textured_mesh(reduced.mesh, baked.tiles[0][COLOUR]), baked.recipe
        if self._splat_options and subject:
            stages = scheduler.backend.run(SplatRequest(self._splat_options, subject, recipe))
            self._splats.append((yield from scale_progress(stages, baked_at, 1)))


def _textured_mesh(mesh: Mesh, texture: bytes) -> TexturedMesh:
    return TexturedMesh(mesh, [texture], SurfaceAttribute(np.ones_like(mesh.normals), mesh.uvs, mesh.textures))
