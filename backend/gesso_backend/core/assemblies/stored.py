"""A program as JSON, which is checked whenever it is read, and as text for people."""

import json
import math
import re
from dataclasses import asdict, fields
from functools import lru_cache
from typing import Any

from gesso_backend.core.assemblies.forms import STATIONS, PartForm
from gesso_backend.core.assemblies.programs import KINDS, MAX_COUNT, MAX_PARTS, ROLES, PartLine, ShapeProgram, floats
from gesso_backend.core.errors import Code, GessoError

FORMAT = 1
_LONGEST_TEXT = 2**22
_LARGEST, _SMALLEST = 1e5, 1e-9  # metres


def to_json(program: ShapeProgram) -> str:
    return json.dumps({"format": FORMAT} | asdict(program), separators=(",", ":"))


@lru_cache(maxsize=32)  # since a slider reads it at every move
def from_json(text: str) -> ShapeProgram:
    try:
        _require(len(text) <= _LONGEST_TEXT, "it is too long")
        stored = _entries(json.loads(text), None, "it")
        if type(stored.get("format")) is int and stored["format"] > FORMAT:
            raise GessoError(Code.INPUT, "The shape's program was made by a later Gesso.", "Update it.")
        _require(stored.pop("format", None) == FORMAT, "it has no format")
        _entries(stored, ShapeProgram, "it")
        _require(stored["kind"] in ("", *KINDS), "its kind is unknown")
        _require(
            isinstance(stored["lines"], list) and 0 < len(stored["lines"]) <= MAX_PARTS, "it has no lines, or too many"
        )
        lines: dict[str, PartLine] = {}
        for entry in stored["lines"]:
            line = _line(entry, lines)
            lines[line.name] = line
        _require(sum(math.prod(line.copies) for line in lines.values()) <= MAX_PARTS, "it has too many parts")
    except (ValueError, RecursionError) as error:
        raise GessoError(
            Code.INPUT, f"The shape's program is damaged: {error}.", "Undo, or make the shape anew."
        ) from None
    return ShapeProgram(stored["kind"], tuple(lines.values()))


def as_text(program: ShapeProgram) -> str:
    """A line for each of its lines."""

    def triple(numbers: Any, separator: str) -> str:
        return separator.join(f"{round(each, 3) + 0:g}" for each in numbers)

    text = [f"{program.kind or 'shape'} {triple(program.size, ' x ')} m"]
    for line in program.lines:
        words = [f"{line.name}: box {triple(line.size, ' x ')} at ({triple(line.centres[0], ', ')})"]
        for axis, letter in enumerate("XYZ"):
            if line.copies[axis] > 1:
                how = "mirrored" if line.mirrored[axis] else f"repeated {line.copies[axis]} times"
                words.append(f"{how} in {letter}, {line.pitch[axis]:.3f} apart")
        words += [f"attached to {', '.join(line.attached)}"] if line.attached else []
        text.append("; ".join([*words, _form_text(line.form)]))
    return "\n".join(text)


def _form_text(form: PartForm | None) -> str:
    if not form:
        return "your own mesh"
    traits = {"round": form.round, "soft": form.soft, "leaning": any(form.lean), "bent": any(form.bend)}
    traits |= {"tapered": any(form.taper), "turned": bool(form.turning)}
    return ", ".join(name for name, value in traits.items() if value) or "bevelled"


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _entries(value: Any, of: Any, what: str) -> dict[str, Any]:
    is_whole = isinstance(value, dict) and (not of or value.keys() == {entry.name for entry in fields(of)})
    _require(is_whole, f"{what} lacks an entry, or has an unknown one")
    return value


def _numbers(value: Any, count: int, low: float, high: float, what: str, kinds: tuple[type, ...] = (int, float)) -> Any:
    is_list = isinstance(value, list) and len(value) == count
    _require(is_list and all(type(each) in kinds and low <= each <= high for each in value), f"{what} is out of range")
    return tuple(value)


def _line(value: Any, earlier: dict[str, PartLine]) -> PartLine:
    entry = _entries(value, PartLine, "a line")
    name, attached = entry["name"], entry["attached"]
    _require(isinstance(name, str) and bool(re.fullmatch(r"[a-z0-9]{1,32}", name)), "a line has no plain name")
    _require(name not in earlier, f"two lines are named {name}")
    _require(entry["role"] in ROLES, f"the role of {name} is unknown")
    is_attached = isinstance(attached, list) and all(isinstance(each, str) and each in earlier for each in attached)
    _require(is_attached, f"{name} is attached to no earlier line")
    low, high = (
        floats(_numbers(entry[end], 3, -_LARGEST, _LARGEST, f"the place of {name}")) for end in ("low", "high")
    )
    size = floats(_numbers(entry["size"], 3, _SMALLEST, _LARGEST, f"the size of {name}"))
    copies = _numbers(entry["copies"], 3, 1, MAX_COUNT, f"a count of {name}", (int,))
    mirrored = _numbers(entry["mirrored"], 3, 0, 1, f"a mirror of {name}", (bool,))
    for start, end, side, count, is_mirrored in zip(low, high, size, copies, mirrored, strict=True):
        fits = end - start > side if count > 1 else math.isclose(end - start, side, rel_tol=1e-6)
        _require(fits and (count == 2 or not is_mirrored), f"the copies of {name} do not fill its place")
    form = None if entry["form"] is None else _form(entry["form"], f"the form of {name}")
    return PartLine(entry["role"], low, high, size, copies, mirrored, form, name, tuple(attached))


def _form(value: Any, what: str) -> PartForm:
    entry = _entries(value, PartForm, what)
    (axis,), (corner, soft) = (
        _numbers([entry["axis"]], 1, 0, 2, what, (int,)),
        _numbers([entry["round"], entry["soft"]], 2, 0, 1, what),
    )
    lean, bend, taper = (_numbers(entry[name], 2, -0.95, 0.95, what) for name in ("lean", "bend", "taper"))
    turning = _numbers(entry["turning"], 0 if entry["turning"] == [] else len(STATIONS), 0.01, 1, what)
    return PartForm(axis, corner, soft, lean, bend, taper, turning)
