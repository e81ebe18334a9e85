"""The stages of a mesh job, and of the picture that it may go by way of."""

from collections.abc import Generator
from dataclasses import replace

from bpy.types import Image

from gesso.jobs import scheduler
from gesso.jobs.job import News, Result, portion
from gesso.scene import images, materials, mesh_inputs, modes, reducing, shapes
from gesso_backend.core.mesh_options import MeshOptions
from gesso_backend.core.mesh_requests import DressRequest, PictureRequest, PictureResult, SculptResult, Shown
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import TextureOptions, seed_or_random

_DRAWN, _SCULPTED = 0.15, 0.5  # shares of the progress bar


class PictureWork:
    paints = False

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


class MeshWork:
    paints = False

    def __init__(self, options: MeshOptions) -> None:
        options = replace(options, seed=seed_or_random(options.seed))  # one for the picture and the mesh
        with modes.object_mode():
            self._request, self._place = mesh_inputs.request(options)
        self._picture = None
        if options.via_picture and not options.image:
            self._picture = PictureWork(TextureOptions(options.prompt, options.painter, seed=options.seed))
        self._made: list[shapes.Made] = []
        self._notes: list[str] = []

    def stages(self) -> Generator[News, None, None]:
        request, begun = self._request, 0.0
        if self._picture:
            yield from portion(self._picture.stages(), 0, begun := _DRAWN)
            request = replace(request, pictures=[Shown("that the painter drew", self._picture.result.file)])
        sculpted: SculptResult = yield from portion(scheduler.backend.run(request), begun, _SCULPTED)
        self._notes += sculpted.notes
        count = len(sculpted.solids)
        for number in range(count):
            start, end = (_SCULPTED + (1 - _SCULPTED) * each / count for each in (number, number + 1))
            title = f"Take {number + 1} of {count}" * (count > 1)
            yield from portion(self._finish(sculpted, number), start, end, title)

    def change(self) -> None:
        """It only adds, so it fits any scene."""

    def deliver(self) -> Result:
        picture = self._picture and self._picture.image()
        objects, recipe = shapes.add(self._made, self._place, picture), self._made[0][1].recipe
        modes.push_undo_step("Mesh")
        shown = materials.images_in(objects[0].data.materials[0]) + ([picture] if picture else [])
        notes = list(dict.fromkeys(self._notes))
        return Result(objects, shown, recipe["options"]["seed"], notes, recipe, shapes.takes_of(objects))

    def _finish(self, sculpted: SculptResult, number: int) -> Generator[News, None, None]:
        solid, recipe = sculpted.solids[number], sculpted.recipes[number]
        if self._picture:
            recipe = recipe | {"picture": self._picture.result.recipe}
        yield Progress("Reducing and unwrapping")
        reduced = yield from reducing.reduce(solid, self._request.options)
        dressed = yield from scheduler.backend.run(
            DressRequest(reduced.mesh, reduced.tangents, solid, recipe, sculpted.cutout)
        )
        self._made.append((reduced.parts, dressed))
        self._notes += reduced.notes + dressed.notes
