"""What the user should know about a texture job that has succeeded."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import detail_levels
from gesso_backend.features.texture.planning import Plan, texture_areas
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.features.texture.subject import Subject
from gesso_backend.rendering.view import View
from gesso_backend.texturing.region import Region

_FEW_PIXELS = 16**2
_ENOUGH_DETAIL = 0.9


def on_coverage(request: TextureRequest, plan: Plan, subject: Subject) -> list[str]:
    seen, regional = round(100 * plan.seen_share), bool(subject.region)
    is_kept = request.cameras or (subject.init and subject.init.strength < 1)
    in_views = f"in {plan.count} views" if plan.count > 1 else "in 1 view"
    coverage = f"{seen}% of the {'region' if regional else 'surface'} was seen, {in_views}."
    if seen < 100:
        coverage += f" The other {100 - seen}% {'kept its colour' if is_kept else 'was filled from its neighbours'}."
    pixels = _most_pixels(plan.views)
    if regional or plan.close_passes or not (coarse := int((pixels < _FEW_PIXELS)[pixels > 0].sum())):
        return [coverage]
    return [
        coverage,
        f"{coarse} of the textures got coarse paint, being tiny in every view. Paint small things on their own.",
    ]


def on_detail(plan: Plan, resolved: ResolvedOptions, subject: Subject) -> list[str]:
    """Where a density or a large size implied more detail than the default's views could give."""
    finest = [each.cameras[0].width for each in plan.close_passes if each.adds_detail and each.cameras]
    if not (finest and detail_levels.is_implied(resolved.options, resolved.sizes)):
        return []
    areas = texture_areas(subject.surface, resolved.sizes)
    reached = areas.texels[areas.areas.argmax()] * resolved.settings.view_size / min(finest)
    advice = "Set Detail higher for a sharper texture, which takes more views."
    return [f"The close views stopped at a detail of {reached:.2g}. {advice}"] if reached < _ENOUGH_DETAIL else []


def unseen_labels(request: TextureRequest, views: list[View], region: Region | None) -> list[int]:
    """Those that were to be painted, and have no pixel in any view."""
    if request.labels is None:
        return []
    wanted = region.triangles.cpu().numpy() if region else request.mesh.textures >= 0
    is_shown = views[0].surface.areas.new_zeros(len(wanted) + 1)  # first comes the background
    for view in views:
        is_shown.index_fill_(0, view.raster.triangles.flatten().long() + 1, 1)
    shown = is_shown[1:].cpu().numpy() > 0
    return np.setdiff1d(request.labels[wanted], request.labels[wanted & shown]).tolist()


def on_model(request: TextureRequest, model: Model, oom_retries: int) -> list[str]:
    notes = []
    if not model.base and (best := request.options.denoisers()[0]).name != model.name:
        notes.append(f"{best.label} does not fit this device, so {model.label} painted.")
    if oom_retries:
        notes.append("The device ran short of memory, so the job went on with less at a time.")
    if not all(model.understands(prompt) for prompt in request.prompts or [request.options.prompt] if prompt):
        notes.append(
            f"The {model.label} model knows no word of {'one' if request.prompts else 'this'} prompt, so it painted "
            "an arbitrary material. Use its words, or install a larger model (sd15 or sdxl), which takes any prompt."
        )
    return notes


def _most_pixels(views: list[View]) -> Tensor:
    """For each texture, the most pixels that it covers in one view."""
    textures = pad(views[0].surface.textures + 1, (1, 0))  # so that the background and the surroundings are 0
    counts = textures.new_zeros(len(views), int(textures.max()) + 1)
    for own, view in zip(counts, views, strict=True):
        shown = textures.index_select(0, view.raster.triangles.flatten() + 1)
        own.index_add_(0, shown, torch.ones_like(shown))
    return counts.amax(0)[1:]
