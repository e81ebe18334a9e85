"""The training set, as tokens."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import fcluster, linkage

from gesso_backend.core.assemblies import contacts
from gesso_backend.core.assemblies.forms import STATIONS, Reals
from gesso_backend.core.assemblies.programs import KINDS, PartLine, ShapeProgram, moved, standing_bounds
from gesso_backend.core.assemblies.sliders import resized
from gesso_backend.features.assemble.roles import SEATING
from gesso_backend.features.assemble.snapping import snapped
from gesso_backend.models.part_diffusion import tokens
from gesso_backend.models.part_diffusion.tokens import LAST, LINE_FIELDS, MASK, MAX_LINES, Tokens
from training.parts.furniture import Furniture, program_of
from training.parts.settings import BORROWED, EXEMPLARS, HEIGHTS, LEFT_OUT, VALIDATION_STEP
from training.parts.variants import mixtures, shaken, slid

_SLIDES = 9  # of each mixture


@dataclass(frozen=True)
class PartExamples:
    headers: Tokens  # (examples, HEADER_FIELDS)
    lines: Tokens  # (examples, MAX_LINES, LINE_FIELDS), padded with MASK
    turnings: Reals

    def sizes(self) -> dict[str, list[list[float]]]:
        """By kind, the least and the most."""
        kinds, is_tidy = self.headers[:, tokens.KIND], self.headers[:, tokens.TIDY] == 1
        sizes = tokens.size_of(self.headers[:, tokens.SIZE])
        ranges = {
            KINDS[kind]: np.quantile(sizes[is_tidy & (kinds == kind)], (0.01, 0.99), 0) for kind in set(kinds[is_tidy])
        }
        return {kind: ranges[kind].round(3).tolist() for kind in sorted(ranges)}


def split(shapes: Sequence[Furniture]) -> tuple[list[Furniture], list[Furniture], list[Furniture]]:
    """For training, for validation, and held out."""
    exemplary = set(itertools.chain(*EXEMPLARS.values()))
    validation = [each for each in shapes if not each.is_held_out and each.number not in exemplary][::VALIDATION_STEP]
    apart = {each.number for each in validation}
    training = [each for each in shapes if not each.is_held_out and each.number not in apart]
    return training, validation, [each for each in shapes if each.is_held_out]


def exemplars(shapes: Sequence[Furniture]) -> list[ShapeProgram]:
    """The tidy programs that the model is to make more of."""
    kinds, found = {number: kind for kind, numbers in EXEMPLARS.items() for number in numbers}, {}
    for shape in (shape for shape in shapes if shape.number in kinds):
        program = program_of(shape, tidy=True)
        shades = sorted((line for line in program.lines if line.role == "shade"), key=lambda line: -line.volume)
        bulbs = [line.name for line in shades[1:] if line.low[2] > shades[0].low[2]]
        left_out = [*LEFT_OUT.get(shape.number, ()), *bulbs]
        size = program.size * np.clip(program.size[2], *HEIGHTS[kinds[shape.number]]) / program.size[2]
        lines = (
            moved(line, program.bounds, standing_bounds(size)) for line in program.lines if line.name not in left_out
        )
        found[shape.number] = contacts.attached(
            snapped(ShapeProgram(kinds[shape.number], tuple(replace(line, attached=()) for line in lines)))
        )
    borrowed = []
    for kind, numbers, wanted, dropped in BORROWED:
        for lender in (found[number] for number in numbers if number in found):
            kept = ShapeProgram(kind, tuple(line for line in lender.lines if line.role != dropped))
            thickness = min(float(np.min(wanted / kept.size)) ** 0.5, 1)
            lent = resized(contacts.attached(kept), np.array(wanted), thickness)
            borrowed.append(
                lent.with_lines(
                    replace(line, role="seat") if line.role == "top" and kind in SEATING else line
                    for line in lent.lines
                )
            )
    return [*found.values(), *borrowed]


def make_examples(
    tidy: Sequence[ShapeProgram], untidy: Sequence[ShapeProgram], each_kind: int, rng: Generator
) -> PartExamples:
    """`each_kind` is how many mixtures it gets."""
    turnings, headers, lines = _turnings(tidy), [], []

    def add(program: ShapeProgram, is_tidy: bool, variants: Iterable[tuple[ShapeProgram, Reals]]) -> None:
        """Each variant comes with its size, and its lines get the program's order."""
        kept = sorted(program.lines, key=lambda line: -line.volume * math.prod(line.copies))[:MAX_LINES]
        order = [line.name for line in sorted(kept, key=lambda line: _rank(line, program))]
        for variant, size in variants:
            ordered = [*map(variant.line, order)]
            headers.append(tokens.header_tokens(variant.kind, is_tidy, size, ordered))
            lines.append(np.full((MAX_LINES, LINE_FIELDS), MASK, np.uint8))
            lines[-1][: len(order)] = tokens.line_tokens(ordered, size, turnings)

    for host in tidy:
        share = -(-each_kind // sum(each.kind == host.kind for each in tidy))
        for mixed in itertools.islice(mixtures(host, tidy, rng), share):
            add(mixed, True, [(each, each.size) for each in (slid(mixed, rng) for _ in range(_SLIDES))])
    for program in untidy:
        for _ in range(each_kind // 2):
            variant, size = shaken(program, untidy, rng)
            add(variant, False, [(variant, size)])
    return PartExamples(np.array(headers), np.array(lines, np.int64), turnings)


def _rank(line: PartLine, program: ShapeProgram) -> tuple[int, ...]:
    """From the bottom, then the front, then the left."""
    return tuple(np.rint(12 * line.centres[0] / program.size)[::-1].astype(int))


def _turnings(programs: Sequence[ShapeProgram]) -> Reals:
    """The means of clusters of the fitted profiles."""
    fitted = np.array(
        [line.form.turning for each in programs for line in each.lines if line.form and line.form.turning]
    )
    if len(fitted) < 2:
        return np.ones((1, len(STATIONS)))
    clusters = fcluster(linkage(fitted, "ward"), LAST // 2, "maxclust")
    return np.array([fitted[clusters == each].mean(0) for each in np.unique(clusters)])
