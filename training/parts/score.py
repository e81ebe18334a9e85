"""The model beside its baselines: restoring a role, parsing, and what its samples are like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gesso_backend.core.assemblies import contacts, sliders
from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import KINDS, ROLES, ShapeProgram, floats, standing_bounds
from gesso_backend.core.assemblies.proposals import PartInputs
from gesso_backend.features.assemble import proposing
from gesso_backend.features.assemble.parsing import parse
from gesso_backend.models.part_diffusion.checkpoints import load_part_model
from gesso_backend.models.part_diffusion.sampler import PartSampler
from gesso_backend.models.part_diffusion.tokens import MAX_LINES
from training.parts.examples import exemplars, split
from training.parts.furniture import Furniture, load_furniture, program_of

_DRAWS, _TEMPERATURE = 20, 0.8  # in restoring a role, chosen on the validation shapes


@dataclass(frozen=True)
class RoleBoxes:
    """Upright boxes, as centres and sizes that are divided by the shape's size."""

    boxes: Reals  # (parts, 6)
    roles: NDArray[np.str_]

    @classmethod
    def of_shape(cls, shape: Furniture) -> "RoleBoxes":
        low, high = _faces(shape.parts)
        return cls(
            np.hstack([(low + high) / 2 - low.min(0), high - low]) / np.tile(shape.size, 2), np.array(shape.roles)
        )

    @classmethod
    def of_program(cls, program: ShapeProgram, size: Reals) -> "RoleBoxes":
        (centres, sizes), roles = program.boxes(), [line.role for line in program.lines for _ in line.places]
        return cls(np.hstack([centres - standing_bounds(size)[0], sizes]) / np.tile(size, 2), np.array(roles))

    def split(self, role: str) -> tuple[Reals, Reals]:
        return self.boxes[self.roles == role], self.boxes[self.roles != role]


def box_error(first: Reals, second: Reals) -> float:
    distances = cdist(first, second)
    return float(distances.min(0).mean() + distances.min(1).mean()) / 2


def score(data: Path, weights: Path, on_validation: bool, samples: int, seed: int) -> Iterator[str]:
    sampler = PartSampler(load_part_model(weights), torch.device("cpu"))
    training, validation, held_out = split(load_furniture(data))
    known, tested = (training, validation) if on_validation else (training + validation, held_out)
    yield from restoring(sampler, known, tested, seed)
    yield from _parsing(tested)
    yield from sampling(sampler, exemplars(training), samples, seed)


def restoring(
    sampler: PartSampler, known: Sequence[Furniture], tested: Sequence[Furniture], seed: int
) -> Iterator[str]:
    library, errors = [(shape.kind, RoleBoxes.of_shape(shape)) for shape in known], []
    for shape in tested:
        program, own = program_of(shape, tidy=False), RoleBoxes.of_shape(shape)
        for role in sorted(set(shape.roles) - {"detail"}):
            truth, rest = own.split(role)
            donors = [pair for kind, each in library if kind == shape.kind and all(map(len, pair := each.split(role)))]
            if donors and len(rest):
                nearest = min(donors, key=lambda donor: box_error(donor[1], rest))
                baselines = np.mean([box_error(donor[0], truth) for donor in donors]), box_error(nearest[0], truth)
                restored = [
                    each for tidy in (False, True) for each in _restored(sampler, program, role, tidy, truth, seed)
                ]
                errors.append([*baselines, *restored])
    names = ["a random shape of the kind", "the nearest shape"]
    names += [
        f"the model, {parts}: {how}"
        for parts in ("loose parts", "tidy parts")
        for how in ("one draw", "the most central draw")
    ]
    yield f"Box error on restoring one role, over {len(errors)} cases, with its standard error:"
    for name, column in zip(names, np.array(errors, float).T, strict=True):
        yield f"  {name}: {column.mean():.3f} ± {column.std() / len(column) ** 0.5:.3f}"


def _restored(
    sampler: PartSampler, program: ShapeProgram, role: str, tidy: bool, truth: Reals, seed: int
) -> tuple[float, float]:
    """The mean error of a draw, and that of the draw which is nearest to all the others."""
    others = (replace(line, form=None) for line in program.lines if line.role != role)  # as a parsed mesh has them
    given = tuple(sorted(others, key=lambda line: -line.volume)[:MAX_LINES])
    counts = {each: (sum(line.role == each for line in given),) * 2 for each in ROLES} | {role: (1, MAX_LINES)}
    inputs = [PartInputs(program.kind, floats(program.size), given, counts, _TEMPERATURE, tidy)] * _DRAWS
    proposals = (each for some in sampler.propose_parts(inputs, 1, seed) for each in some)
    draws = [RoleBoxes.of_program(program.with_lines(each.lines), program.size).boxes for each in proposals]
    central = min(draws, key=lambda draw: sum(box_error(draw, other) for other in draws))
    return float(np.mean([box_error(draw, truth) for draw in draws])), box_error(central, truth)


def _parsing(shapes: Sequence[Furniture]) -> Iterator[str]:
    errors, programs = [], []
    for shape in shapes:
        program, order = parse(shape.parts, shape.kind)
        centres, sizes = sliders.run(program, sliders.ShapeSliders(floats(program.size))).boxes()
        faces = _faces([shape.parts[part] for part in order])
        faces += standing_bounds(shape.size)[0] - faces[0].min(0)
        errors.append(np.abs(faces - [centres - sizes / 2, centres + sizes / 2]).max() / np.linalg.norm(shape.size))
        programs.append(program)
    yield f"Parsed and run again, the worst face of {len(shapes)} shapes is off by {max(errors):.2%} of the diagonal"
    yield from _structure("Parsed shapes", programs)


def sampling(sampler: PartSampler, taught: Sequence[ShapeProgram], samples: int, seed: int) -> Iterator[str]:
    kinds, free = [kind for kind in KINDS for _ in range(samples)], (None,) * 3
    first = [some[0] for some in sampler.propose_parts([PartInputs(kind) for kind in kinds], 1, seed)]
    raw = [
        contacts.is_one_piece(ShapeProgram(kind, each.lines)) if each.lines else False
        for kind, each in zip(kinds, first, strict=True)
    ]
    passed = [*filter(None, (proposing.accepted(each, kind, free) for kind, each in zip(kinds, first, strict=True)))]
    yield f"Of {len(kinds)} single proposals, {np.mean(raw):.1%} are one piece before snapping"
    yield f"  {len(passed)} are accepted, and {sum(map(proposing.holds_at_the_ends, passed))} hold at the ends"
    made = [proposing.sample_program(sampler, kind, free, seed + number) for number, kind in enumerate(kinds)]
    yield f"{len(programs := list(filter(None, made)))} of {len(kinds)} jobs gave a shape"
    yield from _structure("Samples", programs)

    def nearest(program: ShapeProgram) -> float:
        own, kin = (
            RoleBoxes.of_program(program, program.size).boxes,
            (each for each in taught if each.kind == program.kind and each is not program),
        )
        return min(box_error(own, RoleBoxes.of_program(each, each.size).boxes) for each in kin)

    rng = np.random.default_rng(seed)
    for name, some in (("samples", programs), ("the other exemplars", taught)):
        low, median, high = np.quantile(distances := [*map(nearest, some)], (0.1, 0.5, 0.9))
        yield f"Box error to the nearest exemplar, of {name}: median {median:.3f}"
        yield f"  80% are from {low:.3f} to {high:.3f}, and {np.mean(np.less(distances, 0.05)):.0%} under 0.05"
    lines = [(program, program.lines[rng.integers(len(program.lines))].role) for program in programs[::4]]
    rerolls = [
        proposing.rerolled(sampler, each, [line.name for line in each.lines if line.role == role], seed)
        for each, role in lines
    ]
    yield f"Re-rolling a random role gave other parts that hold in {sum(map(bool, rerolls))} of {len(lines)} samples"


def _structure(name: str, programs: Sequence[ShapeProgram]) -> Iterator[str]:
    whole = [program for program in programs if contacts.is_one_piece(program)]
    edits = [[sliders.run(program, ends) for ends in sliders.extremes(program)] for program in whole]
    holds = [[*map(contacts.is_one_piece, each)] for each in edits]
    yield f"{name}: {len(whole)} of {len(programs)} are one piece"
    yield f"  {sum(map(all, holds))} stay so at every slider's ends: {np.concatenate(holds).mean():.1%} of ends"
    symmetric = [_are_symmetric(program) for program in whole]
    pairs = [
        _are_symmetric(edit)[index]
        for program, before, each in zip(whole, symmetric, edits, strict=True)
        for index, line in enumerate(program.lines)
        if line.mirrored[0] and before[index]
        for edit in each
    ]
    parts = [len(line.places) for program in whole for line in program.lines]
    yield f"  {np.average(np.concatenate(symmetric), weights=parts):.0%} of the parts are mirrored or centred"
    yield f"  {sum(pairs)} of {len(pairs)} mirror pairs survive those edits"


def _are_symmetric(program: ShapeProgram) -> list[bool]:
    """For each line, whether its parts' mirror images across the shape's middle are parts too."""
    (centres, sizes), middle = program.boxes(), program.bounds[:, 0].mean()
    images = centres * (-1, 1, 1) + (2 * middle, 0, 0)
    apart = cdist(np.hstack([images, sizes]), np.hstack([centres, sizes]), "chebyshev").min(1)
    is_lone = apart > contacts.TOUCHING * program.diagonal
    return (np.bincount(contacts.owners(program), is_lone) == 0).tolist()


def _faces(parts: Sequence[Reals]) -> Reals:
    """(low and high, parts, 3)"""
    return np.array([[part.min((0, 1)) for part in parts], [part.max((0, 1)) for part in parts]])
