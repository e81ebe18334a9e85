"""Baking a projected picture over the present colours, or over a fill that is painted around it."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.project.projector import Projector
from gesso_backend.features.project.spec import ProjectRequest
from gesso_backend.features.texture import job_notes
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.planning import texture_areas
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureResult
from gesso_backend.features.texture.subject import Subject, init_texture
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.images.colour import to_linear
from gesso_backend.images.image_files import read_input_image
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.maps import Extras, Painting
from gesso_backend.texturing.planning.given import views_of
from gesso_backend.texturing.region import Region
from gesso_backend.texturing.sampling.context import InitTexture

_LEAST_FACING, _LEAST_FACING_WITH_FILL = 0.1, 0.2  # cosines. A fill is better than a picture that is badly stretched
_FEW_TEXELS = 256
_SAMPLES = 20_000


class _Decal(Painting):
    """Its `paint` has the weight as a last channel, since finding the two apart would be twice the work."""

    def values(self, points: Points) -> Tensor:
        rgba = self.paint(points)
        return rgba if self.weights else pad(rgba[:, :3], (0, 1), value=1)


@torch.inference_mode()
def run(request: ProjectRequest, models: ModelCache, reporter: Reporter) -> TextureResult:
    reporter.stage("Projecting")
    job, options, picture = request.texture, request.options, read_input_image(request.picture)
    if not picture.getchannel("A").getbbox():
        raise GessoError(Code.INPUT, f"The picture {request.picture.name} is wholly transparent.")
    surface, sizes = DeviceMesh.from_mesh(job.mesh, models.device), [tile.size for tile in job.tiles]
    if job.alpha:
        surface = cut_out(surface, job.alpha, job.pictures, 0.5)
    texels = surface.areas.new_tensor(texture_areas(surface, sizes).texels)[surface.textures]
    camera, fills = (
        request.camera.for_picture(picture.width / picture.height, options.scale),
        bool(options.fill.strip()),
    )
    projector = Projector(surface, camera, picture, texels, _LEAST_FACING_WITH_FILL if fills else _LEAST_FACING)
    notes = []
    if projector.texels_across < min(_FEW_TEXELS, max(picture.size) / 2):
        notes.append(
            f"Only {projector.texels_across:.0f} texels lie across the picture. A larger texture would show more."
        )
    if fills:
        if (projector.alpha(surface.sample_points(_SAMPLES)) < 0.99).any():
            return _filled(replace(request, camera=camera), projector, notes, models, reporter)
        notes.append("The picture covers everything, so there was nothing to fill.")

    reporter.stage("Baking")
    reporter.expect(sum(size**2 for size in sizes))
    init, ranks = init_texture(job, 1.0, surface), torch.zeros_like(surface.areas)
    painting = _Decal(surface, ranks, projector.rgba_in_place, 3, init, projector.alpha if init else None)
    result = texture.bake(job, sizes, painting, Extras(beneath=True), projector.close_view(), models, reporter.advance)
    if len(result.untouched) == len(sizes):
        cause = f"Only transparent parts of the picture {request.picture.name} fall on the meshes, or it is too small."
        raise GessoError(Code.INPUT, cause, "Aim the camera, or change the scale.")
    return replace(result, recipe=recipes.new(replace(options, seed=options.seed or 0), []), notes=notes)


def _filled(
    request: ProjectRequest, projector: Projector, notes: list[str], models: ModelCache, reporter: Reporter
) -> TextureResult:
    """Every view keeps the picture, and inpaints around it."""
    job = request.texture
    resolved = ResolvedOptions.of(job, models.best(job.options.denoisers()))

    def around_the_picture(subject: Subject) -> tuple[Subject, list[View]]:
        """The projector's own view paints nothing. It leads, so that views of the far side attend to the picture."""
        surface, every = subject.surface, subject.surface.textures >= 0
        region = Region(surface, lambda points: 1 - projector.alpha(points), every)
        init = InitTexture(lambda points: to_linear(projector.rgba(points)[:, :3]), 1.0, region)
        (leading,) = views_of([request.camera], surface, resolved.settings.view_size)
        return replace(subject, init=init), [replace(leading, targets=~every)]

    painted = models.retry_on_oom(lambda: texture.paint(job, resolved, models, reporter, around_the_picture))

    def picture_over_fill(points: Points) -> Tensor:
        rgba = projector.rgba(points)
        return painted.paint.values(points).lerp(rgba[:, :3], rgba[:, 3:])

    reporter.stage("Baking")
    painting = Painting(painted.subject.surface, painted.painting.ranks, picture_over_fill)
    advance = texture.bake_advance(resolved, painted.plan, reporter)
    result = texture.bake(job, resolved.sizes, painting, Extras(), projector.close_view(), models, advance)
    notes += painted.subject.notes + job_notes.on_model(job, resolved.model, models.oom_retries)
    used = replace(request.options, model=resolved.model.name, seed=resolved.seed)
    return replace(result, recipe=recipes.new(used, resolved.model.credits()), notes=notes)
