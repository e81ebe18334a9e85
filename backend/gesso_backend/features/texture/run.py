"""The texture job: plan, paint, refine, take the light out, bake."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import PureWindowsPath

import numpy as np
import torch

from gesso_backend.core.data import COLOUR
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture import job_notes
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import PBR_ESTIMATOR, TextureRequest, TextureResult
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.geometry.thickening import least_radius, thickened
from gesso_backend.images.image_files import as_file, read_picture
from gesso_backend.models.protocols import ImageEstimator, ViewDenoiser
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import ambient_occlusion, hidden_share
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.baking import PreviewBaker, island_ranks
from gesso_backend.texturing.blended_views import match_tones
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.maps import Extras, Painting, bake_tile
from gesso_backend.texturing.pbr import estimate_pbr
from gesso_backend.texturing.planning.outside import Planner
from gesso_backend.texturing.region import Region
from gesso_backend.texturing.sampling.context import InitTexture, Parts, SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.repainting import refinement_after, repaint
from gesso_backend.texturing.thumbnails import reduced, thumbnail

# For the time left only, against one step of one view.
_BAKE_COST = 0.03  # for as many texels as a view has pixels, and for each view
_ESTIMATE_COST = 3.0
_WORTH_A_POSE = 0.01  # the share of the surface that the current pose must reveal, against the rest pose
_FAINTEST = 0.1  # the least alpha that is worth painting
_ALPHA_SAMPLES = 20_000
_LEAKED = 0.02  # the share of a closed room's inside that can seem to show through its edges


@dataclass(frozen=True)
class _Painted:
    painting: Painting
    views: list[View]
    notes: list[str]
    unseen: list[int]
    true_surface: DeviceMesh  # the views are of one whose thin parts are thicker


@torch.inference_mode()
def run(request: TextureRequest, models: ModelCache, reporter: Reporter) -> TextureResult:
    """Each stage is retried on its own, so that a large texture that does not fit never costs the painting."""
    resolved = ResolvedOptions.of(request, models.best(request.options.candidates()))
    painted = models.retry_on_oom(lambda: _paint(request, resolved, models, reporter))
    painting = painted.painting
    if resolved.wants("pbr"):
        reporter.stage("Estimating PBR")
        painting = models.retry_on_oom(lambda: _with_pbr(painted.painting, resolved, models, reporter))

    reporter.stage("Baking")
    extras = Extras(resolved.wants("normal_map"), region=resolved.draft and request.region is not None)
    if resolved.wants("occlusion"):
        extras = replace(extras, occlusion=ambient_occlusion(painted.true_surface, reporter.check_cancelled))
    tiles, colours = [], []
    for texture, (tile, size) in enumerate(zip(request.tiles, resolved.sizes, strict=True)):
        init = {name: request.pictures[index] for name, index in tile.init.items()}
        advance = partial(reporter.advance, unit=_bake_work(resolved, size, painted.views))
        maps = models.retry_on_oom(partial(bake_tile, painting, texture, size, init, extras, advance))
        tiles.append({name: as_file(picture) for name, picture in maps.items()})
        colours.append(reduced(maps[COLOUR]))
    notes = painted.notes + job_notes.on_model(request, resolved.model, models.oom_retries)
    icon = thumbnail(request.mesh, colours, painted.views[0], painting.init)
    return TextureResult(tiles, resolved.recipe(), notes, icon, painted.unseen)


def _paint(request: TextureRequest, resolved: ResolvedOptions, models: ModelCache, reporter: Reporter) -> _Painted:
    options, settings = resolved.options, resolved.settings
    reference = read_picture(request.reference, PureWindowsPath(options.reference).name) if options.reference else None
    reporter.stage("Planning views")
    true_surface, notes = _posed(request, models.device, reporter)
    surface = _as_shown(request, resolved, true_surface, notes)
    if request.alpha and resolved.wants("occlusion"):
        true_surface = cut_out(true_surface, request.alpha, request.pictures, 0.5)
    init = _init_texture(request, resolved, surface)
    region = init.region if init else None
    sample_points, seen = region.sample_points if region else None, models.memo.setdefault(Planner, {})
    planner = Planner(surface, settings.view_size, reporter.check_cancelled, sample_points, seen)
    views = planner.whole_views(resolved.views)
    close_ups = planner.close_ups() if resolved.wants("refine") else []
    _require_seen(planner, views + close_ups, region)
    ranks = island_ranks(surface, views, region)

    reporter.stage(f"Loading {resolved.model.label}")
    denoiser: ViewDenoiser = models.get(resolved.model, reporter)
    if reference:
        denoiser.set_reference_image(reference, options.reference_weight)

    generator = torch.Generator().manual_seed(resolved.noise_seed)
    context = SamplingContext(
        denoiser, settings, options.prompt, options.sync, generator, reporter, init=init, fast=options.quality == "fast"
    )
    if request.prompt_of is not None:
        context = replace(context, parts=Parts(request.prompts, torch.tensor(request.prompt_of, device=models.device)))
    if request.previews:
        baker = PreviewBaker(surface, ranks, init)
        context = replace(context, show=lambda projections: reporter.preview(lambda: baker.bake(projections())))
    trimap, steps = refinement_after(views[0]), init.work(settings.steps) if init else settings.steps
    work: float = len(views) * steps + len(close_ups) * min(trimap.work(settings.steps), steps)
    work += _ESTIMATE_COST * len(views + close_ups) if resolved.wants("pbr") else 0
    reporter.expect(work + sum(_bake_work(resolved, size, views + close_ups) for size in resolved.sizes))

    reporter.stage("Painting")
    blended = context.blended(surface, match_tones(_not_black(METHODS[options.method](context, views))))
    for view in close_ups:
        reporter.stage("Refining")
        repaint(context, blended, view, trimap)
    notes = job_notes.on_coverage(planner, views + close_ups, init) + notes
    unseen = job_notes.unseen_labels(request, views + close_ups, region)
    return _Painted(Painting(blended, ranks, init), views + close_ups, notes, unseen, true_surface)


def _posed(request: TextureRequest, device: torch.device, reporter: Reporter) -> tuple[DeviceMesh, list[str]]:
    current = DeviceMesh.from_mesh(request.mesh, device)
    if not request.rest:
        return current, []
    rest = DeviceMesh.from_mesh(replace(request.mesh, **vars(request.rest)), device)
    if request.options.pose == "auto":
        at_rest, as_posed = (hidden_share(surface, rest, reporter.check_cancelled) for surface in (rest, current))
        if as_posed < at_rest - _WORTH_A_POSE:
            return current, ["It was painted in the current pose, which hides less than the rest pose."]
    return rest, ["It was painted in the rest pose."]


def _as_shown(request: TextureRequest, resolved: ResolvedOptions, surface: DeviceMesh, notes: list[str]) -> DeviceMesh:
    """To the model, which can paint nothing that is only a pixel or two wide."""
    radius, parts = least_radius(resolved.settings.view_size), request.prompt_of
    if request.region:
        parts = np.where(request.region.corners.any(axis=(1, 2)), 0 if parts is None else parts, -1)
    if (thick := thickened(request.mesh, surface, radius, resolved.wants("refine"), parts)) is not surface:
        notes.append("Thin parts were shown to the model thicker than they are, and may have hidden each other.")
        surface = thick
    if not request.alpha:
        return surface
    cut = cut_out(surface, request.alpha, request.pictures, _FAINTEST, radius)
    if cut.is_solid(cut.points(*cut.sample_by_area(_ALPHA_SAMPLES))).any():
        return cut
    notes.append("The alpha of the materials hides all of the paint.")  # for now: it may be animated, or unfinished
    return surface


def _require_seen(planner: Planner, views: list[View], region: Region | None) -> None:
    """Before any model is loaded. A layer just beneath a wall counts as seen, but has no pixel to be painted in."""
    if region and (
        planner.seen_share < _LEAKED
        or not any(region.triangles[view.raster.triangles[view.mask]].any() for view in views)
    ):
        remedy = "Open or hide what covers it, or paint it apart from the rest."
        raise GessoError(Code.INPUT, "The region to repaint cannot be seen from outside.", remedy)
    if not planner.seen_share:
        cause = "No view shows the surface: it is too thin, too scattered, or edge-on to them all."
        raise GessoError(Code.INPUT, cause, "Allow more views and refinement, or paint fewer things at once.")


def _init_texture(request: TextureRequest, resolved: ResolvedOptions, surface: DeviceMesh) -> InitTexture | None:
    if not request.present:
        return None
    region = None
    if attribute := request.region:
        candidates = torch.tensor(attribute.corners.any(axis=(1, 2)), device=surface.device)
        region = Region(surface, lambda points: sample_attribute(attribute, request.pictures, points)[:, 0], candidates)
    return InitTexture(partial(sample_attribute, request.present, request.pictures), resolved.strength, region)


def _with_pbr(painting: Painting, resolved: ResolvedOptions, models: ModelCache, reporter: Reporter) -> Painting:
    estimator: ImageEstimator = models.get(catalogue.model(PBR_ESTIMATOR), reporter)
    blended = estimate_pbr(painting.blended, estimator, resolved.seed, reporter, _ESTIMATE_COST)
    return replace(painting, blended=blended)


def _bake_work(resolved: ResolvedOptions, size: int, views: list[View]) -> float:
    return _BAKE_COST * (size / resolved.settings.view_size) ** 2 * len(views)


def _not_black(projections: list[ProjectedView]) -> list[ProjectedView]:
    """Overflow in half precision can leave pictures of pure black, which no prompt yields."""
    painted = torch.cat([projection.image[:, projection.view.mask] for projection in projections], 1)
    if painted.numel() and painted.max() < 1e-4:
        raise GessoError(Code.MODEL, "The model returned only black.", "Check its files, or try another model.")
    return projections
