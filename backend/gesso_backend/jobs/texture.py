"""The texture job: plan, paint, refine, bake."""

import io
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.library import catalogue
from gesso_backend.core.library.manifest import PainterSettings
from gesso_backend.core.library.model import Model
from gesso_backend.core.options import MAX_SEED, TextureOptions
from gesso_backend.core.progress import Reporter
from gesso_backend.core.requests import RECIPE_FORMAT, TextureRequest, TextureResult
from gesso_backend.geometry.atlas import Atlas
from gesso_backend.geometry.surface import Surface
from gesso_backend.geometry.view import View
from gesso_backend.models.library import Library
from gesso_backend.models.loras import Lora
from gesso_backend.texturing.baking import PreviewBaker, bake, island_ranks
from gesso_backend.texturing.blending import Layer
from gesso_backend.texturing.canvas import Canvas, match_tones
from gesso_backend.texturing.denoising import Brief
from gesso_backend.texturing.methods import METHODS
from gesso_backend.texturing.planning import Planner
from gesso_backend.texturing.repainting import refinement_after, repaint

# For the time left only: how many pixels of denoising one texel costs to bake, for each view.
_BAKE_COST = 0.03
_FEW_PIXELS = 16**2


@dataclass(frozen=True)
class _Painting:
    canvas: Canvas
    ranks: Tensor  # see `island_ranks`
    bake_work: float  # for each texture, in the reporter's units
    notes: list[str]


@torch.inference_mode()
def run(request: TextureRequest, models: Library, reporter: Reporter) -> TextureResult:
    models.thrift = 0
    model = models.choose(request.options)
    options, settings = _resolve(request.options, model)
    resolved = replace(request, options=options)
    # Each on its own, so that a large texture that does not fit never costs the painting.
    painting = models.within_memory(lambda: _paint(resolved, model, settings, models, reporter))
    reporter.stage("Baking")
    files = [
        models.within_memory(partial(_bake, painting, texture, options.size, reporter))
        for texture in range(request.mesh.texture_count)
    ]
    return TextureResult(files, _recipe(options, model), painting.notes + _model_notes(request.options, model, models))


def _paint(
    request: TextureRequest, model: Model, settings: PainterSettings, models: Library, reporter: Reporter
) -> _Painting:
    options = request.options
    reporter.stage("Planning views")
    surface = Surface.from_mesh(request.mesh, models.device)
    planner = Planner(surface, settings.view_size, reporter.checkpoint)
    views = planner.whole_views(options.views)
    close_ups = planner.close_ups() if options.refine else []
    ranks = island_ranks(surface, views)

    reporter.stage(f"Loading {model.label}")
    loras = [Lora(catalogue.lora(name).require(), weight) for name, weight in options.loras]
    painter = models.painter(model, loras, reporter)

    generator = torch.Generator().manual_seed(options.seed or 0)
    brief = Brief(painter, settings, options.prompt, options.sync, generator, reporter)
    if request.previews:
        brief = replace(brief, show=_previewer(PreviewBaker(surface, ranks), reporter))
    zones = refinement_after(views[0])
    bake_work = _BAKE_COST * (options.size / settings.view_size) ** 2 * (len(views) + len(close_ups))
    paint_work = len(views) * settings.steps + len(close_ups) * zones.work(settings.steps)
    reporter.expect(paint_work + request.mesh.texture_count * bake_work)

    reporter.stage("Painting")
    canvas = Canvas(surface, match_tones(_not_black(METHODS[options.method](brief, views))))
    for view in close_ups:
        reporter.stage("Refining")
        repaint(brief, canvas, view, zones)
    return _Painting(canvas, ranks, bake_work, _coverage_notes(planner, views + close_ups))


def _bake(painting: _Painting, texture: int, size: int, reporter: Reporter) -> bytes:
    canvas, work = painting.canvas, painting.bake_work
    atlas = Atlas(canvas.surface, texture, size, painting.ranks)
    return _png(bake(atlas, lambda points: canvas.colours(points)[0], lambda done: reporter.advance(done * work)))


def _resolve(options: TextureOptions, model: Model) -> tuple[TextureOptions, PainterSettings]:
    """The options with the model's defaults put in, and the model's settings with the user's choices put in."""
    assert model.settings
    shared = ("steps", "guidance", "negative_prompt")
    chosen = {name: value for name in shared if (value := getattr(options, name)) is not None}
    settings = replace(model.settings, **chosen)
    seed = secrets.randbelow(MAX_SEED + 1) if options.seed is None else options.seed
    return replace(options, model=model.name, seed=seed, **{name: getattr(settings, name) for name in shared}), settings


def _previewer(baker: PreviewBaker, reporter: Reporter) -> Callable[[Callable[[], Sequence[Layer]]], None]:
    return lambda layers: reporter.preview(lambda: baker.bake(layers()))


def _not_black(layers: list[Layer]) -> list[Layer]:
    """Overflow in half precision can leave pictures of pure black, which no prompt yields."""
    painted = torch.cat([layer.image[:, layer.view.mask] for layer in layers], 1)
    if painted.numel() and painted.max() < 1e-4:
        raise GessoError(Code.MODEL, "The model returned only black.", "Check its files, or try another model.")
    return layers


def _png(texels: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(texels[::-1]).save(file, "PNG", compress_level=3)  # PNG starts at the top
    return file.getvalue()


def _recipe(options: TextureOptions, model: Model) -> dict[str, Any]:
    models = model.credits() + [catalogue.lora(name).credit() for name, _ in options.loras]
    return {"format": RECIPE_FORMAT, "kind": "texture", "options": asdict(options), "models": models}


def _most_pixels(views: list[View]) -> Tensor:
    """For each texture, the most pixels that it covers in one view."""
    textures = views[0].surface.textures
    shown = [textures[view.raster.triangles[view.mask]].cpu() for view in views]
    return torch.stack([each.bincount(minlength=int(textures.max()) + 1) for each in shown]).amax(0)


def _coverage_notes(planner: Planner, views: list[View]) -> list[str]:
    seen, enclosed = round(100 * planner.seen_share), round(100 * planner.enclosed_share)
    coverage = f"{seen}% of the surface was seen, in {len(views)} view{'s' * (len(views) > 1)}."
    if seen < 100:
        coverage += f" The other {100 - seen}% was filled from its neighbours"
        coverage += f"; {enclosed}% cannot be seen from outside." if enclosed else "."
    notes = [coverage]
    if coarse := int(((pixels := _most_pixels(views)) < _FEW_PIXELS)[pixels > 0].sum()):
        notes.append(
            f"{coarse} of the textures got coarse paint, being tiny in every view. Paint small things on their own."
        )
    return notes


def _model_notes(options: TextureOptions, model: Model, models: Library) -> list[str]:
    notes = []
    if (best := catalogue.candidates(options)[0]).name != model.name:
        notes.append(f"{best.label} does not fit this device, so {model.label} painted.")
    if models.thrift:
        notes.append("The device ran short of memory, so the job went on with less at a time.")
    if not model.understands(options.prompt):
        notes.append(
            f"The {model.label} model knows no word of this prompt, so it painted an arbitrary material. "
            "Use its words, or install a larger model (sd15 or sdxl), which takes any prompt."
        )
    return notes
