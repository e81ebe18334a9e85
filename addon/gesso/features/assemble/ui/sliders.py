"""A shape's sliders. They store nothing themselves, but belong to its empty, so that Blender can undo a drag."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.props import FloatProperty, FloatVectorProperty, IntVectorProperty
from bpy.types import Object, UILayout

from gesso.features.assemble import editing, objects, record
from gesso.features.assemble.record import ShapeRecord
from gesso.ui.properties import about
from gesso_backend.core.assemblies import sliders
from gesso_backend.core.assemblies.programs import MAX_COUNT, floats
from gesso_backend.core.assemblies.sliders import SIZE_RANGE, THICKNESS_RANGE
from gesso_backend.core.errors import GessoError
from gesso_backend.features.assemble.spec import SIDES, AssembleOptions

_MOST_ROWS = 12


def register() -> None:
    Object.gesso_size = FloatVectorProperty(
        name="Size",
        description="Legs, rails and boards keep their thickness",
        unit="LENGTH",
        min=0,
        step=1,
        options=set(),
        get=_size,
        set=_set_size,
    )
    low, high = THICKNESS_RANGE
    Object.gesso_thickness = FloatProperty(
        default=1,
        min=low,
        max=high,
        step=1,
        get=_thickness,
        set=_set_thickness,
        **about(AssembleOptions.definitions()["thickness"]),
    )
    Object.gesso_counts = IntVectorProperty(
        name="Count",
        description="How many parts the row has",
        size=_MOST_ROWS,
        min=0,
        max=MAX_COUNT,
        options=set(),
        get=_counts,
        set=_set_counts,
    )


def unregister() -> None:
    del Object.gesso_size, Object.gesso_thickness, Object.gesso_counts


def draw(layout: UILayout, root: Object) -> None:
    column = layout.column(align=True)
    column.enabled = bpy.context.mode == "OBJECT"  # Edit Mode has a copy of the mesh, which would undo the stretch
    for axis, side in enumerate(SIDES):
        column.prop(root, "gesso_size", index=axis, text=side.title())
    column.prop(root, "gesso_thickness")
    for index, row in enumerate(_rows(ShapeRecord.of(root))):
        column.prop(root, "gesso_counts", index=index, text=f"Count of {row.name}", translate=False)


def _record(obj: Object) -> ShapeRecord | None:
    """Every object has these properties, and Blender may read them of any."""
    with suppress(GessoError):
        return state if record.root_of(obj) == obj and (state := ShapeRecord.of(obj)).program else None
    return None


def _rows(state: ShapeRecord) -> list[sliders.PartRow]:
    return [row for row in sliders.rows(state.program) if not row.is_fixed][:_MOST_ROWS]


def _slide(root: Object, state: ShapeRecord, **changes: Any) -> None:
    with suppress(GessoError):  # such as too many parts: the slider then stays where it is
        editing.slide(root, replace(state, **changes))


def _size(obj: Object) -> list[float]:
    return [side / objects.unit() for side in state.size] if (state := _record(obj)) else [0, 0, 0]


def _set_size(obj: Object, size: Sequence[float]) -> None:
    if state := _record(obj):
        least, most = np.outer(SIZE_RANGE, state.program.size)
        limited = np.multiply(size, objects.unit()).clip(np.minimum(least, state.size), np.maximum(most, state.size))
        _slide(obj, state, size=list(floats(limited)))


def _thickness(obj: Object) -> float:
    return state.thickness if (state := _record(obj)) else 1.0


def _set_thickness(obj: Object, thickness: float) -> None:
    if state := _record(obj):
        _slide(obj, state, thickness=thickness)


def _counts(obj: Object) -> list[int]:
    counts = [state.counts.get(row.name, row.count) for row in _rows(state)] if (state := _record(obj)) else []
    return counts + [0] * (_MOST_ROWS - len(counts))


def _set_counts(obj: Object, counts: Sequence[int]) -> None:
    if state := _record(obj):
        _slide(
            obj,
            state,
            counts={
                row.name: int(np.clip(count, *row.limits)) for row, count in zip(_rows(state), counts, strict=False)
            },
        )
