"""The data's furniture, and its programs."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gesso_backend.core.assemblies import contacts
from gesso_backend.core.assemblies.forms import STATIONS, PartForm, Reals
from gesso_backend.core.assemblies.programs import PartLine, ShapeProgram, bounds_of, moved, standing_bounds
from gesso_backend.features.assemble.grouping import grouped, loose_part
from gesso_backend.features.assemble.roles import SEATING, role_of
from training.parts.fitting import cut, fit_form, surface_points

_PADDED = ("sofa", "armchair")
_WHOLE = ("shade", "cushion", "bedding", "top", "handle", "door", "drawer")
_FRONT = 0.02  # metres: the thinnest door
_PIXELS = 48
_VIEWS = np.array([(0, -1, 0.3), (1, -1, 0.4), (-1, -1, 0.4), (1, 1, 0.3), (-1, 1, 0.3), (0.1, -1, -0.1)])


@dataclass(frozen=True)
class Furniture:
    number: int
    kind: str
    is_held_out: bool
    roles: list[str]
    parts: list[Reals]  # each (triangles, 3, 3)

    @property
    def size(self) -> Reals:
        return np.ptp(np.concatenate(self.parts), axis=(0, 1))


def load_furniture(folder: Path) -> list[Furniture]:
    with np.load(folder / "parts.npz") as file:
        data = dict(file)

    def triangles(part: int) -> Reals:
        stored = data["vertices"][slice(*data["vertex_start"][part : part + 2])]
        points = data["centre"][part] + (stored / 255 - 0.5) * data["size"][part] @ data["axes"][part].T
        return points[data["faces"][slice(*data["face_start"][part : part + 2])]]

    found = []
    for number, shape in enumerate(json.loads((folder / "shapes.json").read_text("utf-8"))):
        parts = range(*data["start"][number : number + 2])
        roles = data["roles"][data["role"][parts]].tolist()
        found.append(Furniture(number, shape["kind"], bool(data["held_out"][number]), roles, [*map(triangles, parts)]))
    return found


def program_of(shape: Furniture, tidy: bool) -> ShapeProgram:
    """With a fitted form in each box. A `tidy` one has its compound parts cut up, and no hidden or tiny ones."""
    diagonal = float(np.linalg.norm(shape.size))
    pieces = list(zip(shape.roles, shape.parts, strict=True))
    if tidy:
        wholes, pieces = [piece for piece, seen in zip(pieces, _are_seen(shape.parts), strict=True) if seen], []
        for role, whole in wholes:
            slabs = [whole] if _stays_whole(role, whole, shape) else cut(whole, diagonal)
            is_vague = role == "shell" or (role == "body" and shape.kind in SEATING)
            pieces += [("" if len(slabs) > 1 or is_vague else role, slab) for slab in slabs]
    loose = [loose_part(number, piece, role, role, 0.003 * diagonal) for number, (role, piece) in enumerate(pieces)]
    bounds, lines = bounds_of([part.line for part in loose]), []
    for group in grouped(loose, 0.012 * diagonal):
        own = loose[group.parts[0]].line
        form, _ = fit_form(surface_points(pieces[group.parts[0]][1], 2500) - own.centres[0], np.array(own.size))
        line = replace(group.line, form=form, role=own.role or role_of(group.line, bounds, shape.kind))
        lines.append(_tidied(line, form, shape.kind, diagonal) if tidy else line)
    bounds = bounds_of(lines)
    lines = [moved(line, bounds, standing_bounds(bounds[1] - bounds[0])) for line in lines]
    return contacts.attached(ShapeProgram(shape.kind, tuple(lines)))


def _stays_whole(role: str, triangles: Reals, shape: Furniture) -> bool:
    if role == "back" and shape.kind in _PADDED:
        return bool(np.ptp(triangles[..., 1]) < 0.5 * shape.size[1])
    return role in _WHOLE or (role == "body" and shape.kind == "cabinet")


def _tidied(line: PartLine, form: PartForm, kind: str, diagonal: float) -> PartLine:
    """Fronts are flat, and upholstery is soft, however few faces the data gave them."""
    if line.role in ("door", "drawer") and line.size[1] < _FRONT:  # or the body's bins would swallow it
        line = line.spanning(np.subtract(line.low, (0, _FRONT - line.size[1], 0)), line.high, line.size)
    if line.role == "bedding":
        return replace(line, form=PartForm(2, soft=min(max(form.soft, 0.3), 0.6)))
    if line.role in ("door", "drawer", "panel"):
        return replace(line, form=PartForm(int(np.argmin(line.size))))
    if line.role == "shade" and form.turning:  # the ripples are those of its wires
        slope, start = np.polyfit(STATIONS, form.turning, 1)
        return replace(line, form=PartForm(2, 1.0, taper=(float(-slope / max(start, start + slope)),) * 2))
    is_padded = kind in _PADDED and line.role in ("seat", "back", "arm") and min(line.size) > 0.03 * diagonal
    if is_padded or line.role == "cushion":
        least = 0.9 if line.role == "cushion" else 0.3
        bend = tuple(0.0 if abs(each) < 0.3 else each for each in form.bend)
        return replace(
            line,
            form=replace(
                form,
                soft=max(form.soft, least),
                round=min(form.round, 0.5) if form.axis == np.argmax(line.size) else 0.0,
                bend=bend,
            ),
        )
    return line


def _are_seen(parts: list[Reals]) -> list[bool]:
    """Whether each is the nearest at a few pixels of some small pictures."""
    clouds = [
        surface_points(
            part,
            int(
                200
                + 40000
                * (np.ptp(part, axis=(0, 1)) / np.ptp(np.concatenate(parts), axis=(0, 1))).clip(0.02).prod() ** 0.5
            ),
        )
        for part in parts
    ]
    points, owners = np.concatenate(clouds), np.repeat(np.arange(len(parts)), [*map(len, clouds)])
    seen = np.zeros(len(parts))
    for view in _VIEWS:
        right = np.cross(view, (0, 0, 1))
        flat = points @ np.stack([right, np.cross(right, view)], 1)
        pixels = ((flat - flat.min(0)) / np.ptp(flat, axis=0) * (_PIXELS - 1)).astype(int) @ (1, _PIXELS)
        order = np.argsort(-points @ view)
        seen += np.bincount(owners[order[np.unique(pixels[order], return_index=True)[1]]], minlength=len(parts))
    return (seen >= 6).tolist()
