"""Closing the small gaps that a proposal's bins leave."""

from collections.abc import Container

import numpy as np

from gesso_backend.core.assemblies import contacts, forms
from gesso_backend.core.assemblies.forms import PartForm, Reals
from gesso_backend.core.assemblies.programs import PartLine, ShapeProgram

TIGHT = 0.004  # of the diagonal: the widest gap that a snapped contact may have
_REACH, _STICK_REACH = 0.025, 0.09  # of the shape's side: how far a face grows, and the end of a leg or a rail
_PULL = 0.04  # of the diagonal: how far a loose part moves
_THINNEST_TOP = 0.01  # of the diagonal
_STEPS = np.linspace(0, 1, 8)
_STEP_BACK = 0.0006  # metres


def snapped(program: ShapeProgram, fixed: Container[PartLine] = ()) -> ShapeProgram:
    """The `fixed` lines stay as they are."""
    return _stepped_back(_pulled_in(_grown(_with_solid_top(program, fixed), fixed), fixed), fixed)


def _with_solid_top(program: ShapeProgram, fixed: Container[PartLine]) -> ShapeProgram:
    """The data has tops of sheet glass, which would look like paper."""

    def solid(line: PartLine) -> PartLine:
        low = *line.low[:2], min(line.low[2], line.high[2] - _THINNEST_TOP * program.diagonal)
        return line.spanning(low, line.high, line.size)

    return program.with_lines(
        solid(line) if line.role == "top" and line not in fixed else line for line in program.lines
    )


def _face_centres(line: PartLine) -> Reals:
    """(axes, low and high, parts, 3), on the form's surface, and as the first part has its low and high."""
    form, points = line.form or PartForm(), np.zeros((3, 2, 3))
    centres, halves = forms.sections(form)
    points[form.axis, :, form.axis] = -0.5, 0.5
    for side, axis in enumerate(form.across):
        points[form.axis, :, axis] = centres[[0, -1], side]
        points[form.across, :, axis] = centres[len(centres) // 2, side]
        points[axis, :, axis] += halves[len(centres) // 2, side] * np.array([-1, 1])
    return line.centres + line.signs * (points * line.size)[:, :, None]


def _grown(program: ShapeProgram, fixed: Container[PartLine]) -> ShapeProgram:
    """A face that has another part just ahead of it grows into that."""
    probes, reaches = [], []
    for line in program.lines:
        reach, (_, middle, longest) = _REACH * program.size, np.argsort(line.size)
        if line.role in ("leg", "rail", "stem", "back", "arm") and line.size[middle] < 0.4 * line.size[longest]:
            reach[longest] = _STICK_REACH * program.size[longest]
        outwards = np.diag(reach)[:, None, None] * np.array([-1, 1])[:, None, None] * line.signs
        probes.append(_face_centres(line)[..., None, :] + outwards[..., None, :] * _STEPS[:, None])
        reaches.append(reach)
    points, owners = np.concatenate(probes, 2), contacts.owners(program)  # (axes, 2, parts, steps, 3)
    is_inside = np.zeros(points.shape[:-1], bool)
    for index, line in enumerate(program.lines):
        near = ((points >= line.low) & (points <= line.high)).all(-1) & (owners != index)[:, None]
        is_inside[near] |= contacts.distance_to(line, points[near]) <= 1e-6
    ahead = _STEPS[is_inside.argmax(-1)]  # zero if it is inside already, or nothing is ahead

    lines = []
    for index, (line, reach) in enumerate(zip(program.lines, reaches, strict=True)):
        growth = ahead[:, :, owners == index].max(2) * reach[:, None]
        growth[[line.is_row(axis) for axis in range(3)]] = 0
        if line.form:  # the sides of a round or leaning part are not where its box's are
            growth[line.form.across] *= line.form.round < 1 and not any((*line.form.lean, *line.form.bend))
        low, high = line.low - growth[:, 0], line.high + np.where(line.mirrored, growth[:, 0], growth[:, 1])
        lines.append(line if line in fixed else line.spanning(low, high, line.size + growth.sum(1)))
    return program.with_lines(lines)


def _pulled_in(program: ShapeProgram, fixed: Container[PartLine]) -> ShapeProgram:
    """A line that is apart from the largest piece moves across the gap to it."""
    labels = contacts.pieces(program.part_count, contacts.touching(program, TIGHT))
    (centres, sizes), owners, lines = program.boxes(), contacts.owners(program), list(program.lines)
    is_held = labels == np.bincount(labels, sizes.prod(1)).argmax()
    for index in np.unique(owners[~is_held]):
        line, part = lines[index], np.flatnonzero(owners == index)[0]
        offsets = centres[is_held] - centres[part]
        gaps = np.sign(offsets) * np.maximum(np.abs(offsets) - (sizes[is_held] + sizes[part]) / 2, 0)
        gap = gaps[np.linalg.norm(gaps, axis=1).argmin()]
        if line not in fixed and np.linalg.norm(gap) < _PULL * program.diagonal:
            lines[index] = line.spanning(line.low + gap, line.high + np.where(line.mirrored, -gap, gap), line.size)
    return program.with_lines(lines)


def _stepped_back(program: ShapeProgram, fixed: Container[PartLine]) -> ShapeProgram:
    """Where overlapping parts have a face in one plane, which would flicker, the smaller one's steps back."""
    lines, settled = list(program.lines), list[PartLine]()
    for index in sorted(range(len(lines)), key=lambda index: (lines[index] not in fixed, -lines[index].volume)):
        line = lines[index]
        if settled and line not in fixed:
            centres, sizes = program.with_lines(settled).boxes()
            offsets, spare = line.centres[:, None] - centres, (sizes - line.size) / 2  # (own, other, 3)
            overlaps = (np.abs(offsets) < (sizes + line.size) / 2 - _STEP_BACK).all(-1)[..., None]
            back = np.zeros((2, 3))
            for _ in range(3):
                for end, sign in enumerate((-1, 1)):
                    apart = sign * line.signs[:, None] * offsets - spare - back[end]
                    back[end] += _STEP_BACK * (overlaps & (np.abs(apart) < 0.6 * _STEP_BACK)).any((0, 1))
            back = np.minimum(back, np.divide(line.size, 4))
            back[:, 0] = back[:, 0].max()  # so that it stays centred
            high = line.high - np.where(line.mirrored, back[0], back[1])
            lines[index] = line.spanning(line.low + back[0], high, line.size - back.sum(0))
        settled.append(lines[index])
    return program.with_lines(lines)
