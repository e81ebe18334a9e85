"""Reading a spreadsheet of jobs as spreadsheets save it and people type it."""

import csv
import difflib
import io
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer

from gesso.batching import workbooks
from gesso.batching.workbooks import NoValue, Table
from gesso_backend.core import job_kinds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Refers

MAX_ROWS = 5000
OWN_COLUMNS = ("input", "kind", "name", "recipe", "format", "preset", "template", "engine")
_MAX_BYTES = 2**25
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Excel's "CSV UTF-8", "Unicode Text" and, in the West, plain "CSV"
_SAVE_AS_UTF8 = 'Save it as "CSV UTF-8".'
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD_WORKBOOKS = {
    ".xls": "an Excel 97-2003 workbook",
    ".xlsb": "an Excel binary workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
}
_SUBJECTS = ("input", "prompt", "image", "recipe")  # a job needs one of these columns
_DELIMITERS = ",;\t"
_ABOVE_THE_HEADER = 50  # rows, at the most
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")


@dataclass(frozen=True)
class Selection:
    """An input that is objects of the open file."""

    name: str
    objects: list[str]


@dataclass(frozen=True)
class RowInput:
    """One job as it was given."""

    label: str  # by which the user can find it
    values: dict[str, Any]  # by column
    folder: Path  # that its paths are relative to
    problems: list[str] = field(default_factory=list)
    in_scene: Collection[str] = ()  # texts that name an object or an image of the open file, and so are no paths


def columns() -> list[str]:
    return [*OWN_COLUMNS, *(name for name, option in job_kinds.all_options().items() if option.refers != Refers.INPUT)]


def advice_on(unknown: str) -> str:
    return f'Did you mean "{difflib.get_close_matches(unknown, columns(), 1, cutoff=0)[0]}"?'


def read(path: Path) -> list[RowInput]:
    """Rows are numbered as a spreadsheet shows them, and empty cells are left out."""
    tables = _tables(path)
    entries = [
        entry
        for title, table in tables.items()
        for entry in _entries(table, path, f" in {title}" if len(tables) > 1 else "")
    ]
    if not entries:
        raise GessoError(Code.FILE, f"{path.name} has no jobs under its header.")
    return entries


def _tables(path: Path) -> dict[str, Table]:
    """By title: a text file's one table, or a workbook's worksheets of jobs."""
    if path.suffix.lower() in _UNREAD_WORKBOOKS:
        cause = f"{path.name} is {_UNREAD_WORKBOOKS[path.suffix.lower()]}, which Gesso does not read."
        raise GessoError(Code.FILE, cause, "Save it as .xlsx or CSV.")
    if path.suffix.lower() in _WORKBOOKS:
        tables = workbooks.tables(_bytes(path), path.name)
        if of_jobs := {title: table for title, table in tables.items() if _holds_jobs(table)}:
            return of_jobs
        return {"": max(tables.values(), key=_header_rank, default=[])}
    text = _text(path)
    delimiter = max(_DELIMITERS, key=lambda delimiter: _header_rank(_start(text, delimiter)))
    return {"": _rows(text, delimiter, path) if _header(_start(text, delimiter))[0] else []}


def _entries(table: Table, path: Path, where: str) -> list[RowInput]:
    """`where` names the worksheet, among several."""
    named, index = _header(table)
    if not named:
        raise GessoError(Code.FILE, f"{path.name} has no header row.", "Start it with the columns input and prompt.")
    header, *rows = table[index:]
    names = _checked_columns(header, set(columns()), path)
    entries = [
        _entry(f"Row {number}{where}", names, row, path.absolute().parent)
        for number, row in enumerate(rows, index + 2)
        if any(row) and row != header
    ]
    return [entry for entry in entries if entry.values or entry.problems]


def _header(table: Table) -> tuple[set[str], int]:
    """The columns that it names, and its index. It is the first of the rows that name the most."""
    known = set(columns())
    found = [(known.intersection(map(_column, row)), index) for index, row in enumerate(table[:_ABOVE_THE_HEADER])]
    return max(found, key=lambda header: len(header[0]), default=(set(), 0))


def _header_rank(table: Table) -> tuple[int, int]:
    named, index = _header(table)
    return len(named), -index


def _holds_jobs(table: Table) -> bool:
    """Not so a worksheet of lists to choose from, or one that explains a column in each row."""
    named, index = _header(table)
    return not named.isdisjoint(_SUBJECTS) and (len(named) > 1 or sum(map(bool, table[index])) == 1)


def _bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise GessoError(Code.FILE, f"{path.name} is over the limit of {_MAX_BYTES // 2**20} MB for a spreadsheet.")
        return path.read_bytes()
    except FileNotFoundError as error:
        raise GessoError(Code.FILE, f"There is no spreadsheet at {path}.") from error
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} cannot be read ({error.strerror}).") from error


def _text(path: Path) -> str:
    file = _bytes(path)
    # With an empty sample, the first encoding that fits every byte wins. Judged by how much they look like prose, short
    # spreadsheets in UTF-8 would now and then be taken for Windows-1252, and those in Windows-1252 refused.
    match = charset_normalizer.from_bytes(
        file, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        cause = f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252."
        raise GessoError(Code.FILE, cause, _SAVE_AS_UTF8)
    if match.encoding == "cp1252":
        _check_code_page(file, path)
    return re.sub(r"\r\n?", "\n", str(match))


def _check_code_page(file: bytes, path: Path) -> None:
    """Nearly any bytes fit Windows-1252. A likelier code page is refused, since a few words cannot prove it either."""
    try:
        import chardetng_py
    except ImportError as error:  # it has no wheel for some distributions' Blenders
        raise GessoError(Code.FILE, f"{path.name} is not text in UTF-8 or UTF-16.", _SAVE_AS_UTF8) from error

    likeliest = chardetng_py.detect(file)
    for word in re.findall(rb'[^\s,;"]+', file):
        if (other := word.decode(likeliest, "replace")) != (western := word.decode("cp1252")):
            cause = f'{path.name} does not say which code page it is in: "{other:.60}" could also be "{western:.60}".'
            raise GessoError(Code.FILE, cause, _SAVE_AS_UTF8)


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().casefold())


def _start(text: str, delimiter: str) -> Table:
    reader = csv.reader(io.StringIO(text[: csv.field_size_limit()]), delimiter=delimiter, skipinitialspace=True)
    return [row for _, row in zip(range(_ABOVE_THE_HEADER), reader, strict=False)]


def _rows(text: str, delimiter: str, path: Path) -> Table:
    # Not strict, which would refuse a space after a closing quote. So a last row of our own shows an unclosed one.
    rows: Table = []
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


def _entry(label: str, names: list[str | None], row: list[str], folder: Path) -> RowInput:
    cells = [(names[index] if index < len(names) else "", cell) for index, cell in enumerate(row) if cell.strip()]
    strays = [cell.strip() for name, cell in cells if name == ""]
    problems = [f'"{cell:.60}" is under no heading. Put quotes around text that has commas.' for cell in strays[:1]]
    problems += [cell for name, cell in cells if name and isinstance(cell, NoValue)]
    values = {name: cell.strip() for name, cell in cells if name and not isinstance(cell, NoValue)}
    return RowInput(label, values, folder, problems)
