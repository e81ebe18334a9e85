"""All the views of a texture job, which are chosen before any model is loaded."""

import itertools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.data import MAX_TRIANGLES, Floats
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture import detail_levels, model_choice, texture_generators
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import PlanRequest, PlanResult, TextureRequest
from gesso_backend.features.texture.subject import Subject
from gesso_backend.geometry.device_mesh import DeviceMesh, Points, doubled_uv_areas
from gesso_backend.geometry.tiling import Tiling
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import Shot, View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.blending import best_facing
from gesso_backend.texturing.planning import given, rooms
from gesso_backend.texturing.planning.close_views import ClosePass, ClosePlanner
from gesso_backend.texturing.planning.covers import uncovering_views
from gesso_backend.texturing.planning.outside import Planner, coverage_samples
from gesso_backend.texturing.sampling.repainting import INPAINTING, TrimapStrengths, refinement_after

_MOST_TOGETHER = 24  # views. What it takes to sync them grows with the square of their number
_PART_SAMPLES = 30_000
_LEAKED = 0.02  # the share of a closed room's inside that can seem to show through its edges


@dataclass
class Plan:
    tiling: Tiling
    groups: list[list[View]] = field(default_factory=list)  # the views of each are painted together
    further: list[tuple[View, TrimapStrengths]] = field(default_factory=list)  # then these, which go on from the paint
    close_passes: list[ClosePass] = field(default_factory=list)
    seen_share: float = 0.0  # of what is to be painted
    fixed: list[View] = field(default_factory=list)  # those of a multi-view model, which come before all others

    @property
    def together(self) -> list[View]:
        """Those that do not go on from other views' paint."""
        return [*self.fixed, *(view for group in self.groups for view in group)]

    @property
    def views(self) -> list[View]:
        """Without the close ones."""
        return [*self.together, *(view for view, _ in self.further)]

    @property
    def count(self) -> int:
        return len(self.views) + sum(len(each.cameras) for each in self.close_passes)

    def add_group(self, views: list[View], most: int = _MOST_TOGETHER) -> None:
        """Those past the first so many go on from their paint."""
        if together := views[:most]:
            self.groups.append(together)
        self.further += [(view, INPAINTING) for view in views[most:]]

    def further_groups(self) -> Iterator[tuple[list[View], TrimapStrengths]]:
        """The further views that are painted at once."""
        for (trimap, _), alike in itertools.groupby(self.further, lambda each: (each[1], each[0].size)):
            views = [view for view, _ in alike]
            most = round(_MOST_TOGETHER / views[0].share)
            yield from ((views[start : start + most], trimap) for start in range(0, len(views), most))

    def work(self, resolved: ResolvedOptions, subject: Subject) -> int:
        """In steps of one view."""
        steps = resolved.settings.steps
        most = subject.init.work(steps) if subject.init else steps
        work = most * sum(map(len, self.groups)) + round(
            sum(min(trimap.work(steps), most) * view.share for view, trimap in self.further)
        )
        work += self.fixed_work(resolved)
        return work + sum(len(each.cameras) * each.work(steps) for each in self.close_passes)

    def fixed_work(self, resolved: ResolvedOptions) -> int:
        """In as many steps of one of the other views as would take as long."""
        own = resolved.multi_view
        return round(len(self.fixed) * own.steps * own.tflop / resolved.settings.tflop) if own else 0


@torch.inference_mode()
def run(request: PlanRequest, models: ModelCache, reporter: Reporter) -> PlanResult:
    if texture_generators.is_one(model := model_choice.choose(request.job, models, reporter)[0]):
        raise GessoError(Code.OPTION, f"{model.label} paints without cameras.", "Choose an image model.")
    resolved = ResolvedOptions.of(request.job, model)
    reporter.stage("Planning views")
    subject = Subject.of(request.job, resolved, models.device, reporter)
    plan = plan_views(request.job, resolved, subject, models.memo, reporter.check_cancelled)
    views, frame = [view for view in plan.views if view.shown is None], subject.surface.frame
    cameras = [view.camera.to_scene("Inside" if view.shot == Shot.INTERIOR else "Outside", frame) for view in views]
    return PlanResult(cameras, plan.count, plan.work(resolved, subject))


def plan_views(
    request: TextureRequest,
    resolved: ResolvedOptions,
    subject: Subject,
    memo: dict[Any, Any],
    check_cancelled: Callable[[], None],
) -> Plan:
    surface, region, size = subject.surface, subject.region, resolved.settings.view_size
    areas = texture_areas(surface, resolved.sizes)
    if not (region or request.cameras):  # where all of the surface counts, too much detail can be refused at once
        next(detail_levels.choices(resolved.options, areas, size, overall_width=2), None)
    plan, samples = Plan(_tiling(resolved, subject)), coverage_samples(surface, subject.focus)
    if request.cameras:
        plan.add_group(given.views_of(request.cameras, surface, size))
    else:
        _add_own_views(plan, request, resolved, subject, samples, memo.setdefault(Planner, {}), check_cancelled)
    plan.seen_share = float((best_facing(plan.views, samples) != 0).float().mean())
    _require_seen(plan, subject, bool(request.cameras))
    if resolved.draft:
        return plan

    close = ClosePlanner(plan.tiling, plan.views, subject.is_wanted, check_cancelled)
    width = statistics.median(view.typical_width * (size / view.size) for view in plan.together)
    plan.close_passes += [close.join(axis, width) for axis in plan.tiling.extents]
    wanted_share = float(subject.is_wanted(surface.sample_points(20_000)).float().mean()) if region else 1.0
    share = max(wanted_share * plan.seen_share, 1e-6)
    areas = replace(areas, areas=areas.areas * share, uv_areas=areas.uv_areas * share)
    plan.close_passes += _detail_passes(close, resolved, areas, width)
    return plan


def plan_detail_alone(
    request: TextureRequest,
    resolved: ResolvedOptions,
    subject: Subject,
    width: float,
    memo: dict[Any, Any],
    check_cancelled: Callable[[], None],
) -> Plan:
    """Only close views, over paint that is as fine as a view of that width."""
    survey, samples = Plan(tiling := Tiling(subject.surface)), coverage_samples(subject.surface)
    _add_own_views(survey, request, resolved, subject, samples, memo.setdefault(Planner, {}), check_cancelled)
    close = ClosePlanner(tiling, survey.views, subject.is_wanted, check_cancelled, are_painted=False)
    areas = texture_areas(subject.surface, resolved.sizes)
    return Plan(tiling, close_passes=_detail_passes(close, resolved, areas, width))


def _add_own_views(
    plan: Plan,
    request: TextureRequest,
    resolved: ResolvedOptions,
    subject: Subject,
    samples: Points,
    visibility_cache: dict[bytes, Floats],
    check_cancelled: Callable[[], None],
) -> None:
    surface, region, size = subject.surface, subject.region, resolved.settings.view_size
    refines, count = resolved.wants("refine"), resolved.options.views
    inside = rooms.interior_views(surface, samples, size, request.unit, check_cancelled)
    outer = ~rooms.inner_triangles(surface, samples, inside) if inside else None
    planner = Planner(surface, size, check_cancelled, subject.focus, visibility_cache, outer)
    if own := resolved.multi_view:
        cameras = [Camera(*direction, own.frame_width) for direction in own.directions]
        outside = plan.fixed = planner.count([View(surface, camera, own.view_size) for camera in cameras])
    else:
        outside = [] if planner.visible_share < _LEAKED and (inside or region) else planner.whole_views(resolved.views)
        plan.add_group(outside, len(outside))
    plan.add_group(inside if refines else inside[:count], count or _MOST_TOGETHER)

    def add_close_ups(last_resort: bool) -> None:
        if outside and refines:
            plan.further += [(view, refinement_after(outside[0])) for view in planner.close_ups(last_resort)]

    add_close_ups(last_resort=False)
    if refines or not plan.together:
        points = surface.sample_every_part(_PART_SAMPLES, region.triangles if region else None)
        points, named = points[surface.is_solid(points) & subject.is_wanted(points)], _named(request, surface)
        packed = planner.packed if plan.together else lambda view: view  # else these are the first, and all there is
        uncovering = uncovering_views(surface, points, plan.views, size, planner.width, named, packed, check_cancelled)
        plan.add_group(planner.count(uncovering), 0 if plan.together else _MOST_TOGETHER)
    add_close_ups(last_resort=True)  # few are left, since what shows only through a gap has mostly been uncovered


def _named(request: TextureRequest, surface: DeviceMesh) -> Tensor | None:
    """(triangles,), true for those with another prompt than most of the surface has."""
    if request.prompt_of is None:
        return None
    usual = np.bincount(request.prompt_of, surface.areas.cpu().numpy()).argmax()
    return torch.tensor(request.prompt_of != usual, device=surface.device)


def _require_seen(plan: Plan, subject: Subject, has_cameras: bool) -> None:
    """A layer just beneath a wall counts as seen, but has no pixel to be painted in."""
    if (region := subject.region) and (
        (plan.seen_share < _LEAKED and not has_cameras)
        or not any(region.triangles[view.raster.triangles[view.mask]].any() for view in plan.views)
    ):
        hidden = "It is buried in its own part, or lies flat against another. Paint it apart from the rest."
        raise GessoError(
            Code.INPUT, "No view reaches the region to repaint.", "Aim a camera at it." if has_cameras else hidden
        )
    if not (plan.seen_share or has_cameras):
        cause = "No view shows the surface: it is too thin, too scattered, or edge-on to them all."
        raise GessoError(Code.INPUT, cause, "Allow more views and refinement, or paint fewer things at once.")


def _tiling(resolved: ResolvedOptions, subject: Subject) -> Tiling:
    """By the true surface's box, which thickening would widen."""
    axes = [number for number, name in enumerate("xyz") if name in resolved.options.seamless]
    surface, true = subject.surface, subject.true_surface
    if (triangles := len(surface.areas)) > (most := MAX_TRIANGLES // 3 ** len(axes)):
        cause = f"The meshes have {triangles:,} triangles, and with these axes the limit is {most:,}."
        raise GessoError(Code.INPUT, cause, "Make them seamless along fewer axes, or lower their subdivision.")
    box = torch.stack([true.positions.amin(0), true.positions.amax(0)]).cpu().numpy()
    box = (true.frame.centre + true.frame.radius * box - surface.frame.centre) / surface.frame.radius
    for axis in axes:
        runs_along = (true.textures >= 0) & (true.planes[:, axis].abs() < 0.99) & (true.areas > 0)
        if not runs_along.any():
            cause = f"The meshes have no faces that run along {'XYZ'[axis]}, so nothing can match there."
            raise GessoError(Code.INPUT, cause, "Seamless takes the world's axes. Choose another, or turn the meshes.")
    return Tiling(surface, {axis: (float(box[0, axis]), float(box[1, axis])) for axis in axes})


def texture_areas(surface: DeviceMesh, sizes: list[int]) -> detail_levels.TextureAreas:
    textures = surface.textures.cpu().numpy() + 1  # so that the surroundings are 0
    areas = surface.areas, doubled_uv_areas(surface.uvs).abs() / 2
    space, uv = (np.bincount(textures, each.cpu().numpy(), len(sizes) + 1)[1:].astype(float) for each in areas)
    return detail_levels.TextureAreas(sizes, space, uv)


def _detail_passes(
    planner: ClosePlanner, resolved: ResolvedOptions, areas: detail_levels.TextureAreas, width: float
) -> list[ClosePass]:
    """The finest choice whose views are few enough."""
    settings, textures = resolved.settings, planner.tiling.piece.textures
    strength = min(settings.detail_strength, 1.0 if resolved.finishing else resolved.strength)
    for levels in detail_levels.choices(resolved.options, areas, settings.view_size, width):
        passes, left = list[ClosePass](), detail_levels.most_views(resolved.options, resolved.sizes)
        for level in reversed(levels):  # the finest is the likeliest to need too many
            among = torch.isin(textures, textures.new_tensor(level.textures))
            if not (found := planner.detail(among, level.width, strength, left)):
                break
            passes, left = [found, *passes], left - len(found.cameras)
        else:
            return passes
    return []
