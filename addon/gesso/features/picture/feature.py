"""Pictures, as a `Feature`."""

from collections.abc import Generator

from bpy.types import Image, Object

from gesso.api.feature import Feature
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update
from gesso.scene import images, modes
from gesso.scene.images import picture_files
from gesso.scene.io import files
from gesso_backend.features.picture.spec import KIND, PictureOptions, PictureRequest, PictureResult


class PictureSteps(JobSteps):
    kind = "picture"

    def __init__(self, options: PictureOptions) -> None:
        self._request = PictureRequest(options, picture_files.read_picture(options.reference))
        self.result: PictureResult

    def stages(self) -> Generator[Update, None, None]:
        self.result = yield from scheduler.backend.run(self._request)

    def image(self) -> Image:
        recipe, tiles = self.result.recipe, {images.PLAIN: self.result.file}
        return images.new_result(recipe["options"]["prompt"], tiles, recipe, images.Encoding())

    def apply(self) -> Result:
        image, recipe = self.image(), self.result.recipe
        image.use_fake_user = True  # or saving would drop it
        modes.push_undo_step("Picture")
        return Result([], [image], recipe["options"]["seed"], [], recipe, [])


class PictureFeature(Feature):
    kind, label = KIND, "Picture"

    def steps(self, objects: list[Object], options: PictureOptions, previews: bool) -> PictureSteps:
        return PictureSteps(options)

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        target.outputs.stage(target.path).write_bytes(result.images[0].packed_file.data)
        return []


FEATURE = PictureFeature()
