"""Painting the fixed views of a multi-view model, from which the rest of the plan goes on."""

from collections.abc import Callable
from pathlib import PureWindowsPath

import torch
from PIL import Image
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.features.texture.planning import Plan
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.images.colour import to_linear
from gesso_backend.images.foreground import find_foreground
from gesso_backend.images.image_files import read_rgba
from gesso_backend.models.protocols import BackgroundRemover, MultiViewGenerator, MultiViewInputs
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.baking import PreviewBaker, island_ranks
from gesso_backend.texturing.blended_views import match_tones
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.sampling.context import joined
from gesso_backend.texturing.sampling.sampler import require_paint

_USUAL_INFLUENCE = TextureOptions.definitions()["reference_weight"].default  # stands for the model's own scale


def read_cutout(request: TextureRequest, models: ModelCache, reporter: Reporter, notes: list[str]) -> Image.Image:
    """The object in the reference picture, as RGBA. It adds to the notes."""

    def remove_background(photograph: Image.Image) -> Image.Image:
        if installed := catalogue.candidates(ModelTask.BACKGROUND_REMOVER, catalogue.AUTO):
            remover: BackgroundRemover = models.get(installed[0], reporter)
            return remover.remove_background(photograph)
        notes.append("The reference was read with its background. Cut the object out, or install birefnet, which does.")
        return Image.new("L", photograph.size, 255)

    name = PureWindowsPath(request.options.reference).name
    picture = read_rgba(request.reference, f"reference picture {name}")
    found = find_foreground(picture, name, "auto", remove_background)
    # A thin object passes for a sketch, which would lose its colours.
    return (find_foreground(picture, name, "plain", remove_background) if found.sketch else found).cutout


def paint_fixed_views(
    request: TextureRequest,
    resolved: ResolvedOptions,
    plan: Plan,
    model: MultiViewGenerator,
    cutout: Image.Image | None,
    reporter: Reporter,
) -> list[ProjectedView]:
    """In linear light, with their tones matched."""
    settings, options, views = resolved.multi_view, resolved.options, plan.fixed
    assert settings
    surface = views[0].surface
    baker = PreviewBaker(surface, island_ranks(surface, views, None), None) if request.previews else None

    def projected(images: Tensor) -> list[ProjectedView]:
        return list(map(ProjectedView.of, views, to_linear(images)))

    def on_step(rough_images: Callable[[], Tensor]) -> None:
        reporter.advance(plan.fixed_work(resolved) / settings.steps)
        if baker:
            reporter.preview(lambda: baker.bake(projected(rough_images())))

    reporter.stage("Painting")
    prompt = joined(options.prompt.strip() or settings.empty_prompt, settings.prompt_suffix)
    weight = options.reference_weight / _USUAL_INFLUENCE
    guidances = [*map(settings.guidance_at, range(settings.steps))]
    inputs = MultiViewInputs(views, prompt, settings.negative_prompt, guidances, settings.solver_order, cutout, weight)
    # Another stream than that of the later views, which start from these pictures.
    painted = projected(model.generate(inputs, torch.Generator().manual_seed(resolved.noise_seed ^ 2**31), on_step))
    return match_tones(require_paint(painted))
