"""Fitting forms to the data's meshes, and cutting up those that no one form fits."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from gesso_backend.core.assemblies import forms
from gesso_backend.core.assemblies.form_meshes import form_mesh
from gesso_backend.core.assemblies.forms import STATIONS, PartForm, Reals
from gesso_backend.core.assemblies.programs import floats

_SLICES = 8
_WORTH_CUTTING = 0.76  # the most that the pieces may take up, of the room that the whole does


def surface_points(triangles: Reals, count: int) -> Reals:
    rng, sides = np.random.default_rng(0), triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) + 1e-14
    chosen = triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
    return np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), count), chosen)


def fit_form(points: Reals, size: Reals) -> tuple[PartForm, float]:
    """For points on a surface, from its box's centre. Also how far they are from the form's, in metres."""

    def error(form: PartForm) -> float:
        return float(np.abs(forms.distance(form, size, points[:500])).mean())

    def cost(form: PartForm) -> float:  # a plain form wins unless another is clearly better
        extras = np.count_nonzero(
            [*form.lean, *form.bend, *form.bend, *form.taper, form.soft, form.round, len(form.turning)]
        )
        narrow, wide = sorted(size[form.across] * forms.sections(form)[1].mean(0))
        extras += 10 * (form.round == 1 and wide > 2 * narrow)
        return (error(form) + 0.01 * size.min()) * (1 + 0.05 * extras + 0.02 * (form.axis != size.argmax()))

    sweeps = [form for axis in range(3) for form in _sweeps(points / size, size, axis)]
    best = min((replace(form, round=each) for form in sweeps for each in (0.0, 1.0)), key=cost)
    rounds = (1.0,) if best.turning else (0.0, 0.5, 1.0)
    edges = itertools.product((best, PartForm(best.axis), PartForm(int(size.argmin()))), rounds, (0.0, 0.3, 0.6, 0.9))
    best = min((replace(form, round=corner, soft=soft) for form, corner, soft in edges), key=cost)
    return best, error(best)


def cut(triangles: Reals, diagonal: float, depth: int = 3) -> list[Reals]:
    """Pieces that forms fit better, such as the seat, the back and the arms of a sofa that is one surface."""
    points = surface_points(triangles, 2500)
    low, high = triangles.min((0, 1)), triangles.max((0, 1))
    size = np.maximum(high - low, 1e-3 * diagonal)
    if not depth or np.sort(size)[1] < 0.12 * diagonal:
        return [triangles]
    form, error = fit_form(points - (low + high) / 2, size)
    gaps = KDTree(points - (low + high) / 2).query(_points_on(form, size))[0]  # where it fills in a frame
    error = max(error, 0.3 * float(gaps.mean()))
    if error < 0.005 * diagonal or (form.round == 1 and form.axis == 2 and error < 0.012 * diagonal):
        return [triangles]
    few = points[:1200]

    def room(axis: int, at: list[float], ahead: bool) -> float:
        """The arms of a sofa are worth cutting off only because what is left can be cut again."""
        sides = np.searchsorted(low[axis] + np.multiply(at, size[axis]), few[:, axis])
        pieces = [few[sides == side] for side in range(len(at) + 1)]
        rooms = [_least_room(piece, diagonal) if ahead else _room(piece, diagonal) for piece in pieces]
        return sum(rooms) * (1 + 0.03 * len(at))

    shares = np.linspace(0.03, 0.97, 32)
    cuts = [(axis, [share]) for axis in (1, 2) for share in shares]
    cuts += [(axis, [share, 1 - share]) for axis in range(3) for share in shares[:15]]
    whole = _room(few, diagonal)
    for ahead in (False, True):
        axis, at = min(cuts, key=lambda each: room(each[0], each[1], ahead))
        if room(axis, at, ahead) < _WORTH_CUTTING * whole:
            break
    else:
        return [triangles]
    planes = low[axis] + np.array([-1, *at, 2]) * size[axis]
    slabs = (_above(-_above(-triangles, axis, -end), axis, start) for start, end in itertools.pairwise(planes))
    return [piece for slab in slabs if len(slab) for piece in cut(slab, diagonal, depth - 1)]


def _points_on(form: PartForm, size: Reals) -> Reals:
    mesh = form_mesh(form, size)
    return surface_points(mesh.positions[mesh.triangles], 200)


def _room(points: Reals, diagonal: float) -> float:
    return float((np.ptp(points, axis=0) + 0.01 * diagonal).prod()) if len(points) else 0.0


def _least_room(points: Reals, diagonal: float) -> float:
    """That they take up after the best single cut, or none."""
    if len(points) < 2:
        return 0.0
    ordered = points[points.argsort(0).T]  # (axis, points, 3)
    before, after = (
        (np.maximum.accumulate(each, 1) - np.minimum.accumulate(each, 1) + 0.01 * diagonal).prod(2)
        for each in (ordered, ordered[:, ::-1])
    )
    return min(_room(points, diagonal), 1.1 * float((before[:, :-1] + after[:, -2::-1]).min()))


def _above(triangles: Reals, axis: int, plane: float) -> Reals:
    """What is left of them on the higher side of a plane."""
    ordered = np.take_along_axis(triangles, triangles[..., axis].argsort(1)[..., None], 1)
    below = (ordered[..., axis] < plane).sum(1)

    def crossing(start: Reals, end: Reals) -> Reals:
        return start + (end - start) * ((plane - start[:, axis]) / (end - start)[:, axis])[:, None]

    (a, b, c), (d, e, f) = ordered[below == 1].swapaxes(0, 1), ordered[below == 2].swapaxes(0, 1)
    clipped = [(crossing(a, b), b, c), (crossing(a, b), c, crossing(a, c)), (crossing(d, f), crossing(e, f), f)]
    return np.concatenate([ordered[below == 0], *(np.stack(corners, 1) for corners in clipped)])


def _sweeps(points: Reals, size: Reals, axis: int) -> list[PartForm]:
    """Candidates along one axis, from the outlines of slices. The points are in a box from -0.5 to 0.5."""
    plain = PartForm(axis)
    along, across = points[:, axis] + 0.5, points[:, plain.across]
    slices = np.clip((along * _SLICES).astype(int), 0, _SLICES - 1)
    filled = [each for each in range(_SLICES) if (slices == each).sum() > 5]
    if len(filled) < _SLICES - 1:
        return [plain]
    low, high = np.array([(across[slices == each].min(0), across[slices == each].max(0)) for each in filled]).swapaxes(
        0, 1
    )
    at = (np.array(filled) + 0.5) / _SLICES
    _, lean, bend = np.linalg.lstsq(np.stack([at**0, at, 4 * at * (1 - at)], 1), (low + high) / 2, rcond=None)[0]
    slope, start = np.polyfit(at, high - low, 1)
    taper = -slope / np.maximum(start, start + slope).clip(1e-6)

    def clear(values: Reals, least: float, most: float) -> tuple[float, ...]:
        return floats(np.where(np.abs(values) < least, 0, values.clip(-most, most)))

    leaning = replace(plain, lean=clear(lean, 0.08, 0.93))
    bent = replace(leaning, bend=clear(bend, 0.1, 0.9))
    found = [plain, leaning, bent, *(replace(each, taper=clear(taper, 0.15, 0.8)) for each in (leaning, bent))]
    if axis == 2 and 0.8 < size[0] / size[1] < 1.25 and not any(leaning.lean):
        radii = np.linalg.norm(across, axis=1) * 2
        near = [radii[np.abs(along - station) < 0.03] for station in STATIONS]
        if all(map(len, near)):
            turning = np.clip([np.quantile(each, 0.8) for each in near], 0.08, 1)
            found.append(PartForm(axis, 1.0, turning=floats(turning / turning.max())))
    return list(dict.fromkeys(found))
