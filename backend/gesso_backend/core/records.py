"""Dataclasses as JSON files, checked against their annotations when they are read."""

import json
from dataclasses import MISSING, asdict, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError

MAX_BYTES = 2**25

T = TypeVar("T")


def read(kind: type[T], path: Path) -> T:
    try:
        return build(kind, read_json(path), "the file")
    except ValueError as error:
        raise _unreadable(path, error) from error


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")
        return json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise GessoError(Code.FILE, f"There is no file at {path}.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise _unreadable(path, error) from error


def write(record: Any, path: Path) -> None:
    write_text(json.dumps(asdict(record), indent=1), path)


def write_text(text: str, path: Path) -> None:
    """Whole or not at all."""
    with disk.atomic_write(path) as partial:
        partial.write_text(text, encoding="utf-8")


def build(kind: Any, value: Any, place: str) -> Any:
    """`value`, from JSON, as a `kind`. Raises a ValueError that names the `place` where it differs."""
    if kind is Any:
        return value
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        (present,) = set(arguments) - {NoneType}
        return None if value is None else build(present, value, place)
    if origin is Literal and value in arguments:
        return value
    if origin is list and isinstance(value, list):
        return [build(arguments[0], item, place) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: build(arguments[1], item, key) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return _instance(kind, value, place)
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ValueError(f"{place} holds {value!r:.40}, which does not belong there")


def _instance(kind: Any, value: dict[str, Any], place: str) -> Any:
    known = {entry.name: entry for entry in fields(kind)}
    required = {name for name, entry in known.items() if entry.default is entry.default_factory is MISSING}
    for problem, names in (("lacks", required - value.keys()), ("has the unknown entry", value.keys() - known)):
        if names:
            raise ValueError(f"{place} {problem} {min(names)!r:.40}")
    return kind(**{name: build(known[name].type, item, name) for name, item in value.items()})


def _unreadable(path: Path, error: Exception) -> GessoError:
    return GessoError(Code.FILE, f"{path} cannot be read: {error}.", "Mend the file, or delete it.")
