"""Programs as tokens: a header with the kind, the size and each role's count of lines, then each line's fields."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.assemblies.forms import PartForm, Reals
from gesso_backend.core.assemblies.programs import KINDS, ROLES, PartLine, floats, standing_bounds

Tokens = NDArray[np.int64]

BINS = MASK = 64  # the values of any field, and the one after them
LAST = BINS - 1
MAX_LINES, MAX_COPIES = 24, 24

KIND, TIDY, SIZE, COUNTS = 0, 1, slice(2, 5), slice(5, 5 + len(ROLES))
HEADER_FIELDS = COUNTS.stop

# A line's rank is its number among those of its role, which tells apart lines that are otherwise all masked.
ROLE, RANK, LOW, HIGH, SIDE, COPIES = 0, 1, slice(2, 5), slice(5, 8), slice(8, 11), slice(11, 14)
AXIS, ROUND, SOFT, TURNING, CURVES = 14, 15, 16, 17, slice(18, 24)
LINE_FIELDS = CURVES.stop
FORM = slice(AXIS, LINE_FIELDS)

MIRRORED = 0  # among the copies
_SHORTEST, _LONGEST = 0.1, 4.0  # metres
_STRAIGHT = 31


def size_tokens(size: Reals) -> Tokens:
    return _binned(np.log(size / _SHORTEST) / np.log(_LONGEST / _SHORTEST))


def size_of(tokens: Tokens) -> Reals:
    return _SHORTEST * (_LONGEST / _SHORTEST) ** (tokens / LAST)


def header_tokens(kind: str, tidy: bool, size: Reals, lines: Sequence[PartLine]) -> Tokens:
    counts = np.bincount([ROLES.index(line.role) for line in lines], minlength=len(ROLES))
    return np.array([KINDS.index(kind) if kind else MASK, tidy, *size_tokens(size), *counts])


def line_tokens(lines: Sequence[PartLine], size: Reals, turnings: Reals) -> Tokens:
    """(lines, LINE_FIELDS). Faces that are flush get the same token. `turnings` is the model's table of profiles."""
    tokens, corner = np.full((len(lines), LINE_FIELDS), MASK), standing_bounds(size)[0]
    if not lines:
        return tokens
    tokens[:, ROLE] = [ROLES.index(line.role) for line in lines]
    tokens[:, RANK] = np.tril(tokens[:, ROLE, None] == tokens[:, ROLE], -1).sum(1).clip(0, LAST)
    tokens[:, LOW] = _binned(([line.low for line in lines] - corner) / size)
    tokens[:, HIGH] = _binned(([line.high for line in lines] - corner) / size)
    tokens[:, SIDE] = _binned(np.sqrt([line.size for line in lines] / size))  # finer for what is thin
    copies = np.minimum([line.copies for line in lines], MAX_COPIES)
    tokens[:, COPIES] = np.where([line.mirrored for line in lines], MIRRORED, copies)
    for row, form in zip(tokens, (line.form for line in lines), strict=True):
        if form:
            turning = 1 + np.abs(turnings - form.turning).sum(1).argmin() if form.turning else 0
            curves = (round(_STRAIGHT * (1 + each)) for each in (*form.lean, *form.bend, *form.taper))
            row[FORM] = form.axis, round(form.round * 60), round(form.soft * 60), turning, *curves
    return tokens


def line_of(row: Tokens, size: Reals, turnings: Reals) -> PartLine:
    """Any tokens give a valid line."""
    mirrored = (row[COPIES] == MIRRORED) & [True, True, False]
    copies = np.where(row[COPIES] == MIRRORED, 2, row[COPIES].clip(1, MAX_COPIES))
    low, high = np.sort([row[LOW], row[HIGH]], 0) / LAST
    if abs(low[0] + high[0] - 1) < 2.5 / LAST:
        low[0], high[0] = 0.5 - (high[0] - low[0]) / 2, 0.5 + (high[0] - low[0]) / 2
    side = (np.maximum(row[SIDE], 2) / LAST) ** 2
    # The faces' bins are too coarse for the thickness of one thin part, so its side says that.
    span = np.where((copies == 1) & (side < 0.15), side, np.maximum(high - low, side))
    low = np.where(low == 0, 0, np.where(high == 1, 1 - span, (low + high - span) / 2)).clip(0, 1 - span)
    side = np.minimum(side, 1.1 * span / copies)
    start = standing_bounds(size)[0] + low * size

    curves = (row[CURVES] / _STRAIGHT - 1).clip(-0.93, 0.93)
    lean, bend, taper = map(floats, np.where(np.abs(curves) < 0.07, 0, curves).reshape(3, 2))
    turning = floats(turnings[row[TURNING] - 1]) if 0 < row[TURNING] <= len(turnings) else ()
    corner, soft = min(round(int(row[ROUND]) / 30) / 2, 1.0), min(round(int(row[SOFT]) / 6) / 10, 1.0)
    form = PartForm(min(int(row[AXIS]), 2), corner, soft, lean, bend, taper, turning)
    line = PartLine(ROLES[row[ROLE]], (), (), (), tuple(copies.tolist()), tuple(mirrored.tolist()), form)
    return line.spanning(start, start + span * size, side * size)


def _binned(shares: Reals) -> Tokens:
    return np.rint(shares * LAST).clip(0, LAST).astype(np.int64)
