"""The texture job: plan, paint, refine, take the light out, bake."""

from collections.abc import Callable, Sequence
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
from gesso_backend.features.texture.resolved_options import Order
from gesso_backend.features.texture.spec import TextureRequest, TextureResult
from gesso_backend.geometry.device_mesh import Surface
from gesso_backend.geometry.thickening import least_radius, thickened
from gesso_backend.images.png import as_file
from gesso_backend.images.reading import read_picture
from gesso_backend.models.stable_diffusion.lora import Lora
from gesso_backend.rendering.attributes import read_coat
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import ambient_occlusion, hidden_share
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import Library
from gesso_backend.texturing.baking import PreviewBaker, island_ranks
from gesso_backend.texturing.blended_views import match_tones
from gesso_backend.texturing.blending import Layer
from gesso_backend.texturing.maps import Extras, Painting, bake_sheet
from gesso_backend.texturing.pbr import delighted
from gesso_backend.texturing.region import Region
from gesso_backend.texturing.sampling.context import Brief, Parts, Underpainting
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.repainting import refinement_after, repaint
from gesso_backend.texturing.thumbnails import reduced, thumbnail
from gesso_backend.texturing.view_planning import Planner

# For the time left only, against one step of one view.
_BAKE_COST = 0.03  # for as many texels as a view has pixels, and for each view
_ESTIMATE_COST = 3.0
_WORTH_A_POSE = 0.01  # the share of the surface that the current pose must reveal, against the rest pose
_FAINTEST = 0.1  # the least alpha that is worth painting
_ALPHA_PROBES = 20_000
_LEAKED = 0.02  # the share of a closed room's inside that can seem to show through its edges


@dataclass(frozen=True)
class _Painted:
    painting: Painting
    views: list[View]
    notes: list[str]
    unseen: list[int]
    true_surface: Surface  # the views are of one whose thin parts are thicker


@torch.inference_mode()
def run(request: TextureRequest, models: Library, reporter: Reporter) -> TextureResult:
    """Each stage is retried on its own, so that a large texture that does not fit never costs the painting."""
    order = Order.of(request, models.choose(request.options))
    painted = models.within_memory(lambda: _paint(request, order, models, reporter))
    painting = painted.painting
    if order.pbr:
        reporter.stage("Estimating PBR")
        painting = models.within_memory(lambda: _delight(painted.painting, order, models, reporter))

    reporter.stage("Baking")
    occlusion = ambient_occlusion(painted.true_surface, reporter.checkpoint) if order.occlusion else None
    extras = Extras(order.normal_map, region=order.draft and request.region is not None, occlusion=occlusion)
    sheets, colours = [], []
    for texture, (sheet, size) in enumerate(zip(request.sheets, order.sizes, strict=True)):
        under = {name: request.pictures[index] for name, index in sheet.under.items()}
        advance = partial(_advance, reporter, _bake_work(order, size, painted.views))
        maps = models.within_memory(partial(bake_sheet, painting, texture, size, under, extras, advance))
        sheets.append({name: as_file(picture) for name, picture in maps.items()})
        colours.append(reduced(maps[COLOUR]))
    notes = painted.notes + job_notes.on_model(request, order.model, models.thrift)
    icon = thumbnail(request.mesh, colours, painted.views[0], painting.under)
    return TextureResult(sheets, order.recipe(), notes, icon, painted.unseen)


def _paint(request: TextureRequest, order: Order, models: Library, reporter: Reporter) -> _Painted:
    options, settings = order.options, order.settings
    reference = read_picture(request.reference, PureWindowsPath(options.reference).name) if options.reference else None
    reporter.stage("Planning views")
    true_surface, notes = _posed(request, models.device, reporter)
    surface = _as_shown(request, order, true_surface, notes)
    if request.alpha and order.occlusion:
        true_surface = cut_out(true_surface, request.alpha, request.pictures, 0.5)
    under = _underpainting(request, order, surface)
    region = under.region if under else None
    planner = Planner(
        surface, settings.view_size, reporter.checkpoint, region.probes if region else None, models.surveys
    )
    views = planner.whole_views(order.views)
    close_ups = planner.close_ups() if order.refine else []
    _require_seen(planner, views + close_ups, region)
    ranks = island_ranks(surface, views, region)

    reporter.stage(f"Loading {order.model.label}")
    loras = [Lora(catalogue.lora(name).require(), weight) for name, weight in options.loras]
    painter = models.painter(order.model, loras, reporter)
    if reference and painter.adapter:
        painter.adapter.follow(reference, options.reference_weight, models.device)

    generator = torch.Generator().manual_seed(order.noise_seed)
    brief = Brief(
        painter,
        settings,
        options.prompt,
        options.sync,
        generator,
        reporter,
        under=under,
        fast=options.quality == "fast",
    )
    if request.prompt_of is not None:
        brief = replace(brief, parts=Parts(request.prompts, torch.tensor(request.prompt_of, device=models.device)))
    if request.previews:
        brief = replace(brief, show=_previewer(PreviewBaker(surface, ranks, under), reporter))
    zones, steps = refinement_after(views[0]), under.work(settings.steps) if under else settings.steps
    work: float = len(views) * steps + len(close_ups) * min(zones.work(settings.steps), steps)
    work += order.pbr * _ESTIMATE_COST * len(views + close_ups)
    reporter.expect(work + sum(_bake_work(order, size, views + close_ups) for size in order.sizes))

    reporter.stage("Painting")
    canvas = brief.canvas(surface, match_tones(_not_black(METHODS[options.method](brief, views))))
    for view in close_ups:
        reporter.stage("Refining")
        repaint(brief, canvas, view, zones)
    notes = job_notes.on_coverage(planner, views + close_ups, under) + notes
    unseen = job_notes.unseen_labels(request, views + close_ups, region)
    return _Painted(Painting(canvas, ranks, under), views + close_ups, notes, unseen, true_surface)


def _posed(request: TextureRequest, device: torch.device, reporter: Reporter) -> tuple[Surface, list[str]]:
    current = Surface.from_mesh(request.mesh, device)
    if not request.rest:
        return current, []
    rest = Surface.from_mesh(replace(request.mesh, **vars(request.rest)), device)
    if request.options.pose == "auto":
        at_rest, as_posed = (hidden_share(surface, rest, reporter.checkpoint) for surface in (rest, current))
        if as_posed < at_rest - _WORTH_A_POSE:
            return current, ["It was painted in the current pose, which hides less than the rest pose."]
    return rest, ["It was painted in the rest pose."]


def _as_shown(request: TextureRequest, order: Order, surface: Surface, notes: list[str]) -> Surface:
    """To the model, which can paint nothing that is only a pixel or two wide."""
    radius, parts = least_radius(order.settings.view_size), request.prompt_of
    if request.region:
        parts = np.where(request.region.corners.any(axis=(1, 2)), 0 if parts is None else parts, -1)
    if (thick := thickened(request.mesh, surface, radius, order.refine, parts)) is not surface:
        notes.append("Thin parts were shown to the model thicker than they are, and may have hidden each other.")
        surface = thick
    if not request.alpha:
        return surface
    cut = cut_out(surface, request.alpha, request.pictures, _FAINTEST, radius)
    if cut.is_solid(cut.points(*cut.scatter(_ALPHA_PROBES))).any():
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


def _underpainting(request: TextureRequest, order: Order, surface: Surface) -> Underpainting | None:
    if not request.present:
        return None
    region = None
    if coat := request.region:
        candidates = torch.tensor(coat.corners.any(axis=(1, 2)), device=surface.device)
        region = Region(surface, lambda points: read_coat(coat, request.pictures, points)[:, 0], candidates)
    return Underpainting(partial(read_coat, request.present, request.pictures), order.strength, region)


def _delight(painting: Painting, order: Order, models: Library, reporter: Reporter) -> Painting:
    canvas = delighted(painting.canvas, models.estimator(reporter), order.seed, reporter, _ESTIMATE_COST)
    return replace(painting, canvas=canvas)


def _bake_work(order: Order, size: int, views: list[View]) -> float:
    return _BAKE_COST * (size / order.settings.view_size) ** 2 * len(views)


def _advance(reporter: Reporter, work: float, share: float) -> None:
    reporter.advance(share * work)


def _previewer(baker: PreviewBaker, reporter: Reporter) -> Callable[[Callable[[], Sequence[Layer]]], None]:
    return lambda layers: reporter.preview(lambda: baker.bake(layers()))


def _not_black(layers: list[Layer]) -> list[Layer]:
    """Overflow in half precision can leave pictures of pure black, which no prompt yields."""
    painted = torch.cat([layer.image[:, layer.view.mask] for layer in layers], 1)
    if painted.numel() and painted.max() < 1e-4:
        raise GessoError(Code.MODEL, "The model returned only black.", "Check its files, or try another model.")
    return layers
