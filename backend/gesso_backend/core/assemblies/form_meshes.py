"""A form as a closed mesh of quads: rings along its sweep, and a cap at each end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.assemblies import forms
from gesso_backend.core.assemblies.forms import PartForm, Reals

_BEVEL = 0.004  # metres
_RECESS = 0.15  # of a hollow part's length, at each end


@dataclass(frozen=True)
class FormMesh:
    positions: Reals  # (vertices, 3), from the box's centre
    quads: NDArray[np.intp]  # (quads, 4)
    uvs: Reals  # (quads, 4, 2), in metres from the corner of one rectangle
    edge: float  # the radius of its edges

    @property
    def triangles(self) -> NDArray[np.intp]:
        return np.concatenate([self.quads[:, :3], self.quads[:, [0, 2, 3]]])


def form_mesh(form: PartForm, size: Reals, hollow: bool = False) -> FormMesh:
    """`hollow` sinks both caps, as for a lamp's shade."""
    thinnest = forms.thinnest_side(form, size)
    edge = max(min(form.soft, 0.96) * thinnest / 2, min(_BEVEL, thinnest / 6))
    rings = _rings(form, size, edge, hollow)  # (rings, points, 3): across, across, along
    count, around = rings.shape[:2]
    numbers = np.arange(count * around).reshape(count, around)
    # A ring is symmetric, so the rungs between its two halves cut its cap into quads.
    rung = np.arange(around // 2 - 1)
    cap = np.stack([rung, rung + 1, around - 2 - rung, around - 1 - rung], 1)
    quads = np.concatenate([_cells(np.append(numbers, numbers[:, :1], 1)), cap[:, ::-1], numbers[-1][cap]])

    girth = np.linalg.norm(np.roll(rings, -1, 1) - rings, axis=-1).max(0)
    run = np.linalg.norm(np.diff(rings, axis=0), axis=-1).mean(1)
    side = np.stack(np.meshgrid(np.append(0, girth.cumsum()), np.append(0, run.cumsum())), -1)
    first, last = (ring - ring.min(0) for ring in (rings[0, :, :2] * (1, -1), rings[-1, :, :2]))
    margin = 0.04 * max(size)
    first += 0, run.sum() + margin
    last += first[:, 0].max() + margin, run.sum() + margin
    uvs = np.concatenate([_cells(side), first[cap[:, ::-1]], last[cap]])

    positions = np.empty((count * around, 3))
    positions[:, [*form.across, form.axis]] = rings.reshape(-1, 3)
    # Rounded edges cut the corners off a part that leans or tapers, and it must fill its box.
    positions = (positions - positions.min(0)) / np.ptp(positions, axis=0) * size - size / 2
    if form.axis == 1:  # X, Z, Y is left-handed
        quads, uvs = quads[:, ::-1], uvs[:, ::-1] * (-1, 1) + (uvs[..., 0].max(), 0)
    return FormMesh(positions, quads, uvs, edge)


def _cells(grid: NDArray[np.generic]) -> NDArray[np.generic]:
    """From (rows, columns, ...) to (cells, 4 corners, ...)."""
    corners = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2)
    return corners.reshape(-1, *corners.shape[2:])


def _rings(form: PartForm, size: Reals, edge: float, hollow: bool) -> Reals:
    length = size[form.axis]
    turn = np.linspace(0, np.pi / 2, 4 if form.soft else 2)
    rise, sink = edge * (1 - np.cos(turn)), edge * (1 - np.sin(turn))
    inner = forms.STATIONS[:: 1 if form.turning else 2] * length if form.turning or any(form.bend) else np.zeros(0)
    inner = inner[(inner > 1.2 * edge) & (inner < length - 1.2 * edge)]
    heights, insets = np.concatenate([rise, inner, length - rise[::-1]]), np.concatenate([sink, 0 * inner, sink[::-1]])
    if hollow:
        heights = np.concatenate([[_RECESS * length], heights, [(1 - _RECESS) * length]])
        insets = np.pad(insets, 1, constant_values=2 * edge)
    centres, full = forms.sections_at(form, size, heights / length)
    halves = np.maximum(full - insets[:, None], 0.04 * full)

    if form.round == 1:
        quarter = 3 if halves.max() < 0.04 else 4 if halves.max() < 0.12 else 8
        angles = (np.arange(4 * quarter) + 0.5) * np.pi / (2 * quarter)
        outline = halves[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
    else:
        arc = np.linspace(0, np.pi / 2, 4 if form.soft or form.round else 2)
        angles = (np.arange(4)[:, None] * np.pi / 2 + arc).ravel()
        quadrants = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], len(arc), 0)
        radii = np.maximum(np.maximum(form.round * full.min(1), edge) - insets, 0.3 * edge)
        radii = np.minimum(radii, 0.96 * halves.min(1))[:, None, None]
        outline = (halves[:, None] - radii) * quadrants + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
    along = np.broadcast_to(heights[:, None, None] - length / 2, (*outline.shape[:2], 1))
    return np.concatenate([centres[:, None] + outline, along], -1)
