"""Painting the views of a plan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture.planning import Plan
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.features.texture.subject import Subject
from gesso_backend.geometry.device_mesh import Points
from gesso_backend.models.protocols import ViewDenoiser
from gesso_backend.texturing.baking import PreviewBaker, island_ranks
from gesso_backend.texturing.blended_views import match_tones
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.maps import Painting
from gesso_backend.texturing.planning.given import coverage
from gesso_backend.texturing.sampling.context import Parts, SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS
from gesso_backend.texturing.sampling.redrawing import redraw
from gesso_backend.texturing.sampling.repainting import repaint
from gesso_backend.texturing.sampling.sampler import require_paint
from gesso_backend.texturing.surface_paint import SurfacePaint


def paint_views(
    request: TextureRequest,
    resolved: ResolvedOptions,
    subject: Subject,
    plan: Plan,
    denoiser: ViewDenoiser,
    reporter: Reporter,
    fixed: Sequence[ProjectedView] = (),
) -> tuple[SurfacePaint, Painting]:
    """The new paint, and that over the old colours. `fixed` are the plan's fixed views, which are painted already."""
    options, surface, init = resolved.options, subject.surface, subject.init
    ranks = island_ranks(surface, plan.together, subject.region)
    context = sampling_context(request, resolved, subject, denoiser, reporter)
    baker = PreviewBaker(surface, ranks, init) if request.previews else None

    def showing(beneath: list[ProjectedView]) -> SamplingContext:
        if not baker:
            return context
        return replace(context, show=lambda views: reporter.preview(lambda: baker.bake([*beneath, *views()])))

    reporter.stage("Painting")
    projections = list(fixed)
    for group in plan.groups:
        projections += match_tones(require_paint(METHODS[options.method](showing(projections), group)))
    blended = context.blended(surface, projections)
    for views, trimap in plan.further_groups():
        reporter.stage("Refining")
        repaint(showing([]), blended, views, trimap)

    paint = SurfacePaint(blended, plan.tiling)
    weights = partial(_weights, subject, plan, bool(request.cameras)) if subject.region or request.cameras else None
    painting = Painting(surface, ranks, paint.values, paint.channels, init, weights)
    for close_pass in plan.close_passes:
        reporter.stage(close_pass.stage)
        redraw(context, paint, painting, close_pass)
    return paint, painting


def sampling_context(
    request: TextureRequest, resolved: ResolvedOptions, subject: Subject, denoiser: ViewDenoiser, reporter: Reporter
) -> SamplingContext:
    options, generator = resolved.options, torch.Generator().manual_seed(resolved.noise_seed)
    context = SamplingContext(denoiser, resolved.settings, options.prompt, options.sync, generator, reporter)
    if request.prompt_of is not None:
        parts = Parts(request.prompts, torch.tensor(request.prompt_of, device=subject.surface.device))
        context = replace(context, parts=parts)
    return replace(context, init=subject.init)


def _weights(subject: Subject, plan: Plan, has_cameras: bool, points: Points) -> Tensor:
    weights = subject.region.weights(points) if subject.region else subject.is_wanted(points).float()
    return weights * coverage(plan.views, points) if has_cameras else weights
