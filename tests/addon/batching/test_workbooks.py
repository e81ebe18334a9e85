"""Batch spreadsheets as Excel workbooks."""

import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest

from gesso.batching import rows, spreadsheets
from gesso.batching.spreadsheets import RowInput
from gesso_backend.core.errors import GessoError


def workbook(**worksheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, table in worksheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    return book


@pytest.fixture
def parse(tmp_path):
    def parse(book, replacements=None):
        """The `replacements` are made in its XML, for what openpyxl does not write."""
        book.save(saved := io.BytesIO())
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "jobs.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                text = old.read(name).decode()
                for before, after in (replacements or {}).items():
                    text = text.replace(before, after)
                new.writestr(name, text)
        return rows.from_entries(spreadsheets.read(tmp_path / "jobs.xlsx"), RowInput("", {}, Path()))

    return parse


def test_numbers_truths_and_dates_mean_what_the_cells_show(parse):
    book = workbook(
        Jobs=[
            ["Props, week 3"],
            [],
            ["Input", "Prompt", "Name", "Size", "Strength", "Refine", "Seed", "Notes"],
            ["a.glb", "café_x000D_\n赤", datetime.date(2026, 5, 7), 1024.0, 0.1 + 0.2, False, 2**31 - 1, "#N/A"],
            [],
            ["a.glb", 1984, 7, "512", None, True],
        ]
    )
    book["Jobs"]["C6"].number_format = "000"
    first, second = parse(book)
    assert [(row.label, row.name) for row in (first, second)] == [("Row 4", "2026-05-07"), ("Row 6", "007")]
    expected = {"prompt": "café\n赤", "size": 1024, "strength": 0.3, "refine": False, "seed": 2**31 - 1}
    assert first.job.options == expected
    assert second.job.options == {"prompt": "1984", "size": 512, "refine": True}


def test_a_formula_gives_its_result_and_a_cell_without_one_is_the_rows_error(parse):
    header, day = ["input", "prompt", "guidance"], datetime.date(2026, 5, 7)
    table = [header, *(["a.glb", "red", cell] for cell in ("=2*4", '=""', "=3*3", day)), ["a.glb", "#REF!"]]
    results = {
        "<f>2*4</f><v />": "<f>2*4</f><v>8</v>",
        '<c r="C3">': '<c r="C3" t="str">',  # as Excel saves an empty result
    }
    eight, empty, uncalculated, date, broken = parse(workbook(Jobs=table), results)
    assert (eight.job.options, empty.job.options) == ({"prompt": "red", "guidance": 8}, {"prompt": "red"})
    assert "The formula in C4 has no result yet" in str(uncalculated.error)
    assert "Guidance must be a number from 1 to 30, not '2026-05-07'" in str(date.error)
    assert "Cell B6 shows the error #REF!" in str(broken.error)


def test_a_merged_cell_holds_for_each_of_its_rows(parse):
    book = workbook(Jobs=[["Title"], ["input", "prompt", "size"], ["a.glb", "red", 256], [None, "blue"]])
    for cells in ("A1:C1", "A3:A4", "C3:C4"):
        book["Jobs"].merge_cells(cells)
    assert [(Path(row.job.file).name, row.job.options["size"]) for row in parse(book)] == [("a.glb", 256)] * 2


def test_every_visible_worksheet_of_jobs_is_read(parse):
    book = workbook(
        Help=[["input", "The mesh file"], ["prompt", "What to paint"]],
        Props=[["input", "prompt"], ["a.glb", "red"]],
        Lists=[["kind", "format"], ["mesh", "glb"]],
        Old=[["input", "prompt"], ["a.glb", "green"]],
        Empty=[],
        Walls=[[], ["prompt", "input"], ["blue", "b.glb"]],
    )
    book["Old"].sheet_state = "hidden"
    assert [(row.label, row.prompt) for row in parse(book)] == [("Row 2 in Props", "red"), ("Row 3 in Walls", "blue")]


def test_neither_wrong_dimensions_nor_a_far_empty_cell_matter(parse):
    book = workbook(Jobs=[["input", "prompt"], ["a.glb", "red"]])
    book["Jobs"]["XFD100000"].number_format = "0.0"
    assert [row.prompt for row in parse(book, {"A1:XFD100000": "A1"})] == ["red"]


@pytest.mark.parametrize(
    ("table", "replacements", "cause"),
    [
        ([["input", "promt"], ["a.glb", "red"]], {}, 'unknown column "promt"'),
        ([["a.glb", "red"]], {}, "no header row"),
        ([["input", "prompt"]], {}, "no jobs under its header"),
        ([["prompt"], ["red"]], {"</sheetData>": ""}, "jobs.xlsx is damaged"),
        ([["prompt"], ["red"]], {"<sheetData>": "<sheetData>" + " " * 2**25}, "limit of 32 MB"),
    ],
    ids=["column", "header", "jobs", "damaged", "large"],
)
def test_a_bad_workbook_is_refused_by_its_cause(parse, table, replacements, cause):
    with pytest.raises(GessoError, match=cause):
        parse(workbook(Jobs=table), replacements)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.xlsx", "has a password"), ("a.XLS", "Excel 97-2003"), ("a.ods", "OpenDocument"), ("a.numbers", "Numbers")],
)
def test_other_spreadsheets_are_named_with_the_way_to_convert_them(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")  # how old and encrypted workbooks start
    with pytest.raises(GessoError, match=rf"{cause}.* as \.xlsx or CSV"):
        spreadsheets.read(tmp_path / name)
