"""Running a program at another size, thickness or count.

Each axis is stretched by one rising, piecewise linear map. It is rigid across thin parts and across the small gaps and
overhangs between attached ones. A rising map keeps the order of all faces, so contacts hold, even in closed loops.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gesso_backend.core.assemblies.contacts import TOUCHING
from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import MAX_COUNT, MAX_PARTS, PartLine, ShapeProgram, floats, standing_bounds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option

SIZE_RANGE, THICKNESS_RANGE = (0.6, 3.0), (0.5, 2.0)  # of the sliders, as factors

_OVERHANG = 0.03  # of the diagonal: faces of attached parts that are nearer keep their distance
_LEAST_STRETCH = 0.1  # below that, thin parts give way too


@dataclass(frozen=True)
class ShapeSliders:
    size: tuple[float, ...]
    thickness: float = 1.0
    counts: Mapping[str, int] = field(default_factory=dict)  # by the row's name, where it is not the program's


@dataclass(frozen=True)
class PartRow:
    """A line's repeat along one axis, with the lines that repeat in step with it, such as its drawers' handles."""

    name: str
    line: PartLine
    axis: int
    followers: tuple[PartLine, ...]
    margins: tuple[float, float]  # the room before the first part and after the last, as shares of that between two
    is_fixed: bool  # its count, since its parts carry others that do not repeat with them

    @property
    def count(self) -> int:
        return self.line.copies[self.axis]

    @property
    def limits(self) -> tuple[int, int]:
        """Of its slider."""
        if self.is_fixed:
            return self.count, self.count
        return 1 if self.line.is_packed(self.axis) else 2, min(3 * self.count, MAX_COUNT)


def rows(program: ShapeProgram) -> list[PartRow]:
    neighbours = {line.name: list[PartLine]() for line in program.lines}
    for first, second in _attachments(program):
        neighbours[first.name].append(second)
        neighbours[second.name].append(first)
    found = []
    for axis in range(3):
        waiting = sorted((line for line in program.lines if line.is_row(axis)), key=lambda line: -line.volume)
        while waiting:
            line, *_ = in_step = [waiting.pop(0)]
            for reached in in_step:
                for other in (each for each in neighbours[reached.name] if each in waiting):
                    if other.copies[axis] == line.copies[axis] and abs(other.pitch[axis] / line.pitch[axis] - 1) < 0.2:
                        waiting.remove(other)
                        in_step.append(other)
            name = line.name + (f".{'xyz'[axis]}" if sum(map(line.is_row, range(3))) > 1 else "")
            small = [
                each for each in neighbours[line.name] if each not in in_step and each.size[axis] < line.pitch[axis]
            ]
            is_fixed = any(
                each.role == "handle" or (len(neighbours[each.name]) == 1 and each.volume < line.volume)
                for each in small
            )
            found.append(
                PartRow(name, line, axis, tuple(in_step[1:]), _margins(line, axis, neighbours[line.name]), is_fixed)
            )
    return found


def is_thin(line: PartLine, axis: int, program: ShapeProgram) -> bool:
    """Whether that side of the part is a thickness, which stretching leaves alone."""
    side = line.size[axis]
    if line.is_packed(axis) or side > (0.42 if line.mirrored[axis] else 0.3) * program.size[axis]:
        return False
    return side < 0.05 * program.diagonal or (side < 0.16 * program.diagonal and side < 0.5 * max(line.size))


def run(program: ShapeProgram, sliders: ShapeSliders) -> ShapeProgram:
    """The same lines, where the sliders put them."""
    low, high, size = (np.array([getattr(line, name) for line in program.lines]) for name in ("low", "high", "size"))
    for axis, (start, end) in enumerate(standing_bounds(np.array(sliders.size)).T):
        knots, places = _stretch(program, axis, end - start, sliders.thickness)
        faces = [low[:, axis], low[:, axis] + size[:, axis], high[:, axis] - size[:, axis], high[:, axis]]
        low[:, axis], first_end, last_start, high[:, axis] = start + np.interp(faces, knots, places)
        size[:, axis] = np.maximum(first_end - low[:, axis], high[:, axis] - last_start)  # twins stay alike
    # A pair that is a hair off the middle would be further off for every stretch.
    offsets = np.array([(line.low[0] + line.high[0] - program.bounds[:, 0].sum()) / 2 for line in program.lines])
    is_pair = np.array([line.mirrored[0] for line in program.lines]) & (
        np.abs(offsets) < TOUCHING * program.diagonal / 2
    )
    shifts = is_pair * (offsets * min(*(sliders.size / program.size), 1) - (low + high)[:, 0] / 2)
    low[:, 0], high[:, 0] = low[:, 0] + shifts, high[:, 0] + shifts
    lines = {line.name: line.spanning(*box) for line, *box in zip(program.lines, low, high, size, strict=True)}
    for row in rows(program):
        lines |= _repeated(row, sliders.counts.get(row.name, row.count), lines)
    if (count := sum(int(np.prod(line.copies)) for line in lines.values())) > MAX_PARTS:
        raise GessoError(Code.OPTION, f"Those counts make {count:,} parts, and the limit is {MAX_PARTS}.")
    return program.with_lines(lines.values())


def resized(program: ShapeProgram, size: Reals, thickness: float = 1.0, crowding: float = 1.0) -> ShapeProgram:
    """With counts that keep each row at about its pitch, divided by `crowding`."""
    wanted = ((row, row.count * crowding * size[row.axis] / program.size[row.axis]) for row in rows(program))
    counts = {row.name: int(np.clip(round(count), *row.limits)) for row, count in wanted}
    return run(program, ShapeSliders(floats(size), thickness, counts))


def count_limits(program: ShapeProgram) -> dict[str, tuple[int, int]]:
    """Of the rows that have a slider."""
    return {row.name: row.limits for row in rows(program) if not row.is_fixed}


def checked_counts(program: ShapeProgram, counts: Mapping[str, float]) -> dict[str, int]:
    limits = count_limits(program)
    for name in sorted(counts.keys() - limits):
        remedy = f"Its rows are {', '.join(limits)}." if limits else "It has none whose count can change."
        raise GessoError(Code.OPTION, f'The shape has no row named "{name}".', remedy)
    return {
        name: Option(f"The count of {name}", int, 1, "", limits[name]).checked(count) for name, count in counts.items()
    }


def extremes(program: ShapeProgram) -> Iterator[ShapeSliders]:
    """Each slider at each of its ends, with the others at rest."""
    size = floats(program.size)
    for end in (0, 1):
        for axis in range(3):
            yield ShapeSliders(floats(np.where(np.arange(3) == axis, program.size * SIZE_RANGE[end], size)))
        yield ShapeSliders(size, THICKNESS_RANGE[end])
        yield from (ShapeSliders(size, 1, {name: limits[end]}) for name, limits in count_limits(program).items())


def _attachments(program: ShapeProgram) -> list[tuple[PartLine, PartLine]]:
    by_name = {line.name: line for line in program.lines}
    return [(line, by_name[name]) for line in program.lines for name in line.attached]


def _ends(line: PartLine, axis: int) -> set[tuple[float, float]]:
    """Where its first part and its last lie."""
    low, high, size = line.low[axis], line.high[axis], line.size[axis]
    return {(low, low + size), (high - size, high)}


def _stretch(program: ShapeProgram, axis: int, length: float, thickness: float) -> tuple[Reals, Reals]:
    """Places along the axis, and how far from its start they go."""
    start, end = program.bounds[:, axis]
    thin = [span for line in program.lines if is_thin(line, axis, program) for span in _ends(line, axis)]
    near, joints = _OVERHANG * program.diagonal, list[tuple[float, float]]()
    for first, second in _attachments(program):
        own, other = ([face for span in _ends(line, axis) for face in span] for line in (first, second))
        joints += {(min(a, b), max(a, b)) for a in own for b in other if abs(a - b) < near}
    spans = [np.reshape(each, (-1, 2)) for each in (thin, joints)]
    if axis == 0:  # what is centred stays so, even beside a part that has no twin
        spans = [np.concatenate([each, start + end - each[:, ::-1]]) for each in spans]
    knots = np.unique(np.concatenate([[start, end], *(each.ravel() for each in spans)]))
    middles, steps = (knots[1:] + knots[:-1]) / 2, np.diff(knots)
    in_thin, in_joint = (
        np.searchsorted(np.sort(each[:, 0]), middles) > np.searchsorted(np.sort(each[:, 1]), middles) for each in spans
    )
    is_free = ~(in_thin | in_joint)
    if steps[is_free].sum() < 0.2 * (end - start):  # a few narrow gaps would take all of the stretch
        is_free = ~in_thin
    steps[in_thin] *= thickness
    if (free := steps[is_free].sum()) > 0.05 * (end - start):
        steps[is_free] *= max((length - steps[~is_free].sum()) / free, _LEAST_STRETCH)
    return knots, np.append(0, steps.cumsum()) * length / steps.sum()


def _margins(line: PartLine, axis: int, neighbours: Sequence[PartLine]) -> tuple[float, float]:
    """More shelves spread over the whole of the sides that carry them, as far as the next part in their way."""
    low, high, pitch = line.low[axis], line.high[axis], line.pitch[axis]
    carriers = [each for each in neighbours if each.size[axis] > high - low - line.size[axis]]
    if not carriers:
        return 0, 0
    start, end = max(each.low[axis] for each in carriers), min(each.high[axis] for each in carriers)
    for each in (each for each in neighbours if each not in carriers):  # an end that holds something stays
        start = low if each.low[axis] < low + pitch / 2 else start
        end = high if each.high[axis] > high - pitch / 2 else end
    gap = max(pitch - line.size[axis], 1e-9)
    return min(max((low - start) / gap, 0), 1), min(max((end - high) / gap, 0), 1)


def _repeated(row: PartRow, count: int, lines: Mapping[str, PartLine]) -> dict[str, PartLine]:
    """The row's lines with that many copies, from `lines`, which are already stretched."""
    axis, line = row.axis, lines[row.line.name]
    span, size = line.high[axis] - line.low[axis], line.size[axis]
    if row.line.is_packed(axis):
        gap = min(row.line.pitch[axis] - row.line.size[axis], 0.2 * span / count)
        size = (span - max(gap, -0.2 * span / count) * (count - 1)) / count
        first, pitch = line.low[axis] + size / 2, (span - size) / max(count - 1, 1)
    else:
        before, after = row.margins
        pitch = line.pitch[axis] * (row.count - 1 + before + after) / (count - 1 + before + after)
        first, size = line.low[axis] + size / 2 - before * (line.pitch[axis] - pitch), min(size, pitch)
    placed = {line.name: _spread(line, axis, count, first, pitch, size)}
    for follower in row.followers:
        scale, own = size / row.line.size[axis], lines[follower.name]
        offset = (follower.centres.mean(0) - row.line.centres.mean(0))[axis] * scale
        own_size = (
            follower.size[axis] * scale
            if follower.is_packed(axis)
            else min(own.size[axis], follower.size[axis] * max(scale, 1), pitch or size)
        )
        own_pitch = pitch * follower.pitch[axis] / row.line.pitch[axis] if count == row.count else pitch
        start = first + offset + (pitch - own_pitch) * (count - 1) / 2
        placed[own.name] = _spread(own, axis, count, start, own_pitch, own_size)
    return placed


def _spread(line: PartLine, axis: int, count: int, first: float, pitch: float, size: float) -> PartLine:
    low, high, sizes, copies = list(line.low), list(line.high), list(line.size), list(line.copies)
    low[axis], high[axis] = first - size / 2, first + pitch * (count - 1) + size / 2
    sizes[axis], copies[axis] = size, count
    return replace(line, copies=tuple(copies)).spanning(low, high, sizes)
