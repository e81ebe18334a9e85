"""A shape in the scene: an empty that keeps the program and the sliders, with a child for each part."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Self

from bpy.types import Object

from gesso.scene.history import child_takes
from gesso_backend.core import records
from gesso_backend.core.assemblies import sliders, stored
from gesso_backend.core.assemblies.programs import ShapeProgram, floats
from gesso_backend.core.assemblies.sliders import THICKNESS_RANGE, ShapeSliders
from gesso_backend.core.errors import Code, GessoError

LINE, PLACE = "gesso_line", "gesso_place"  # on a part: its line's name, and its number along each axis
ROLE = "gesso_part_role"  # on a material that Gesso made for one


@dataclass(frozen=True)
class ShapeRecord:
    """Its format is that of its program."""

    program_json: str
    size: list[float]
    thickness: float = 1.0
    counts: dict[str, int] = field(default_factory=dict)
    locked: list[str] = field(default_factory=list)
    palette: int = 0  # the seed of its colours, so that new parts match the others

    @classmethod
    def at_rest(cls, program: ShapeProgram, palette: int) -> Self:
        return cls(stored.to_json(program), list(floats(program.size)), palette=palette)

    @classmethod
    def of(cls, root: Object) -> Self:
        try:
            record = records.build(cls, json.loads(root[child_takes.STATE]), "it")
            is_sized = len(record.size) == 3 and all(0 < side < 1e5 for side in record.size)
            if not (is_sized and record.palette >= 0 and THICKNESS_RANGE[0] <= record.thickness <= THICKNESS_RANGE[1]):
                raise ValueError("a slider is out of range")
        except (TypeError, ValueError, RecursionError) as error:
            cause = f'The program of "{root.name}" is damaged: {error}.'
            raise GessoError(Code.INPUT, cause, "Undo, or make the shape anew.") from None
        return record

    @property
    def program(self) -> ShapeProgram:
        return stored.from_json(self.program_json)

    @cached_property
    def shown(self) -> ShapeProgram:
        """The program where the sliders have it."""
        counts = sliders.checked_counts(self.program, self.counts)
        return sliders.run(self.program, ShapeSliders(tuple(self.size), self.thickness, counts))

    def as_json(self) -> str:
        return json.dumps(asdict(self))


def root_of(obj: Object | None) -> Object | None:
    """The empty of the shape that the object is, or is a part of."""
    root = obj.parent if obj and LINE in obj else obj
    return root if root and child_takes.STATE in root else None


def parts_by_line(root: Object) -> dict[str, list[Object]]:
    found = defaultdict(list)
    for obj in child_takes.members(root):
        if LINE in obj and obj.type == "MESH":
            found[obj[LINE]].append(obj)
    return dict(found)
