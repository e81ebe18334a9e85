"""Painting with a texture generator, which gives a material at every point of the surface, seen or not."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

import torch
from torch import Tensor

from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.resolutions import at_resolution, resolution_for
from gesso_backend.features.texture import texture_generators
from gesso_backend.features.texture.fixed_views import read_cutout
from gesso_backend.features.texture.painting import sampling_context
from gesso_backend.features.texture.planning import plan_detail_alone
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.features.texture.subject import Subject, posed
from gesso_backend.geometry.connectivity import welded
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.colour import to_linear
from gesso_backend.images.foreground import Foreground
from gesso_backend.images.image_files import read_picture
from gesso_backend.models.protocols import TextureGenerator, ViewDenoiser
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.baking import island_ranks
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.maps import Painting
from gesso_backend.texturing.sampling.redrawing import redraw
from gesso_backend.texturing.surface_paint import SurfacePaint

_MOST_VOXELS = 18_000_000  # as many as the largest shapes have, on which the need for memory was counted
_VOXELS_A_SQUARE = 1.5  # for each voxel's side squared of surface, averaged over the directions that it can face
_SHARPNESS = 0.5  # a voxel holds about so much of a painted pixel's detail, being decoded from cells of 16
_WIDEST = 4  # of a frame, where the surface spans 2. A wider one would show little but the background
_CHANNELS = [0, 1, 2, 4, 3]  # roughness comes before metallic in a `Painting`. The artist's alpha stays


@dataclass(frozen=True)
class VoxelPainted:
    painting: Painting
    recipe: dict[str, Any]
    notes: list[str]


def paint_voxels(request: TextureRequest, model: Model, models: ModelCache, reporter: Reporter) -> VoxelPainted:
    """A draft has the same material as its finish, and lacks only the detail."""
    options = replace(request.options, model=model.name, seed=(seed := seed_or_random(request.options.seed)))
    surface, notes = posed(request, models.device, reporter)
    resolution = _resolution(model, surface, models, notes)
    picture = Foreground(read_cutout(request, models, reporter, notes))
    shape = TorchTriMesh(*welded(surface.positions, surface.triangles))

    def generate() -> Callable[[Tensor], Tensor]:
        generator: TextureGenerator = models.get(at_resolution(model, resolution), reporter)
        return generator.generate_texture(shape, picture, resolution, options.steps, seed)

    material, used = models.retry_on_oom(generate), model.credits()
    painting = Painting(surface, island_ranks(surface, []), lambda points: material(points.positions)[:, _CHANNELS], 5)
    if options.detail and options.takes is None:
        own, able = texture_generators.for_detail(options)
        resolved = ResolvedOptions.of(job := replace(request, options=own, finishing=False), models.best(able))
        if sharper := models.retry_on_oom(lambda: _with_detail(job, resolved, painting, resolution, models, reporter)):
            painting, used = sharper, used + resolved.model.credits()
        else:
            notes.append("The voxels already have the detail that was asked for. A larger size would take more.")
    elif not options.detail and (options.prompt.strip() or options.negative_prompt or options.style != "none"):
        notes.append(f"{model.label} reads only the picture. The prompt and the style count only with Detail.")
    return VoxelPainted(painting, recipes.new(options, used) | {"from_draft": request.finishing}, notes)


def _resolution(model: Model, surface: DeviceMesh, models: ModelCache, notes: list[str]) -> int:
    """The finest that the device and the area allow."""
    offered, area = [*map(int, model.settings.resolutions)], float(surface.areas.sum()) / 4  # in sides of the grid
    if not (allowed := [side for side in offered if _VOXELS_A_SQUARE * area * side**2 <= _MOST_VOXELS]):
        voxels = _VOXELS_A_SQUARE * area * min(offered) ** 2
        cause = f"The meshes would fill {voxels / 1e6:.0f} million voxels, and the limit is {_MOST_VOXELS // 10**6}."
        raise GessoError(Code.INPUT, cause, "Paint fewer layers at once, or choose an image model.")
    if max(allowed) < max(offered):
        notes.append(f"The meshes have so much surface that they were painted at {max(allowed)} voxels a side.")
    return resolution_for(model, max(allowed), models.description, True, notes) or max(allowed)


def _with_detail(
    request: TextureRequest,
    resolved: ResolvedOptions,
    painting: Painting,
    resolution: int,
    models: ModelCache,
    reporter: Reporter,
) -> Painting | None:
    """With its colours redrawn in close views, if those would be any finer."""
    surface, options = painting.surface, resolved.options
    reporter.stage("Planning views")
    subject = Subject(surface, surface, None, [])
    width = min(2 * resolved.settings.view_size / (_SHARPNESS * resolution), _WIDEST)
    plan = plan_detail_alone(request, resolved, subject, width, models.memo, reporter.check_cancelled)
    if not plan.count:
        return None
    reporter.stage(f"Loading {resolved.model.label}")
    denoiser: ViewDenoiser = models.get(resolved.model, reporter)
    if options.reference:
        reference = read_picture(request.reference, PureWindowsPath(options.reference).name)
        denoiser.set_reference_image(reference, options.reference_weight)
    reporter.expect(plan.work(resolved, subject))
    context = sampling_context(request, resolved, subject, denoiser, reporter)
    paint = SurfacePaint(BlendedViews(surface, beneath=lambda points: to_linear(painting.paint(points)[:, :3])))
    for close_pass in plan.close_passes:
        reporter.stage(close_pass.stage)
        redraw(context, paint, Painting(surface, painting.ranks, paint.values), close_pass)

    def values(points: Points) -> Tensor:
        return torch.cat([paint.values(points), painting.paint(points)[:, 3:]], 1)

    return replace(painting, paint=values)
