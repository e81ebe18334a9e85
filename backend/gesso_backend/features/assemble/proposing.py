"""Asking the model for parts, snapping them together, and refusing what floats or would topple."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from gesso_backend.core.assemblies import contacts, forms, sliders
from gesso_backend.core.assemblies.forms import PartForm
from gesso_backend.core.assemblies.programs import (
    MAX_PARTS,
    ROLES,
    PartLine,
    ShapeProgram,
    floats,
    moved,
    standing_bounds,
)
from gesso_backend.core.assemblies.proposals import PartInputs, PartProposal
from gesso_backend.features.assemble.snapping import TIGHT, snapped
from gesso_backend.models.protocols import PartGenerator

Size = Sequence[float | None]

_ALONE, _IN_A_BATCH = 8, 3  # proposals for each shape, in a round
_ROUNDS = 8
_MOST_GIVEN = 32  # lines that the model is shown
_TEMPERATURES = (0.8, 1.0, 1.2, 1.4, 1.6, 2.0)  # of a re-roll's rounds, until something else comes up


def sample_program(
    generator: PartGenerator, kind: str, size: Size, seed: int, rows: Collection[str] = ()
) -> ShapeProgram | None:
    """As `sample_programs`, from more proposals. It has those `rows`, and is one piece at every slider's ends."""
    for seed_of_round in _seeds(seed):
        (proposals,) = generator.propose_parts([PartInputs(kind, tuple(size))], _ALONE, seed_of_round)
        programs = filter(None, (accepted(each, kind, size) for each in proposals))
        suitable = (each for each in programs if sliders.count_limits(each).keys() >= set(rows))
        if program := next(filter(holds_at_the_ends, suitable), None):
            return program
    return None


def sample_programs(
    generator: PartGenerator, wanted: Sequence[tuple[str, Size]], seed: int
) -> list[ShapeProgram | None]:
    """One for each kind and size, all in one batch. It has each side exactly, and the model chooses one that is None.

    The likeliest proposal that holds together wins. The result is None if none did in several rounds.
    """
    found: list[ShapeProgram | None] = [None] * len(wanted)
    for seed_of_round in _seeds(seed):
        if not (waiting := [index for index, program in enumerate(found) if not program]):
            break
        inputs = [PartInputs(wanted[index][0], tuple(wanted[index][1])) for index in waiting]
        for index, proposals in zip(waiting, generator.propose_parts(inputs, _IN_A_BATCH, seed_of_round), strict=True):
            found[index] = next(filter(None, (accepted(each, *wanted[index]) for each in proposals)), None)
    return found


def holds_at_the_ends(program: ShapeProgram) -> bool:
    return all(contacts.is_one_piece(sliders.run(program, ends)) for ends in sliders.extremes(program))


def accepted(proposal: PartProposal, kind: str, size: Size) -> ShapeProgram | None:
    """The proposal, snapped and at that size, if it is one piece that stands."""
    if not proposal.lines or (program := ShapeProgram(kind, proposal.lines)).part_count > MAX_PARTS // 5:
        return None
    ratios = [side / own for side, own in zip(size, proposal.size, strict=True) if side]
    scale = float(np.median(ratios + [1.0] * (len(ratios) == 2))) if ratios else 1.0  # a doll's chair has thin legs
    exact = np.array([side or own * scale for side, own in zip(size, proposal.size, strict=True)])
    program = _filling(contacts.attached(snapped(program)), np.multiply(proposal.size, scale))
    if not np.allclose(program.size, exact):
        program = _filling(sliders.resized(program, exact), exact)
    return program if contacts.is_one_piece(program, TIGHT) and contacts.stands(program) else None


def rerolled(generator: PartGenerator, program: ShapeProgram, names: Collection[str], seed: int) -> ShapeProgram | None:
    """With other parts in place of those lines. A role that is wholly replaced may get another number of lines."""
    kept, old = ([line for line in program.lines if (line.name in names) == gone] for gone in (False, True))
    if not kept:
        return sample_program(generator, program.kind or "chair", floats(program.size), seed)
    given = _largest(kept)
    totals, open_roles = (
        Counter(line.role for line in given + tuple(old)),
        {line.role for line in old} - {line.role for line in kept},
    )
    counts = {role: (1, totals[role] + 3) if role in open_roles else (totals[role],) * 2 for role in ROLES}
    # Without their forms, the other parts say less about which one shape this is.
    plain = tuple(replace(line, form=None) for line in given)
    for temperature, seed_of_round in zip(_TEMPERATURES, _seeds(seed), strict=False):
        asked = PartInputs(program.kind, floats(program.size), given, counts, temperature)
        inputs = [asked, *[replace(asked, given=plain)] * 2, replace(asked, kind="", given=plain)]
        for proposal in _ranked(generator.propose_parts(inputs, 6, seed_of_round)):
            if _differs(proposal.lines, old, program) and (whole := _joined(program, kept, proposal)):
                return whole
    return None


def completed(
    generator: PartGenerator, partial: ShapeProgram, size: Size, seed: int, roles: Collection[str] = ROLES
) -> ShapeProgram | None:
    """With the parts of those roles that it lacks. A side that is None is the present one, but the height may grow."""
    present = np.abs(partial.bounds).max(0) * (2, 2, 1)
    width, depth, height = (max(side or 0, own) for side, own in zip(size, floats(present), strict=True))
    no_more = {role: (0, 0) for role in ROLES if role not in roles}
    asked = PartInputs(partial.kind, (width, depth, height), _largest(partial.lines), no_more, temperature=0.6)
    inputs = [asked, asked, *[replace(asked, size=(width, depth, size[2] and height))] * 4]
    for seed_of_round in _seeds(seed)[: _ROUNDS // 2]:
        proposals = generator.propose_parts(inputs, 4, seed_of_round)
        if sum(not some[0].lines for some in proposals) > len(inputs) / 2:  # it takes the shape to be whole
            return None
        for proposal in _ranked(proposals):
            if (
                (whole := _joined(partial, partial.lines, proposal))
                and contacts.stands(whole)
                and whole.bounds[0, 2] < 0.02 * height
            ):
                return whole
    return None


def _seeds(seed: int) -> list[int]:
    return np.random.default_rng(seed).integers(2**31, size=_ROUNDS).tolist()


def _ranked(proposals: list[list[PartProposal]]) -> list[PartProposal]:
    return sorted((each for some in proposals for each in some if each.lines), key=lambda each: -each.likelihood)


def _largest(lines: Sequence[PartLine]) -> tuple[PartLine, ...]:
    return tuple(sorted(lines, key=lambda line: -line.volume)[:_MOST_GIVEN])


def _filling(program: ShapeProgram, size: forms.Reals) -> ShapeProgram:
    return program.with_lines(moved(line, program.bounds, standing_bounds(size)) for line in program.lines)


def _joined(before: ShapeProgram, kept: Sequence[PartLine], proposal: PartProposal) -> ShapeProgram | None:
    """The kept lines and the new ones, unless that is in more pieces than before, or no longer stands."""
    if (whole := before.with_lines([*kept, *proposal.lines])).part_count > MAX_PARTS:
        return None
    whole = snapped(whole, kept)
    pieces = [len(set(contacts.pieces(each.part_count, contacts.touching(each, TIGHT)))) for each in (before, whole)]
    is_on_floor = whole.bounds[0, 2] < before.bounds[0, 2] + contacts.TOUCHING * before.diagonal
    holds = pieces[1] <= pieces[0] and is_on_floor and (contacts.stands(whole) or not contacts.stands(before))
    return contacts.attached(whole) if holds else None


def _differs(new: Sequence[PartLine], old: Sequence[PartLine], program: ShapeProgram) -> bool:
    """Whether an artist would see it."""

    def matches(first: PartLine, second: PartLine) -> bool:
        a, b = first.form or PartForm(), second.form or PartForm()
        outlines = np.abs(np.subtract(forms.sections(a), forms.sections(b))).max()
        faces = np.abs(np.subtract([first.low, first.high, first.size], [second.low, second.high, second.size]))
        is_like = outlines < 0.1 and a.round == b.round and abs(a.soft - b.soft) < 0.5
        is_like &= np.abs(np.log(np.divide(first.size, second.size))).max() < 0.3
        return first.copies == second.copies and bool(is_like) and bool((faces < 0.06 * program.size).all())

    return len(new) != len(old) or not all(any(matches(line, other) for other in old) for line in new)
