"""The shape request: read the input, sample a shape for each take, clean it, and stand it on the origin."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core import recipes
from gesso_backend.core.data import ImageData, InputImage
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import MAX_SEED, seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.resolutions import at_resolution, resolution_for
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import MeshOptions, ShapeRequest, ShapeResult
from gesso_backend.geometry.fragments import Pieces, pieces_of
from gesso_backend.geometry.open_surfaces import remesh_open
from gesso_backend.geometry.remeshing import cells_for, remesh_watertight
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.foreground import SOLID, Foreground, find_foreground
from gesso_backend.images.image_files import read_input_image
from gesso_backend.models.protocols import BackgroundRemover, GeneratedShape, ShapeGenerator, ShapeInputs
from gesso_backend.runtime.model_cache import ModelCache

_BACKGROUND_REMOVER = "birefnet"
_BLOCKOUT_CELLS = 112
_FEWEST_TRIANGLES = 50
_RETRY_STRIDE = 1_000_003  # between the seeds of one take's samples, so that none is another take's


@dataclass(frozen=True)
class _Sample:
    generated: GeneratedShape  # cleaned
    pieces: Pieces


@torch.inference_mode()
def run(request: ShapeRequest, models: ModelCache, reporter: Reporter) -> ShapeResult:
    options = request.options
    allowed = options.candidates(request.splats_suffice)
    model, first = models.best(allowed), seed_or_random(options.seed)
    seeds = [(first + take) % (MAX_SEED + 1) for take in range(options.takes or 1)]
    notes: list[str] = []
    resolution = resolution_for(model, options.resolution, models.description, options.model == catalogue.AUTO, notes)
    reporter.stage("Reading the input")
    foregrounds = [_foreground(shown, options, models, reporter) for shown in request.pictures]
    second = _foreground(request.blend, options, models, reporter) if request.blend else None
    blockout = TorchTriMesh.from_numpy(request.blockout) if request.blockout else None
    skin = remesh_watertight(blockout, _BLOCKOUT_CELLS).centred() if blockout else None

    subject, blend = foregrounds or options.prompt, second or (options.blend if options.blend.strip() else None)
    settings = options.blend_weight, skin, options.steps, options.guidance, request.splats_suffice, resolution

    def sample(seeds: list[int]) -> list[_Sample | None]:
        def generate() -> list[GeneratedShape]:
            generator: ShapeGenerator = models.get(at_resolution(model, resolution), reporter)
            return generator.generate(ShapeInputs(subject, blend, *settings), seeds)

        results = models.retry_on_oom(generate)
        reporter.stage("Cleaning the mesh")
        return [None if _is_empty(each) else _cleaned(each, reporter) for each in results]

    if not (made := {seed: each for seed, each in zip(seeds, sample(seeds), strict=True) if each}):
        raise GessoError(Code.MODEL, f"{model.label} made only empty space.", "Try another seed, prompt or picture.")
    notes += [f"Seed {seed} made only empty space, and is left out." for seed in seeds if seed not in made]
    # Where the input itself is in parts, a shape in parts is what was asked for.
    if not (any(foreground.has_several_parts() for foreground in foregrounds) or (skin and pieces_of(skin).broken)):
        made = _resampled(made, sample, options.retries, notes)
    finished = [_stood_up(each.generated, blockout, options.height) for each in made.values()]

    if model != allowed[0]:
        notes.append(f"{allowed[0].label} does not fit this device, so {model.label} made the shape.")
    named = zip(request.pictures, foregrounds, strict=True)
    notes += [f"{shown.name} was read as a sketch." for shown, foreground in named if foreground.sketch]
    used = replace(options, model=model.name, resolution=resolution, takes=None)
    return ShapeResult(
        [each.shape.to_numpy() for each in finished if each.shape],
        [recipes.new(replace(used, seed=seed), model.credits()) for seed in made],
        notes,
        _cutout(foregrounds),
        [each.splats for each in finished if each.splats],
        materials=[each.material for each in finished if each.material],
    )


def _foreground(given: InputImage, options: MeshOptions, models: ModelCache, reporter: Reporter) -> Foreground:
    def remove_background(picture: Image.Image) -> Image.Image:
        if not (model := catalogue.model(_BACKGROUND_REMOVER)).installed:
            cause = f"The picture has no plain background, and {model.label}, which removes others, is not installed."
            raise GessoError(Code.MODEL, cause, f"Download {model.name} in Gesso's preferences, or cut the object out.")
        remover: BackgroundRemover = models.get(model, reporter)
        return remover.remove_background(picture)

    return find_foreground(read_input_image(given), given.name, options.image_kind, remove_background)


def _is_empty(generated: GeneratedShape) -> bool:
    return len(generated.shape.triangles) < _FEWEST_TRIANGLES if generated.shape else not generated.splats


def _cleaned(generated: GeneratedShape, reporter: Reporter) -> _Sample:
    reporter.check_cancelled()
    if not generated.shape:
        return _Sample(generated, Pieces(1, 0))
    shape = generated.shape
    shape = remesh_open(shape) if generated.is_raw else remesh_watertight(shape, cells_for(shape))
    return _Sample(replace(generated, shape=shape, is_raw=False), pieces_of(shape))


def _resampled(
    first: dict[int, _Sample], sample: Callable[[list[int]], list[_Sample | None]], retries: int, notes: list[str]
) -> dict[int, _Sample]:
    """For each seed, its first sample that holds together, or else the one that most nearly does. Adds to the notes.

    The further samples follow from the seed alone, so it still makes the same shape, whichever takes are beside it.
    """
    best = dict(first)
    for retry in range(1, retries + 1):
        if not (broken := [seed for seed in best if best[seed].pieces.broken]):
            break
        again = sample([(seed + retry * _RETRY_STRIDE) % (MAX_SEED + 1) for seed in broken])
        for seed, other in zip(broken, again, strict=True):
            if other and other.pieces.floating < best[seed].pieces.floating:
                best[seed] = other

    for seed, kept in best.items():
        if kept.pieces.broken:
            tried = f", the best of {retries + 1} samples" if retries else ""
            notes.append(f"Seed {seed} came out in {kept.pieces.count} fragments{tried}. Try another seed or prompt.")
            continue
        if kept is not first[seed]:
            count = first[seed].pieces.count
            notes.append(f"Seed {seed} first came out in {count} fragments, so it was sampled again.")
        if kept.pieces.count > 1:
            notes.append(f"The shape of seed {seed} is in {kept.pieces.count} separate pieces.")
    return best


def _stood_up(generated: GeneratedShape, blockout: TorchTriMesh | None, height: float | None) -> GeneratedShape:
    shape, splats = generated.shape, generated.splats
    outline = shape or _outline(splats)
    low, high = outline.bounds()
    sides = (high - low).clamp_min(1e-6 * (high - low).max())  # a sheet may be quite flat
    wanted = sides / sides.max()
    if blockout:  # a flat one has no thickness to give
        first, last = blockout.bounds()
        box = last - first
        wanted = box.where(box > 0.01 * box.max(), wanted * box.max())
    if height:
        wanted = wanted * height / wanted[2]
    scale, shift = wanted / sides, -outline.base() * wanted / sides
    moved = scale.numpy(), shift.numpy()
    return GeneratedShape(
        shape and shape.scale_translate(scale, shift),
        splats and splats.scale_translate(*moved),
        generated.material and generated.material.scale_translate(*moved),
    )


def _outline(splats: Splats | None) -> TorchTriMesh:
    """The centres of those that can be seen, as vertices."""
    assert splats
    seen = splats.means[splats.opacities >= 0.2 * splats.opacities.max()]
    return TorchTriMesh(torch.tensor(seen), torch.zeros(0, 3, dtype=torch.long))


def _cutout(foregrounds: list[Foreground]) -> ImageData | None:
    if not (picture := next((foreground.cutout for foreground in foregrounds if not foreground.sketch), None)):
        return None
    red, green, blue, alpha = map(np.asarray, picture.split())
    shadow = (alpha <= SOLID) & (np.maximum.reduce([red, green, blue]) < 64)  # which is dark and see-through
    solid = Image.fromarray((alpha > 128) & ~shadow).convert("L")
    picture = Image.merge("RGBA", (*picture.split()[:3], solid)).crop(solid.getbbox())
    picture.thumbnail((2048, 2048))
    return ImageData(np.asarray(picture)[::-1].copy(), srgb=True)
