"""`gesso.assemble`, and the functions that edit its shapes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bpy.types import Object

from gesso.api.calls import UNSET, job_function
from gesso.api.recipes import Recipe
from gesso.features.assemble import editing, record
from gesso.features.assemble.feature import FEATURE
from gesso.features.assemble.record import ShapeRecord
from gesso.jobs.job import Job, Result
from gesso.scene import modes, targets
from gesso_backend.core.assemblies import sliders, stored
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.assemble.spec import AssembleOptions

__all__ = ["assemble", "lock_parts", "reshape", "shape_program", "swap_part"]

Shape = Result | targets.Objects  # its empty, or any of its parts


@job_function
def assemble(
    furniture: str = UNSET,
    source: Shape | None = None,
    width: float | None = None,
    depth: float | None = None,
    height: float | None = None,
    *,
    reroll: str | Object | Iterable[str | Object] = UNSET,
    complete: bool = UNSET,
    takes: int | None = None,
    model: str = UNSET,
    seed: int | None = None,
    wait: bool = True,
    recipe: Recipe | None = None,
    **options: Any,
) -> Result | Job:
    """Add a piece of furniture of that kind at the 3D cursor, as named parts under an empty. Sizes are in metres.

    A `source` that is your own mesh gets an editable copy instead. One that Gesso assembled gets a new take, in which
    the parts to `reroll` are made anew, or with `complete` those that it lacks are added. The further options are in
    docs/furniture.md. A `recipe` supplies those that are not given. Returns a Result, or at once a Job if `wait` is
    False. Raises GessoError, and then the scene is as it was.
    """
    if isinstance(reroll, Object | Iterable) and not isinstance(reroll, str):
        chosen = [reroll] if isinstance(reroll, Object) else list(reroll)
        parts = [each for each in chosen if not isinstance(each, str)]
        lines = _lines_of(parts)[1] if parts else []
        # With a dot, a name means that one line, and not all of its role.
        reroll = ", ".join([each for each in chosen if isinstance(each, str)] + [f"{name}." for name in lines])
        source = parts if source is None and parts else source
    given = {"furniture": furniture, "source": source.objects[:1] if isinstance(source, Result) else source}
    given |= {"width": width, "depth": depth, "height": height, "reroll": reroll, "complete": complete}
    given |= {"takes": takes, "model": model, "seed": seed}
    return FEATURE.call([], recipe, {name: each for name, each in given.items() if each is not None} | options, wait)


def reshape(
    shape: Shape,
    width: float | None = None,
    depth: float | None = None,
    height: float | None = None,
    *,
    thickness: float | None = None,
    counts: Mapping[str, int] | None = None,
) -> list[Object]:
    """Move a shape's sliders, without the backend. Returns its empty, and then the parts that it now has."""
    before = ShapeRecord.of(root := _root_in(shape))
    given: dict[str, Any] = {"thickness": before.thickness if thickness is None else thickness, "counts": counts}
    options = AssembleOptions(width=width, depth=depth, height=height, **given)
    size = [side or own for side, own in zip(options.size, before.size, strict=True)]
    all_counts = before.counts | sliders.checked_counts(before.program, dict(options.counts))
    with modes.object_mode():
        editing.slide(root, replace(before, size=size, thickness=options.thickness, counts=all_counts))
        modes.push_undo_step("Reshape")
    return [root, *(obj for parts in record.parts_by_line(root).values() for obj in parts)]


def shape_program(shape: Shape) -> str:
    """The program as text, with a line for each group of like parts."""
    return stored.as_text(ShapeRecord.of(_root_in(shape)).shown)


def lock_parts(parts: targets.Objects, locked: bool = True) -> None:
    """A re-roll leaves locked parts as they are. Their twins and their row are locked with them."""
    editing.lock(*_lines_of(parts), locked)
    modes.push_undo_step("Lock Parts" if locked else "Unlock Parts")


def swap_part(part: Object, mesh: Object) -> None:
    """Put a copy of your own mesh in the part's box, and in those of its twins and its row."""
    root, (name, *others) = _lines_of(part)
    if others or not isinstance(mesh, Object) or mesh.type != "MESH":
        raise GessoError(Code.INPUT, "A swap takes one part, and one mesh object to put in its place.")
    with modes.object_mode():
        editing.swap(root, name, mesh)
        modes.push_undo_step("Swap Part")


def _root_in(shape: Shape) -> Object:
    roots = targets.listed(
        map(record.root_of, targets.listed(shape.objects[:1] if isinstance(shape, Result) else shape))
    )
    if len(roots) != 1:
        raise GessoError(
            Code.INPUT, "That is not one shape that Gesso assembled.", "Give its empty, or any of its parts."
        )
    return roots[0]


def _lines_of(parts: targets.Objects) -> tuple[Object, list[str]]:
    root = _root_in(parts := targets.listed(parts))
    if not (names := sorted({obj[record.LINE] for obj in parts if record.root_of(obj) and record.LINE in obj})):
        raise GessoError(Code.INPUT, f'"{root.name}" is the whole shape.', "Give some of its parts.")
    return root, names
