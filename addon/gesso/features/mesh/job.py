"""The stages of a job that makes a mesh or splats, and of the picture that it may go by way of."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
from bpy.types import Image
from mathutils import Matrix

from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.mesh import reducing
from gesso.jobs import scheduler
from gesso.jobs.job import News, Result, portion
from gesso.scene import images, modes, targets
from gesso.scene.history import object_takes
from gesso.scene.shading import materials
from gesso.scene.splats import fallback, sources
from gesso_backend.core.data import COLOUR, Coat, Mesh, Shown
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import DressRequest, FuseRequest, MeshOptions, SculptRequest, SculptResult
from gesso_backend.features.picture.spec import PictureRequest, PictureResult
from gesso_backend.features.splats.spec import Coated, SplatOptions, SplatRequest, SplatResult
from gesso_backend.features.texture.spec import TextureOptions

_DRAWN, _SCULPTED = 0.15, 0.5  # shares of the progress bar


class PictureWork:
    kind = "picture"

    def __init__(self, options: TextureOptions) -> None:
        self._request = PictureRequest(options)
        self.result: PictureResult

    def stages(self) -> Generator[News, None, None]:
        self.result = yield from scheduler.backend.run(self._request)

    def change(self) -> None:
        return None

    def image(self) -> Image:
        recipe = self.result.recipe
        return images.new_result(
            recipe["options"]["prompt"], {images.PLAIN: self.result.file}, recipe, images.Encoding()
        )

    def deliver(self) -> Result:
        image, recipe = self.image(), self.result.recipe
        image.use_fake_user = True  # or saving would drop it
        modes.push_undo_step("Picture")
        return Result([], [image], recipe["options"]["seed"], [], recipe, [])


class SculptWork:
    """A mesh, splats or both. Splats that the model does not make itself are fitted to its painted mesh."""

    def __init__(self, options: MeshOptions | SplatOptions) -> None:
        options = replace(options, seed=seed_or_random(options.seed))  # one for the picture and the mesh
        self.kind, self._options = options.kind, options.converted(MeshOptions)
        self._splat_options = options.converted(SplatOptions) if getattr(options, "splats", True) else None
        self._request: SculptRequest | FuseRequest
        with modes.object_mode():
            if options.source:
                splats, self._place = sources.splats(targets.by_name(options.source))
                self._request = FuseRequest(self._options, splats)
            else:
                request, self._place = mesh_inputs.request(self._options)
                self._request = replace(request, splats_suffice=self.kind == "splats")
        self._picture = None
        if options.via_picture and not options.image:
            self._picture = PictureWork(TextureOptions(options.prompt, options.painter, seed=options.seed))
        self._meshes: list[object_takes.Made] = []
        self._splats: list[SplatResult] = []
        self._notes: list[str] = []

    def stages(self) -> Generator[News, None, None]:
        request, begun = self._request, 0.0
        if self._picture and isinstance(request, SculptRequest):
            yield from portion(self._picture.stages(), 0, begun := _DRAWN)
            request = replace(request, pictures=[Shown("that the painter drew", self._picture.result.file)])
        sculpted: SculptResult = yield from portion(scheduler.backend.run(request), begun, _SCULPTED)
        self._place @= Matrix.Translation(sculpted.origin or (0, 0, 0))
        self._notes += sculpted.notes
        count = len(sculpted.recipes)
        for number in range(count):
            start, end = (_SCULPTED + (1 - _SCULPTED) * each / count for each in (number, number + 1))
            title = f"Take {number + 1} of {count}" * (count > 1)
            yield from portion(self._finish(sculpted, number), start, end, title)

    def change(self) -> None:
        """It only adds, so it fits any scene."""

    def deliver(self) -> Result:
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

    def _finish(self, sculpted: SculptResult, number: int) -> Generator[News, None, None]:
        recipe, splats = sculpted.recipes[number], sculpted.splats[number] if sculpted.splats else None
        if self._picture:
            recipe = recipe | {"picture": self._picture.result.recipe}
        subject: Coated | Splats | None = splats
        dressed_at = 0.5 if self._splat_options and not splats else 1.0
        if sculpted.solids:
            yield Progress("Reducing and unwrapping")
            solid = sculpted.solids[number]
            reduced = yield from reducing.reduce(solid, self._options)
            request = DressRequest(reduced.mesh, reduced.tangents, solid, recipe, sculpted.cutout, splats)
            dressed = yield from portion(scheduler.backend.run(request), 0, dressed_at)
            self._meshes.append((reduced.parts, dressed))
            self._notes += reduced.notes + dressed.notes
            subject, recipe = splats or _coated(reduced.mesh, dressed.sheets[0][COLOUR]), dressed.recipe
        if self._splat_options and subject:
            stages = scheduler.backend.run(SplatRequest(self._splat_options, subject, recipe))
            self._splats.append((yield from portion(stages, dressed_at, 1)))


def _coated(mesh: Mesh, texture: bytes) -> Coated:
    return Coated(mesh, [texture], Coat(np.ones_like(mesh.normals), mesh.uvs, mesh.textures))
