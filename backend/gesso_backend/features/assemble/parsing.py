"""Recovering the program of a mesh from its loose parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gesso_backend.core.assemblies import contacts
from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import MAX_PARTS, ShapeProgram, bounds_of, named
from gesso_backend.core.data import Ints
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.assemble.grouping import LikeParts, grouped, loose_part
from gesso_backend.features.assemble.roles import kind_of, role_of
from gesso_backend.features.assemble.spec import LooseParts

_ALIKE = 0.004  # of the diagonal
_WELD = 1e-6  # of the diagonal


def parse_mesh(mesh: LooseParts, kind: str, may_be_one: bool = False) -> tuple[ShapeProgram, Ints]:
    """Also each triangle's part. An empty `kind` is guessed."""
    labels = _components(mesh)
    if (count := int(labels.max()) + 1) > MAX_PARTS:
        cause = f'"{mesh.name}" has {count:,} loose parts, and the limit is {MAX_PARTS}.'
        raise GessoError(Code.INPUT, cause, "Merge its vertices by distance, or leave out small parts such as screws.")
    if count == 1 and not may_be_one:
        cause = f'"{mesh.name}" is all one piece, so it has no parts to move.'
        raise GessoError(Code.INPUT, cause, "Split its legs and boards off in Edit Mode (Mesh > Split > Selection).")
    corners = mesh.positions[mesh.triangles[np.argsort(labels, kind="stable")]].astype(float)
    program, order = parse(np.split(corners, np.bincount(labels).cumsum()[:-1]), kind, mesh.name)
    return program, np.argsort(order).astype(np.int32)[labels]


def parse(parts: Sequence[Reals], kind: str, name: str = "") -> tuple[ShapeProgram, list[int]]:
    """From each part's (triangles, 3, 3). Also, for each of the program's parts, which of them it is."""
    diagonal = float(np.linalg.norm(np.ptp(np.concatenate(parts), axis=(0, 1))))
    loose = [loose_part(number, part, "detail", None, 1e-4 * diagonal) for number, part in enumerate(parts)]
    groups, bounds = grouped(loose, _ALIKE * diagonal), bounds_of([part.line for part in loose])
    bounds[0, 2] = min(bounds[0, 2], 0)  # a top that lacks its legs is still a top
    kind = kind or kind_of([group.line for group in groups], name)
    groups = _without_loaded_rows(groups, loose)
    groups.sort(key=lambda group: -group.line.volume)
    lines = named(replace(group.line, role=role_of(group.line, bounds, kind)) for group in groups)
    members = {line.name: group.parts for line, group in zip(lines, groups, strict=True)}
    program = contacts.attached(ShapeProgram(kind, tuple(lines)))
    return program, [part for line in program.lines for part in members[line.name]]


def _without_loaded_rows(groups: list[LikeParts], loose: Sequence[LikeParts]) -> list[LikeParts]:
    """A row's inner parts move as it is spread. If one alone holds something, as a shelf does a book, it is no row."""
    program = ShapeProgram("", tuple(group.line for group in groups))
    pairs, owners = contacts.touching(program), contacts.owners(program)
    is_inner = np.concatenate(
        [((np.array(line.places) > 0) & (line.places < np.subtract(line.copies, 1))).any(1) for line in program.lines]
    )
    labels = contacts.pieces(len(owners), pairs[~is_inner[pairs].any(1)])
    is_cut_off = ~is_inner & (labels != np.bincount(labels[~is_inner]).argmax())
    both_ways = np.concatenate([pairs, pairs[:, ::-1]])
    holder, held = owners[both_ways[is_inner[both_ways[:, 0]] & is_cut_off[both_ways[:, 1]]]].T
    loaded = {
        row for row, other in zip(holder, held, strict=True) if groups[row].line.copies != groups[other].line.copies
    }
    return [
        each
        for index, group in enumerate(groups)
        for each in ([loose[part] for part in group.parts] if index in loaded else [group])
    ]


def _components(mesh: LooseParts) -> NDArray[np.intp]:
    """Each triangle's. Files cut a surface at its UV seams and sharp edges, so open edges that meet are joined."""
    edges = np.stack([mesh.triangles, np.roll(mesh.triangles, 1, 1)], 2).reshape(-1, 2).astype(np.int64)
    is_open = _counts(edges)[1] == 1
    cells = np.rint(mesh.positions / (_WELD * np.linalg.norm(np.ptp(mesh.positions, axis=0)))).astype(np.int64)
    located = np.column_stack([cells[edges[is_open].ravel()], mesh.objects.repeat(3)[is_open].repeat(2)])
    keys, counts = _counts(np.unique(located, axis=0, return_inverse=True)[1].reshape(-1, 2))
    # Where four meet, two closed parts touch along an edge, and each holds together by its other edges.
    seams = edges[is_open][counts == 2][np.argsort(keys[counts == 2], kind="stable"), 0].reshape(-1, 2)
    links = np.concatenate([edges, seams])
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(mesh.positions),) * 2)
    return np.unique(connected_components(graph, directed=False)[1][mesh.triangles[:, 0]], return_inverse=True)[1]


def _counts(edges: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each edge, a number that those with the same ends share, and how many do."""
    _, keys, counts = np.unique(np.sort(edges, 1) @ (1 << 32, 1), return_inverse=True, return_counts=True)
    return keys, counts[keys]
