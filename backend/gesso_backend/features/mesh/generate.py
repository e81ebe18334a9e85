"""The sculpt job: read the input, sample a shape for each take, close it, and stand it on the origin."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core import recipes
from gesso_backend.core.data import Picture, Shown
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import MAX_SEED, seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import sculptors
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import MeshOptions, SculptRequest, SculptResult
from gesso_backend.geometry.fragments import Pieces, pieces_of
from gesso_backend.geometry.remeshing import cells_for, solidified
from gesso_backend.geometry.tri_mesh import Shape
from gesso_backend.images.foreground import SOLID, Subject, find_subject
from gesso_backend.images.reading import read_shown
from gesso_backend.models.birefnet import pipeline as birefnet
from gesso_backend.models.protocols import Sculpture
from gesso_backend.models.trellis.pipeline import Sculptor
from gesso_backend.models.trellis.sampler import Condition
from gesso_backend.runtime.model_cache import Library

_BLOCKOUT_CELLS = 112
_FEWEST_TRIANGLES = 50
_RETRY_STRIDE = 1_000_003  # between the seeds of one take's samples, so that none is another take's


@dataclass(frozen=True)
class _Sample:
    sculpture: Sculpture  # closed
    pieces: Pieces


@torch.inference_mode()
def run(request: SculptRequest, models: Library, reporter: Reporter) -> SculptResult:
    options = request.options
    allowed = sculptors.candidates(options)
    model, first = models.best(allowed), seed_or_random(options.seed)
    seeds = [(first + take) % (MAX_SEED + 1) for take in range(options.takes or 1)]
    reporter.stage("Reading the input")
    subjects = [_subject(shown, options) for shown in request.pictures]
    second = _subject(request.blend, options) if request.blend else None
    blockout = Shape.of(request.blockout) if request.blockout else None
    skin = solidified(blockout, _BLOCKOUT_CELLS).centred() if blockout else None

    def sample(seeds: list[int]) -> list[_Sample | None]:
        def sculpt() -> list[Sculpture]:
            sculptor = models.sculptor(model, reporter)
            sculptor.tune(options.steps, options.guidance)
            return sculptor.sculpt(_condition(sculptor, options, subjects, second), seeds, skin, request.splats_suffice)

        sculptures = models.within_memory(sculpt)
        reporter.stage("Closing the mesh")
        return [None if _is_empty(each) else _closed(each, reporter) for each in sculptures]

    if not (made := {seed: each for seed, each in zip(seeds, sample(seeds), strict=True) if each}):
        raise GessoError(Code.MODEL, f"{model.label} made only empty space.", "Try another seed, prompt or picture.")
    notes = [f"Seed {seed} made only empty space, and is left out." for seed in seeds if seed not in made]
    # Where the input itself is in parts, a shape in parts is what was asked for.
    if not (any(subject.has_several_parts() for subject in subjects) or (skin and pieces_of(skin).broken)):
        made = _resampled(made, sample, options.retries, notes)
    finished = [_stood_up(each.sculpture, blockout, options.height) for each in made.values()]

    notes += [f"{allowed[0].label} does not fit this device, so {model.label} sculpted."] * (model != allowed[0])
    named = zip(request.pictures, subjects, strict=True)
    notes += [f"{shown.name} was read as a sketch." for shown, subject in named if subject.sketch]
    return SculptResult(
        [each.shape.plain() for each in finished if each.shape],
        [recipes.new(replace(options, model=model.name, seed=seed, takes=None), model.credits()) for seed in made],
        notes,
        _cutout(subjects),
        [each.splats for each in finished if each.splats],
    )


def _subject(shown: Shown, options: MeshOptions) -> Subject:
    return find_subject(read_shown(shown), shown.name, options.image_kind, birefnet.cut_out)


def _condition(sculptor: Sculptor, options: MeshOptions, subjects: list[Subject], second: Subject | None) -> Condition:
    condition = sculptor.read_pictures(subjects) if subjects else sculptor.read_prompts([options.prompt])
    if not (second or options.blend.strip()):
        return condition
    other = sculptor.read_pictures([second]) if second else sculptor.read_prompts([options.blend])
    return condition.towards(other.views[0], options.blend_weight)


def _is_empty(sculpture: Sculpture) -> bool:
    return len(sculpture.shape.triangles) < _FEWEST_TRIANGLES if sculpture.shape else not sculpture.splats


def _closed(sculpture: Sculpture, reporter: Reporter) -> _Sample:
    reporter.checkpoint()
    if not sculpture.shape:
        return _Sample(sculpture, Pieces(1, 0))
    shape = solidified(sculpture.shape, cells_for(sculpture.shape))
    return _Sample(replace(sculpture, shape=shape), pieces_of(shape))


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


def _stood_up(sculpture: Sculpture, blockout: Shape | None, height: float | None) -> Sculpture:
    shape, splats = sculpture.shape, sculpture.splats
    outline = shape or _outline(splats)
    low, high = outline.bounds()
    sides = high - low
    wanted = sides / sides.max()
    if blockout:  # a flat one has no thickness to give
        first, last = blockout.bounds()
        box = last - first
        wanted = box.where(box > 0.01 * box.max(), wanted * box.max())
    if height:
        wanted = wanted * height / wanted[2]
    scale, shift = wanted / sides, -outline.base() * wanted / sides
    return Sculpture(shape and shape.moved(scale, shift), splats and splats.moved(scale.numpy(), shift.numpy()))


def _outline(splats: Splats | None) -> Shape:
    """The centres of those that can be seen, as vertices."""
    assert splats
    seen = splats.means[splats.opacities >= 0.2 * splats.opacities.max()]
    return Shape(torch.tensor(seen), torch.zeros(0, 3, dtype=torch.long))


def _cutout(subjects: list[Subject]) -> Picture | None:
    if not (picture := next((subject.cutout for subject in subjects if not subject.sketch), None)):
        return None
    red, green, blue, alpha = map(np.asarray, picture.split())
    shadow = (alpha <= SOLID) & (np.maximum.reduce([red, green, blue]) < 64)  # which is dark and see-through
    solid = Image.fromarray((alpha > 128) & ~shadow).convert("L")
    picture = Image.merge("RGBA", (*picture.split()[:3], solid)).crop(solid.getbbox())
    picture.thumbnail((2048, 2048))
    return Picture(np.asarray(picture)[::-1].copy(), srgb=True)
