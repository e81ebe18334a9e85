"""Making many programs of few: by exchanging parts within a kind, and by moving the sliders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gesso_backend.core.assemblies import contacts, sliders
from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import PartLine, ShapeProgram, bounds_of, moved, named, standing_bounds
from gesso_backend.features.assemble.snapping import TIGHT, snapped

_SPREAD = {  # of the sizes, in octaves either way
    "bed": (0.5, 0.12, 0.2),
    "bench": (0.45, 0.2, 0.12),
    "cabinet": (0.6, 0.35, 0.4),
    "lamp": (0.3, 0.3, 0.3),
    "shelf": (0.7, 0.35, 0.4),
    "sofa": (0.35, 0.15, 0.15),
    "table": (0.5, 0.35, 0.2),
}
_KIN = {"armchair": ("armchair", "sofa"), "sofa": ("armchair", "sofa"), "stool": ("stool", "chair")}
_EXCHANGED = ("arm", "back", "base", "cushion", "leg", "seat", "shade", "stem")
_RESTYLED = ("arm", "base", "handle", "leg", "rail", "seat", "shade", "stem", "top")


def slid(program: ShapeProgram, rng: Generator) -> ShapeProgram:
    octaves = rng.uniform(-1, 1, 3) * _SPREAD.get(program.kind, (0.2, 0.15, 0.13))
    if abs(program.size[0] / program.size[1] - 1) < 0.06 and (program.kind == "lamp" or rng.random() < 0.7):
        octaves[0] = octaves[1]
    return sliders.resized(program, program.size * 2**octaves, rng.uniform(0.9, 1.25), rng.uniform(0.8, 1.2))


def shaken(program: ShapeProgram, others: Sequence[ShapeProgram], rng: Generator) -> tuple[ShapeProgram, Reals]:
    """With roles of other shapes of its kind, fewer lines and unsteady boxes, whether or not it still holds together.

    Also the size that it would have with all its lines.
    The model would otherwise know every shape from any one of its boxes, and learn nothing about other shapes.
    """
    kin, lines = [each for each in others if each.kind == program.kind], list[PartLine]()
    mixing, keeping = rng.uniform(0, 0.7), rng.uniform(0.6, 1.2)
    for role in sorted({line.role for line in program.lines}):
        donors = [each for each in kin if any(line.role == role for line in each.lines)]
        donor = donors[rng.integers(len(donors))] if rng.random() < mixing else program
        lines += [
            moved(line, donor.bounds, program.bounds)
            for line in donor.lines
            if line.role == role and rng.random() < keeping
        ]
    shifted = []
    for line in lines or program.lines:
        room = np.array([line.low, line.high])
        target = (
            room
            + rng.normal(0, 0.03, (2, 3)) * np.diff(room, axis=0).clip(0, 0.8 * program.size)
            + rng.normal(0, 0.015, 3) * program.size * (0, 1, 1)
        )
        target[:, 0] = room[:, 0].mean() + np.diff(target[:, 0]) * (-0.5, 0.5)
        shifted.append(replace(moved(line, room, target), name="", attached=()))
    size = program.size * 2 ** rng.normal(0, 0.3, 3)
    return program.with_lines(named(moved(line, program.bounds, standing_bounds(size)) for line in shifted)), size


def mixtures(host: ShapeProgram, others: Sequence[ShapeProgram], rng: Generator) -> Iterator[ShapeProgram]:
    """Without end. Each is the host with parts or forms of the others, or the host itself if that does not hold."""
    kin = [each for each in others if each.kind in _KIN.get(host.kind, (host.kind,)) and each is not host]
    lines = [line for each in others if (each.kind == "lamp") == (host.kind == "lamp") for line in each.lines]
    while True:
        mixed = host
        for donor in rng.permutation(len(kin))[:3]:
            mixed = _exchanged(
                mixed, sliders.resized(kin[donor], host.size) if kin[donor].kind != host.kind else kin[donor], rng
            )
        for role in (role for role in _RESTYLED if rng.random() < 0.5):
            mixed = _restyled(mixed, role, lines, rng)
        mixed = _thickened(mixed, rng)
        mixed = contacts.attached(snapped(mixed.with_lines(replace(line, name="") for line in mixed.lines)))
        yield mixed if contacts.is_one_piece(mixed, TIGHT) and contacts.stands(mixed) else host


def _exchanged(host: ShapeProgram, donor: ShapeProgram, rng: Generator) -> ShapeProgram:
    """With all the donor's parts of one role, where those take up much the same room as its own."""
    for role in rng.permutation(_EXCHANGED):
        own, other = ([line for line in each.lines if line.role == role] for each in (host, donor))
        if role == "cushion" and host.kind == "bed" and other and not own:
            tops = [max(line.high[2] for line in each.lines if line.role == "bedding") for each in (host, donor)]
            target = np.column_stack([host.bounds[:, :2], donor.bounds[:, 2] + tops[0] - tops[1]])
            return host.with_lines([*host.lines, *(moved(line, donor.bounds, target) for line in other)])
        if not own or not other or not _can_exchange(role, host, donor):
            continue
        room, source = bounds_of(own), bounds_of(other)
        scale = np.diff(room, axis=0) / np.diff(source, axis=0)
        if np.abs(room / host.size - source / donor.size).max() < 0.1 and np.abs(np.log(scale)).max() < 0.35:
            kept = [line for line in host.lines if line.role != role]
            return host.with_lines(kept + [moved(line, source, room) for line in other])
    return host


def _thickened(host: ShapeProgram, rng: Generator) -> ShapeProgram:
    """Each role has a thickness of its own."""
    factors = {
        role: 2 ** rng.uniform(-0.3, 0.45)
        for role in ("arm", "handle", "leg", "shelf", "stem", "top")
        if rng.random() < 0.5
    }

    def thickened(line: PartLine) -> PartLine:
        if not line.form or any((*line.form.lean, *line.form.bend)):
            return line
        is_thin = [sliders.is_thin(line, axis, host) and line.size[axis] < 0.5 * max(line.size) for axis in range(3)]
        growth = np.multiply(line.size, is_thin) * (factors.get(line.role, 1) - 1)
        low, high = np.clip([line.low - growth / 2, line.high + growth / 2], *host.bounds)
        return line.spanning(low, high, line.size + growth)

    return host.with_lines(map(thickened, host.lines))


def _can_exchange(role: str, host: ShapeProgram, donor: ShapeProgram) -> bool:
    """Not what is cut to fit other parts: legs that rails join, or a seat or a back between posts."""
    has_posts = [
        each.kind != "table" and any(line.role == "leg" and line.high[2] > 0.7 * each.size[2] for line in each.lines)
        for each in (host, donor)
    ]
    seats = [line for each in (host, donor) for line in each.lines if line.role == "seat"]
    if any(abs(line.low[0] + line.high[0]) > 0.3 for line in seats):  # a sofa that goes round a corner
        return False
    if role == "leg":
        return not any(has_posts) and all(line.role != "rail" for line in host.lines)
    return has_posts[0] == has_posts[1] if role == "back" else role != "seat" or not any(has_posts)


def _restyled(host: ShapeProgram, role: str, lines: Sequence[PartLine], rng: Generator) -> ShapeProgram:
    """Straight parts of that role get the form of another of their proportions, and those that matched still do."""

    def suits(own: PartLine, other: PartLine) -> bool:
        if not (own.form and other.form and own.role == other.role == role and own.form.axis == other.form.axis):
            return False
        is_straight = not any((*own.form.lean, *own.form.bend, *other.form.lean, *other.form.bend))
        keeps_outline = (own.form.round == 1) == (other.form.round == 1) or role not in ("seat", "arm", "top")
        keeps_foot = bool(own.form.turning) == bool(other.form.turning) or max(own.copies) > 1
        return (
            is_straight
            and keeps_outline
            and keeps_foot
            and np.ptp(np.log(np.divide(own.size, other.size))) < (0.9 if role == "leg" else 0.6)
        )

    own = [
        line
        for line in host.lines
        if suits(line, line) and (role != "leg" or line.high[2] < 0.7 * host.size[2] or host.kind in ("table", "stool"))
    ]
    if not own or not (donors := [line for line in lines if all(suits(each, line) for each in own)]):
        return host
    form = donors[rng.integers(len(donors))].form
    return host.with_lines(replace(line, form=form) if line in own else line for line in host.lines)
