"""Reading a sheet of jobs as spreadsheets save it and people type it."""

import csv
import difflib
import io
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError

MAX_ROWS = 5000
OWN_COLUMNS = ("input", "kind", "name", "recipe", "format", "preset", "template")
_MAX_BYTES = 2**25
_DELIMITERS = ",;\t"
_ABOVE_THE_HEADER = 50  # rows, at the most
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")


@dataclass(frozen=True)
class Selection:
    """An input that is objects of the open file."""

    name: str
    objects: list[str]


@dataclass(frozen=True)
class Entry:
    """One job as it was given."""

    label: str  # by which the user can find it
    values: dict[str, Any]  # by column
    folder: Path  # that its paths are relative to
    problems: list[str] = field(default_factory=list)
    in_scene: Collection[str] = ()  # texts that name an object or an image of the open file, and so are no paths


def columns() -> list[str]:
    options = [name for kind in recipes.KINDS.values() for name in kind.definitions() if name != "source"]
    return list(dict.fromkeys([*OWN_COLUMNS, *options]))


def advice_on(unknown: str) -> str:
    return f'Did you mean "{difflib.get_close_matches(unknown, columns(), 1, cutoff=0)[0]}"?'


def read(path: Path) -> list[Entry]:
    """Rows are numbered as a spreadsheet shows them, and empty cells are left out."""
    text, known = _text(path), set(columns())
    # The header is the row that names the most columns, by whichever delimiter.
    guesses = [
        (len(known.intersection(map(_column, row))), -number, delimiter)
        for delimiter in _DELIMITERS
        for number, row in enumerate(_start(text, delimiter))
    ]
    found, negative, delimiter = max(guesses, key=lambda guess: guess[:2], default=(0, 0, ","))
    if not found:
        raise GessoError(Code.FILE, f"{path.name} has no header row.", "Start it with the columns input and prompt.")
    header, *rows = _rows(text, delimiter, path)[-negative:]
    names = _checked_columns(header, known, path)
    entries = [
        _entry(f"Row {number}", names, row, path.absolute().parent)
        for number, row in enumerate(rows, 2 - negative)
        if row != header
    ]
    if not (entries := [entry for entry in entries if entry.values or entry.problems]):
        raise GessoError(Code.FILE, f"{path.name} has no jobs under its header.")
    return entries


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise GessoError(Code.FILE, f"{path.name} is over the limit of {_MAX_BYTES // 2**20} MB for a sheet.")
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError as error:
        raise GessoError(Code.FILE, f"There is no sheet at {path}.") from error
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        raise GessoError(Code.FILE, f"{path.name} is not text in UTF-8.", 'Save it as "CSV UTF-8".') from error
    return text


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().casefold())


def _start(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text[: csv.field_size_limit()]), delimiter=delimiter, skipinitialspace=True)
    return [row for _, row in zip(range(_ABOVE_THE_HEADER), reader, strict=False)]


def _rows(text: str, delimiter: str, path: Path) -> list[list[str]]:
    # Not strict, which would refuse a space after a closing quote. So a last row of our own shows an unclosed one.
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(f"{text}\nend"), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a field without end
        rows.append([])
    if rows[-1] != ["end"]:
        raise GessoError(Code.FILE, f"Row {len(rows)} of {path.name} opens a quote that is never closed.")
    return rows[:-1]


def _checked_columns(header: list[str], known: set[str], path: Path) -> list[str | None]:
    """None for a column of remarks, and an empty name for one without a heading."""
    names = [None if name.startswith("#") or name in _REMARKS else name for name in map(_column, header)]
    unknown = [(cell.strip(), name) for cell, name in zip(header, names, strict=True) if name and name not in known]
    if unknown:
        causes = [f'{path.name} has the unknown column "{cell:.60}". {advice_on(name)}' for cell, name in unknown[:5]]
        raise GessoError(Code.FILE, " ".join(causes), "To keep a column of your own, start its heading with #.")
    if twice := [name for name in known if names.count(name) > 1]:
        raise GessoError(Code.FILE, f'{path.name} has the column "{min(twice)}" twice.')
    return names


def _entry(label: str, names: list[str | None], row: list[str], folder: Path) -> Entry:
    cells = [(names[index] if index < len(names) else "", cell.strip()) for index, cell in enumerate(row)]
    strays = [cell for name, cell in cells if cell and name == ""]
    problems = [f'"{cell:.60}" is under no heading. Put quotes around text that has commas.' for cell in strays[:1]]
    return Entry(label, {name: cell for name, cell in cells if name and cell}, folder, problems)
