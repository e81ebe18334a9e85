"""The texture job: plan, paint, refine, add detail, take the light out, bake."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PureWindowsPath

import torch

from gesso_backend.core.data import COLOUR, Texture
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import job_notes, model_choice, speeds, texture_generators
from gesso_backend.features.texture.fixed_views import paint_fixed_views, read_cutout
from gesso_backend.features.texture.painting import paint_views
from gesso_backend.features.texture.planning import Plan, plan_views
from gesso_backend.features.texture.resolved_options import ResolvedOptions, tile_sizes
from gesso_backend.features.texture.spec import PBR_ESTIMATOR, TextureRequest, TextureResult
from gesso_backend.features.texture.subject import Subject
from gesso_backend.features.texture.voxel_painting import paint_voxels
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.images.image_files import as_file, read_picture
from gesso_backend.models.protocols import ImageEstimator, ViewDenoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import ambient_occlusion
from gesso_backend.rendering.view import Shot, View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.maps import Extras, Painting, bake_tile
from gesso_backend.texturing.pbr import estimate_pbr
from gesso_backend.texturing.surface_paint import SurfacePaint
from gesso_backend.texturing.thumbnails import reduced, thumbnail, turned

# For the time left only, against one step of one view.
_BAKE_COST = 0.03  # for as many texels as a view has pixels, and for each view
_ESTIMATE_COST = 3.0


@dataclass(frozen=True)
class Painted:
    subject: Subject
    plan: Plan
    paint: SurfacePaint
    painting: Painting


@torch.inference_mode()
def run(request: TextureRequest, models: ModelCache, reporter: Reporter) -> TextureResult:
    """Each stage is retried on its own, so that a large texture that does not fit never costs the painting."""
    model, on_choice = model_choice.choose(request, models, reporter)
    if texture_generators.is_one(model):
        return _from_voxels(request, model, models, reporter)
    resolved = ResolvedOptions.of(request, model)
    painted = models.retry_on_oom(lambda: paint(request, resolved, models, reporter))
    subject, plan, painting = painted.subject, painted.plan, painted.painting
    if resolved.wants("pbr"):
        reporter.stage("Estimating PBR")
        unlit = models.retry_on_oom(lambda: _unlit(painted.paint, resolved, models, reporter))
        painting = replace(painting, paint=unlit.values, channels=unlit.channels)

    reporter.stage("Baking")
    extras, shows_region = _extras(request, subject.true_surface, reporter), resolved.draft and request.region
    extras = replace(extras, region=bool(shows_region), beneath=request.options.keeps_the_rest)
    shows_a_whole = plan.views[0].shot == Shot.OBJECT and not painting.weights
    view = turned(plan.views[0]) if shows_a_whole else plan.views[0]
    result = bake(request, resolved.sizes, painting, extras, view, models, bake_advance(resolved, plan, reporter))
    notes = job_notes.on_coverage(request, plan, subject) + job_notes.on_detail(plan, resolved, subject) + subject.notes
    notes += on_choice + job_notes.on_model(request, resolved.model, models.oom_retries)
    unseen = [] if request.cameras else job_notes.unseen_labels(request, plan.views, subject.region)
    return replace(result, recipe=resolved.recipe(), notes=notes, unseen=unseen)


def _from_voxels(request: TextureRequest, model: Model, models: ModelCache, reporter: Reporter) -> TextureResult:
    painted, sizes = paint_voxels(request, model, models, reporter), tile_sizes(request)
    reporter.stage("Baking")
    reporter.expect(sum(size**2 for size in sizes))
    surface = painted.painting.surface
    extras, view = _extras(request, surface, reporter), turned(View(surface, Camera(0, 0), 8))
    result = bake(request, sizes, painted.painting, extras, view, models, reporter.advance)
    return replace(result, recipe=painted.recipe, notes=painted.notes)


def _extras(request: TextureRequest, surface: DeviceMesh, reporter: Reporter) -> Extras:
    """A draft leaves them for its finish."""
    options, is_draft = request.options, request.options.takes is not None
    extras = Extras(options.normal_map and not is_draft)
    if is_draft or not options.occlusion:
        return extras
    solid = cut_out(surface, request.alpha, request.pictures, 0.5) if request.alpha else surface
    return replace(extras, occlusion=ambient_occlusion(solid, reporter.check_cancelled))


def paint(
    request: TextureRequest,
    resolved: ResolvedOptions,
    models: ModelCache,
    reporter: Reporter,
    start_from: Callable[[Subject], tuple[Subject, list[View]]] = lambda subject: (subject, []),
) -> Painted:
    """`start_from` may change the subject, and give views that lead the others."""
    options, model, notes = resolved.options, resolved.model, list[str]()
    reference = cutout = None
    if options.reference and not model.base:
        reference = read_picture(request.reference, PureWindowsPath(options.reference).name)
    elif options.reference and resolved.multi_view:
        cutout = read_cutout(request, models, reporter, notes)
    reporter.stage("Planning views")
    subject, leading = start_from(Subject.of(request, resolved, models.device, reporter))
    plan = plan_views(request, resolved, subject, models.memo, reporter.check_cancelled)
    subject.notes.extend(notes)
    if leading:
        plan.groups[-1][:0] = leading

    reporter.stage(f"Loading {resolved.model.label}")
    loaded = models.get(model if plan.fixed else model.denoiser, reporter)
    work, started = plan.work(resolved, subject), time.monotonic()
    estimates = _ESTIMATE_COST * plan.count if resolved.wants("pbr") else 0
    reporter.expect(work + estimates + sum(_bake_work(resolved, plan) * size**2 for size in resolved.sizes))
    fixed = paint_fixed_views(request, resolved, plan, loaded, cutout, reporter) if plan.fixed else []
    denoiser: ViewDenoiser = models.get(model.denoiser, reporter) if fixed else loaded  # placed anew, with all the room
    if reference:
        denoiser.set_reference_image(reference, options.reference_weight)
    painted = Painted(subject, plan, *paint_views(request, resolved, subject, plan, denoiser, reporter, fixed))
    speeds.remember(resolved.model, options, models.description, work, time.monotonic() - started)
    return painted


def bake(
    request: TextureRequest,
    sizes: Sequence[int],
    painting: Painting,
    extras: Extras,
    view: View,
    models: ModelCache,
    advance: Callable[[float], None],
) -> TextureResult:
    """The result, but for its recipe and notes. `view` is the thumbnail's, and `advance` gets the texels done."""
    tiles: list[dict[str, Texture]] = []
    colours, untouched = [], []
    for texture, (tile, size) in enumerate(zip(request.tiles, sizes, strict=True)):
        init = {name: request.pictures[index] for name, index in tile.init.items()}
        work = partial(bake_tile, painting, texture, size, init, extras, advance)
        maps, is_touched = models.retry_on_oom(work)
        tiles.append({name: as_file(picture) for name, picture in maps.items()})
        colours.append(reduced(maps[COLOUR]))
        if not is_touched:
            untouched.append(texture)
    return TextureResult(tiles, {}, [], thumbnail(request.mesh, colours, view, painting.init), untouched=untouched)


def bake_advance(resolved: ResolvedOptions, plan: Plan, reporter: Reporter) -> Callable[[float], None]:
    return partial(reporter.advance, unit=_bake_work(resolved, plan))


def _bake_work(resolved: ResolvedOptions, plan: Plan) -> float:
    """For each texel. A texel lies in only a few close views."""
    return _BAKE_COST * min(plan.count, len(plan.views) + 12) / resolved.settings.view_size**2


def _unlit(paint: SurfacePaint, resolved: ResolvedOptions, models: ModelCache, reporter: Reporter) -> SurfacePaint:
    estimator: ImageEstimator = models.get(catalogue.model(PBR_ESTIMATOR), reporter)
    return estimate_pbr(paint, estimator, resolved.seed, reporter, _ESTIMATE_COST)
