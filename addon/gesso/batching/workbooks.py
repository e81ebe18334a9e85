"""An Excel workbook as tables of text, such as a CSV file would give."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

from gesso_backend.core.errors import Code, GessoError, summary

_MAX_XML_BYTES = 2**25  # unpacked. 5,000 rows of 30 columns take about a fifth of it

Table = list[list[str]]


class NoValue(str):
    """A cell that is not empty and yet has no value. Its text says why."""


def tables(file: bytes, name: str) -> dict[str, Table]:
    """By title, the worksheets that are not hidden. `name` is what errors call the file."""
    import openpyxl  # on first use, since it would slow the start of Blender

    try:
        _check_size(file, name)
        with warnings.catch_warnings(action="ignore"):  # of the features that it would lose in saving
            # One reading gives either the formulas or their results.
            results = openpyxl.load_workbook(io.BytesIO(file), read_only=True, data_only=True, keep_links=False)
            written = openpyxl.load_workbook(io.BytesIO(file), keep_links=False)
            shown = [sheet for sheet in written.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _table(results[sheet.title], sheet) for sheet in shown}
    except GessoError:
        raise
    except Exception as error:  # those of zipfile, the XML parser and openpyxl share no other base
        cause = f"{name} is damaged, has a password, or is no Excel workbook ({summary(error)})."
        raise GessoError(Code.FILE, cause, "Save it again as .xlsx or CSV, without a password.") from error


def _check_size(file: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        size = sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml"))
    if size > _MAX_XML_BYTES:
        cause = f"The cells of {name} unpack to more than the limit of {_MAX_XML_BYTES // 2**20} MB."
        raise GessoError(Code.FILE, cause, "Copy the jobs to a workbook of their own, or save them as CSV.")


def _table(results: Any, written: Any) -> Table:
    results.reset_dimensions()  # some programs state them wrongly
    table = [[_text(cell, written) for cell in row] for row in results.iter_rows()]
    for merged in written.merged_cells.ranges:
        rows, column = table[merged.min_row - 1 : merged.max_row], merged.min_col - 1
        if rows and column < len(rows[0]):  # a cell that spans several rows holds for each
            for row in rows[1:]:
                row.extend([""] * (column + 1 - len(row)))
                row[column] = rows[0][column]
    return table


def _text(cell: Any, written: Any) -> str:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    match cell.value:
        case None if cell is not EMPTY_CELL and cell.data_type == "n" and written[cell.coordinate].data_type == "f":
            return NoValue(f"The formula in {cell.coordinate} has no result yet. Open the workbook, and save it.")
        case None:
            return ""
        case str(error) if cell.data_type == "e":
            return NoValue(f"Cell {cell.coordinate} shows the error {error}.")
        case str(text):
            return unescape(text).replace("\r\n", "\n")
        case bool(truth):
            return str(truth)
        case int(number) | float(number):
            width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0  # as for "007"
            return f"{number:.15g}".zfill(width)  # the digits that Excel shows
        case datetime.datetime() as moment if moment.time() == datetime.time():
            return moment.date().isoformat()
        case other:
            return str(other)
