"""The texture job: plan, paint, refine, bake."""

import io
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.manifest import PainterEntry, PainterSettings
from gesso_backend.core.options import MAX_SEED, TextureOptions
from gesso_backend.core.progress import Reporter
from gesso_backend.core.requests import RECIPE_FORMAT, TextureRequest, TextureResult
from gesso_backend.geometry.atlas import Atlas
from gesso_backend.geometry.surface import Surface
from gesso_backend.geometry.view import View
from gesso_backend.models.library import Library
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


@torch.inference_mode()
def run(request: TextureRequest, models: Library, reporter: Reporter) -> TextureResult:
    surface = Surface.from_mesh(request.mesh, models.device)
    entry = models.choose(request.options.model)
    options, settings = _resolve(request.options, entry)
    reporter.stage(f"Loading {entry.label}")
    painter = models.painter(entry)

    reporter.stage("Planning views")
    planner = Planner(surface, settings.view_size, reporter.checkpoint)
    views = planner.whole_views(options.views)
    close_ups = planner.close_ups() if options.refine else []
    ranks = island_ranks(surface, views)

    generator = torch.Generator().manual_seed(options.seed or 0)
    brief = Brief(painter, settings, options.prompt, options.sync, generator, reporter)
    if request.previews:
        brief = replace(brief, show=_previewer(PreviewBaker(surface, ranks), reporter))
    zones = refinement_after(views[0])
    textures = range(request.mesh.texture_count)
    bake_work = _BAKE_COST * (options.size / settings.view_size) ** 2 * (len(views) + len(close_ups))
    paint_work = len(views) * settings.steps + len(close_ups) * zones.work(settings.steps)
    reporter.expect(paint_work + len(textures) * bake_work)

    reporter.stage("Painting")
    canvas = Canvas(surface, match_tones(_not_black(METHODS[options.method](brief, views))))
    for view in close_ups:
        reporter.stage("Refining")
        repaint(brief, canvas, view, zones)

    reporter.stage("Baking")
    files = []
    for texture in textures:
        atlas = Atlas(surface, texture, options.size, ranks)
        texels = bake(atlas, lambda points: canvas.colours(points)[0], lambda done: reporter.advance(done * bake_work))
        files.append(_png(texels))
    return TextureResult(files, _recipe(options, entry), _notes(planner, views + close_ups, options, entry))


def _resolve(options: TextureOptions, entry: PainterEntry) -> tuple[TextureOptions, PainterSettings]:
    """The options with the model's defaults put in, and the model's settings with the user's choices put in."""
    shared = ("steps", "guidance", "negative_prompt")
    chosen = {name: value for name in shared if (value := getattr(options, name)) is not None}
    settings = replace(entry.settings, **chosen)
    seed = secrets.randbelow(MAX_SEED + 1) if options.seed is None else options.seed
    return replace(options, model=entry.name, seed=seed, **{name: getattr(settings, name) for name in shared}), settings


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


def _recipe(options: TextureOptions, entry: PainterEntry) -> dict[str, Any]:
    models = [
        {"repository": source.repository, "revision": source.installed_revision, "licence": source.licence}
        for source in entry.sources.values()
    ]
    return {"format": RECIPE_FORMAT, "kind": "texture", "options": asdict(options), "models": models}


def _most_pixels(views: list[View]) -> torch.Tensor:
    """For each texture, the most pixels that it covers in one view."""
    textures = views[0].surface.textures
    shown = [textures[view.raster.triangles[view.mask]].cpu() for view in views]
    return torch.stack([each.bincount(minlength=int(textures.max()) + 1) for each in shown]).amax(0)


def _notes(planner: Planner, views: list[View], options: TextureOptions, entry: PainterEntry) -> list[str]:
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
    if not entry.understands(options.prompt):
        notes.append(
            f"The {entry.label} model knows no word of this prompt, so it painted an arbitrary material. "
            "Use its words, or install a larger model (sd15 or sdxl), which takes any prompt."
        )
    return notes
