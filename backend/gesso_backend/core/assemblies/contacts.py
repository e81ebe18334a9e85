"""Which parts touch, whether they make one piece, and whether that stands."""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.assemblies import forms
from gesso_backend.core.assemblies.forms import PartForm, Reals
from gesso_backend.core.assemblies.programs import PartLine, ShapeProgram, named

TOUCHING = 0.012  # of the diagonal: the widest gap that is a contact, as in the training data
_STEADY = 0.03  # of the height: how far the centre of mass must be inside the feet
_GRID = np.array(list(itertools.product(np.linspace(0, 1, 5), repeat=3)))
_HEADINGS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(16) * np.pi / 8])


def owners(program: ShapeProgram) -> NDArray[np.intp]:
    """Each part's line."""
    return np.repeat(np.arange(len(program.lines)), [len(line.places) for line in program.lines])


def distance_to(line: PartLine, points: Reals) -> Reals:
    """From (..., 3) to the nearest of the line's parts. The artist's own parts count as their boxes."""
    steps = np.rint((points - line.centres[0]) / np.maximum(line.pitch, 1e-9))
    places = np.clip(steps, 0, np.subtract(line.copies, 1))
    local = (points - line.centres[0] - places * line.pitch) * (1 - 2 * places * line.mirrored)
    return forms.distance(line.form or PartForm(), np.array(line.size), local)


def touching(program: ShapeProgram, widest: float = TOUCHING) -> NDArray[np.intp]:
    """(contacts, 2): pairs of parts. Their forms are compared on a grid in the space that their boxes share."""
    (centres, sizes), reach, lines = program.boxes(), widest * program.diagonal, owners(program)
    gaps = np.maximum(np.abs(centres[:, None] - centres) - (sizes[:, None] + sizes) / 2, 0)
    pairs = np.argwhere(np.triu(np.linalg.norm(gaps, axis=-1) <= reach, 1))
    if not any(line.form for line in program.lines):
        return pairs
    low, high = (centres - sizes / 2)[pairs].max(1), (centres + sizes / 2)[pairs].min(1)
    points = low[:, None] + _GRID * (high - low)[:, None]
    signs, apart = np.concatenate([line.signs for line in program.lines]), np.zeros((*pairs.shape, len(_GRID)))
    for index, line in enumerate(program.lines):
        rows, sides = np.nonzero(lines[pairs] == index)
        parts = pairs[rows, sides]
        local = (points[rows] - centres[parts, None]) * signs[parts, None]
        apart[rows, sides] = forms.distance(line.form or PartForm(), np.array(line.size), local)
    return pairs[np.maximum(apart, 0).sum(1).min(1) <= reach]


def pieces(count: int, pairs: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each part, the lowest part that it is joined to."""
    labels = np.arange(count)
    while (labels[pairs[:, 0]] != labels[pairs[:, 1]]).any():
        np.minimum.at(labels, pairs, labels[pairs[:, ::-1]])
    return labels


def is_one_piece(program: ShapeProgram, widest: float = TOUCHING) -> bool:
    return not pieces(program.part_count, touching(program, widest)).any()


def stands(program: ShapeProgram) -> bool:
    """Whether its centre of mass is well inside the outline of what touches the floor."""
    feet, masses = [], []
    for line in program.lines:
        form, size = line.form or PartForm(), np.array(line.size)
        centres, halves = forms.sections(form)
        masses += [line.volume * halves.prod(1).mean()] * len(line.places)
        corners = np.zeros((len(forms.STATIONS), 4, 3))
        corners[..., form.axis] = forms.STATIONS[:, None] - 0.5
        corners[..., form.across] = centres[:, None] + halves[:, None] * [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        points = line.centres[:, None] + line.signs[:, None] * corners.reshape(-1, 3) * size
        feet.append(points[points[..., 2] <= program.bounds[0, 2] + TOUCHING * program.diagonal])
    offsets = np.concatenate(feet) - np.average(program.boxes()[0], 0, masses)
    return bool((offsets[:, :2] @ _HEADINGS.T).max(0).min() >= _STEADY * program.size[2])


def attached(program: ShapeProgram) -> ShapeProgram:
    """With names and attachments, in the order of a spanning tree that grows from the largest part."""
    lines = named(program.lines)
    touches = np.zeros((len(lines), len(lines)), bool)
    touches[*owners(program)[touching(program)].T] = True
    touches |= touches.T
    order, waiting = list[int](), sorted(range(len(lines)), key=lambda index: -lines[index].volume)
    while waiting:
        is_reached = touches[order].any(0)
        waiting.remove(index := next((index for index in waiting if is_reached[index]), waiting[0]))
        lines[index] = replace(lines[index], attached=tuple(lines[each].name for each in order if touches[index, each]))
        order.append(index)
    return program.with_lines(lines[index] for index in order)
