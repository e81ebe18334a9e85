import csv
import io
import sys
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gesso.batching import naming, rows, spreadsheets
from gesso.batching.spreadsheets import RowInput
from gesso_backend.core import recipes
from gesso_backend.core.errors import GessoError
from gesso_backend.features.texture.spec import TextureOptions

HEADER = ["input", "prompt", "kind", "name", "guidance", "negative_prompt", "refine", "triangles", "loras"]
ROWS = [
    ["props/café.glb", 'old, "red" brick; mossy', "", "", "7.5", "text\nlogo", "false", "", "ink:0.8|chalk"],
    ["", "a chair", "mesh", "Stuhl.fbx", "", "", "", "12000", ""],
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("sheets")).joinpath("props").mkdir()
    (folder / "props/café.glb").touch()
    return folder


def parse(folder, text, **defaults):
    (folder / "jobs.csv").write_bytes(text if isinstance(text, bytes) else text.encode(errors="replace"))
    return rows.from_entries(spreadsheets.read(folder / "jobs.csv"), RowInput("", defaults, Path.cwd()))


def as_text(table, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


def test_a_clean_sheet(folder):
    first, second = parse(folder, as_text([HEADER, *ROWS]), size="512", views="3")
    assert (first.label, first.name, first.job.file) == ("Row 2", "café", str(folder.resolve() / "props/café.glb"))
    assert first.job.options == {
        "prompt": ROWS[0][1],
        "guidance": 7.5,
        "negative_prompt": "text\nlogo",
        "refine": False,
        "loras": (("ink", 0.8), ("chalk", 1.0)),
        "size": 512,
        "views": 3,
    }
    assert (second.name, second.job.kind, second.job.suffix) == ("Stuhl", "mesh", ".fbx")
    assert second.job.options == {"prompt": "a chair", "triangles": 12_000, "size": 512}


@given(st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r"]), st.randoms(use_true_random=True))
def test_a_sheet_as_people_save_it_gives_the_same_jobs(folder, delimiter, newline, random):
    pick = random.choice
    header = [pick([str.upper, str.title, " {} ".format])(name.replace("_", pick("_- "))) for name in HEADER]
    first, second = map(list, ROWS)
    first[0] = unicodedata.normalize(pick(["NFC", "NFD"]), first[0]).replace("/", pick("/\\"))
    first[4], first[6], first[8] = (
        pick(["7,5", " 7.50", "7,5E+00"]),
        pick(["FALSE", "No", "0"]),
        pick(["ink:0,8 | chalk", first[8]]),
    )
    second[2], second[7] = "Mesh", pick(["12,000", "12.000", "12\N{NO-BREAK SPACE}000", "12000,00", "12000.0"])
    order = random.sample(range(len(HEADER)), len(HEADER))
    table = [
        [*(row[index] for index in order), remark, ""]
        for row, remark in ((header, "Notes"), (first, "x"), (second, ""))
    ]
    table.insert(2, pick([[], [""] * 11, table[0]]))
    title = pick([[], [["Props, week 3; name"], []], [["Prompt"]], [[f"sep={delimiter}"]]])
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = as_text([*title, *table, []], delimiter=delimiter, quoting=quoting, lineterminator="\n").replace(
        "\n", newline
    )
    found, clean = parse(folder, pick(["", "\N{BYTE ORDER MARK}"]) + text), parse(folder, as_text([HEADER, *ROWS]))
    assert [(row.name, row.job) for row in found] == [(row.name, row.job) for row in clean]
    assert found[1].label == f"Row {len(title) + 4}"


WESTERN = ["café marble", "é", "Größe", "ÉTÉ À Ö", "“old” — rusty… wood", "5 € ½ m² 20°C", "Müller™ ©2024", "coração"]
WORLDWIDE = ["苔", "赤レンガ", "붉은 벽돌", "красный кирпич", "żółć", "حجر قديم", "gạch đỏ", "🧱🔥✨ brick", "Ω≈µ"]


@pytest.mark.parametrize(
    ("encoding", "prompts"),
    [("cp1252", WESTERN), *((encoding, WESTERN + WORLDWIDE) for encoding in ("utf-8", "utf-8-sig", "utf-16"))],
)
@pytest.mark.parametrize("form", ["prompt\r\n{0}", "{0}\r\ninput\tprompt\r\n{0}.glb\t{0}\r\n"])
def test_even_the_shortest_sheet_keeps_its_letters(folder, encoding, prompts, form):
    assert [parse(folder, form.format(prompt).encode(encoding))[0].prompt for prompt in prompts] == prompts


@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("cp1250", "krzesło"),
        ("cp1251", "кирпич"),
        ("cp1253", "μάρμαρο"),
        ("cp1254", "kırmızı"),  # noqa: RUF001
        ("cp1256", "رخام"),
        ("cp874", "ประตูสีฟ้า"),
        ("cp932", "錆びた樽"),
        ("cp949", "대리석"),
        ("gbk", "生锈的桶"),
    ],
)
def test_another_code_page_is_refused_and_not_garbled(folder, encoding, prompt):
    with pytest.raises(GessoError, match=f'which code page it is in: "{prompt}" could also be .*CSV UTF-8'):
        parse(folder, f"prompt\r\nrusty barrel\r\n{prompt}\r\n".encode(encoding))


def test_letters_that_two_code_pages_share_are_read(folder):
    sheet = 'input,prompt,seed\r\nprops/item_0.glb,"cerámica azul",0\r\n'
    assert parse(folder, sheet.encode("cp1252"))[0].prompt == "cerámica azul"


def test_without_the_detector_only_unicode_is_read(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardetng_py", None)
    assert [parse(folder, f"prompt\n{prompt}".encode())[0].prompt for prompt in ("oak", "café")] == ["oak", "café"]
    with pytest.raises(GessoError, match="CSV UTF-8"):
        parse(folder, "prompt\ncafé".encode("cp1252"))


@given(st.text(st.characters(exclude_categories=["C", "Z"], exclude_characters=',;"'), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(folder, prompt):
    assert parse(folder, f"{prompt}\nprompt,input\n{prompt}")[0].prompt == prompt


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("input,promt\na.glb,red", 'unknown column "promt". Did you mean "prompt"'),
        ("input,prompt,Prompt\na.glb,red,blue", 'the column "prompt" twice'),
        ("a.glb,red", "no header row"),
        ("input,prompt\n,\n", "no jobs under its header"),
        ('input,prompt\na.glb,"red\nb.glb,blue', "Row 2 of jobs.csv opens a quote"),
        ("input,prompt\na.glb,赤レンガ".encode("shift_jis"), "CSV UTF-8"),
        ("input,prompt\n" + "a.glb,red\n" * 5001, "the limit is 5,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_sheet_is_refused_by_its_cause(folder, text, cause):
    with pytest.raises(GessoError, match=cause):
        parse(folder, text)


def test_all_that_is_wrong_with_a_row_is_named_and_the_others_stand(folder):
    lines = [
        "input,prompt,seed,size,lods",
        "a.glb,red,1,big,2",
        'a.glb,red,"1,000"',
        ",red",
        "a.glb,red,,,,old",
        "a.glb,red",
    ]
    errors = [str(row.error) for row in parse(folder, "\n".join(lines))]
    assert errors[0] == "A texture job has no option lods. Size must be a whole number from 64 to 8192, not 'big'."
    assert errors[1].startswith('Seed is "1,000", which could mean 1 or 1000.')
    assert errors[2].startswith("There is no input to paint.")
    assert errors[3].startswith('"old" is under no heading.')
    assert errors[4] == "None"


def test_a_default_holds_only_where_it_fits(folder):
    recipe = recipes.new(TextureOptions("moss", steps=9), [])
    text = "input,kind,prompt,size\na.glb,,,256\na.glb\nb.png"
    small, dense, mesh = (row.job for row in parse(folder, text, density=512, model="sdxl", recipe=recipe))
    assert (small.options, dense.options) == ({"size": 256, "model": "sdxl"}, {"density": 512, "model": "sdxl"})
    assert (small.inherited["steps"], mesh.kind, mesh.options["painter"]) == (9, "mesh", "sdxl")
    assert [*mesh.inherited] == ["style", "reference", "reference_weight", "loras"]


@given(st.lists(st.sampled_from("pqrst"), max_size=5), st.lists(st.sampled_from("pqrstu"), min_size=1, max_size=5))
def test_rows_of_one_name_find_their_results_however_the_sheet_is_edited(before, after):
    numbered = ["a", "a_2", "a_3", "a_4", "a_5"]
    made = dict(zip(numbered, before, strict=False))
    names = naming.match_previous_names(["a"] * len(after), numbered[: len(after)], after, made.get)
    assert len(set(names)) == len(after)
    reused = sum(made.get(name) == job for name, job in zip(names, after, strict=True))
    assert reused == (Counter(before) & Counter(after)).total()


NAMES = (
    st.sampled_from(["a", "A", "a_2", "a.glb", "../a", "/a", "C:\\a", "=cmd()", "nul", "é" * 200, "", "-"]) | st.text()
)


@given(st.lists(NAMES, min_size=1, max_size=8))
def test_names_are_distinct_and_stay_in_the_folder(names):
    entries = [RowInput("", {"name": name, "input": "a.glb", "prompt": "red"}, Path()) for name in names]
    found = [row.name for row in rows.from_entries(entries, RowInput("", {}, Path()))]
    assert len({name.casefold() for name in found}) == len(names)
    for name in found:
        assert name[0] not in ".=+-@ " and name != "nul" and len(name.encode()) < 120
        assert not set(name) & set('/\\:<>"|?*\0\n')


@given(
    st.lists(
        st.sampled_from([*spreadsheets.columns(), *',;"\n\0', "mesh", "1", "~x"]) | st.text(max_size=3), max_size=20
    )
)
def test_any_text_gives_rows_or_a_clear_error(folder, pieces):
    try:
        found = parse(folder, "input,kind,recipe,size,like,prompts,format\n" + ",".join(pieces))
    except GessoError as error:
        assert "jobs.csv" in error.cause
    else:
        assert all(bool(row.job) != bool(row.error) for row in found)
