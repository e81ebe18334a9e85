"""A batch's rows: what each is to make, under which name, and how far it has come."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PureWindowsPath
from typing import Any

from gesso.batching import cells, sheets
from gesso.batching.folder import Record
from gesso.batching.orders import Task
from gesso.batching.sheets import Entry, Selection
from gesso_backend.core import recipes, records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import Options
from gesso_backend.core.splats.files import FORMATS

_MESH_FORMATS = (".glb", ".blend", ".fbx", ".usdz")  # those that are one file. The first is the default
_SUFFIXES = {"texture": _MESH_FORMATS, "mesh": _MESH_FORMATS, "splats": (*FORMATS, ".blend")}
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".tga", ".gif", ".avif", ".exr")
_NAME_BYTES = 100


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    KEPT = "kept"  # from an earlier run, and still up to date
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(eq=False)
class Row:
    label: str
    name: str
    prompt: str
    task: Task | None = field(default=None, repr=False)
    state: State = State.WAITING
    error: GessoError | None = None
    file: Path | None = None  # once it is there and up to date, as is the record
    record: Record | None = field(default=None, repr=False)
    status: Progress = field(default=Progress("Waiting"), repr=False)

    @property
    def open(self) -> bool:
        return self.state in (State.WAITING, State.RUNNING)

    @property
    def seed(self) -> int | None:
        return self.record.recipe["options"]["seed"] if self.record else None

    @property
    def notes(self) -> list[str]:
        return self.record.notes if self.record else []

    @property
    def complaint(self) -> str:
        return f"{self.label} ({self.name}): {self.error}"

    def fail(self, error: GessoError) -> None:
        self.state = State.CANCELLED if error.code == Code.CANCELLED else State.FAILED
        self.error = GessoError(error.code, error.cause, error.remedy)  # without the traceback, which holds its arrays

    def cancel(self) -> None:
        if self.open:
            self.fail(GessoError(Code.CANCELLED, "It was cancelled."))


def from_entries(entries: Sequence[Entry], defaults: Entry) -> list[Row]:
    """Those whose problems show without Blender have failed. A default that a row's kind lacks is not for that row."""
    if len(entries) > sheets.MAX_ROWS:
        raise GessoError(Code.INPUT, f"There are {len(entries):,} jobs, and the limit is {sheets.MAX_ROWS:,}.")
    if unknown := sorted(defaults.values.keys() - sheets.columns()):
        raise GessoError(Code.OPTION, f"There is no option named {unknown[0]}.", sheets.advice_on(unknown[0]))
    rows = []
    for entry, name in zip(entries, _names(entries), strict=True):
        rows.append(row := Row(entry.label, name, str(entry.values.get("prompt", defaults.values.get("prompt", "")))))
        try:
            row.task = _task(entry, defaults)
        except GessoError as error:
            row.fail(error)
    return rows


def _task(entry: Entry, defaults: Entry) -> Task:
    values, problems = defaults.values | entry.values, [*entry.problems]
    origins = dict.fromkeys(defaults.values, defaults) | dict.fromkeys(entry.values, entry)
    given, recipe = values.get("input", ""), values.get("recipe")
    file = cells.path_of(given, origins["input"].folder) if given and isinstance(given, str) else None
    is_picture = bool(file and file.suffix.lower() in _PICTURES)
    recipe_file = cells.path_of(recipe, origins["recipe"].folder) if isinstance(recipe, str) else None
    recipe = records.read_json(recipe_file) if recipe_file else recipe
    kind = _kind(
        values.get("kind") or (recipes.kind_of(recipe).kind if recipe else "mesh" if is_picture else "texture")
    )

    options = {}
    for name in values.keys() - sheets.OWN_COLUMNS:
        try:
            if name in entry.values or name in kind.definitions():
                options[name] = _option(kind, name, values[name], origins[name])
        except GessoError as error:
            problems.append(str(error))
    if file and is_picture and kind.kind != "texture":
        options["image"], file = [str(file), *options.get("image", ())], None
    if kind.kind == "texture" and not given and not entry.problems:
        problems.append("There is no input to paint. To generate an object, give the row the kind mesh or splats.")
    if problems:
        raise GessoError(Code.OPTION, " ".join(sorted(problems)))
    inherited = recipes.read(recipe_file, kind) if recipe_file else recipes.options_of(recipe, kind) if recipe else {}
    return Task(
        kind.kind,
        _suffix(values, kind.kind, "format" in entry.values),
        options,
        inherited,
        str(file or ""),
        given.objects if isinstance(given, Selection) else [],
        str(values.get("preset", "")).casefold() * (kind.kind != "splats"),
        str(values.get("template", "")),
    )


def _kind(name: object) -> type[Options]:
    word = str(name).casefold()
    if not (kind := recipes.KINDS.get({"splat": "splats", "paint": "texture"}.get(word, word))):
        raise GessoError(Code.OPTION, f"The kind must be one of {', '.join(recipes.KINDS)}, not {name!r:.40}.")
    return kind


def _option(kind: type[Options], name: str, value: Any, origin: Entry) -> Any:
    if name not in sheets.columns():
        raise GessoError(Code.OPTION, f"There is no option named {name}.", sheets.advice_on(name))
    if name not in kind.definitions():
        raise GessoError(Code.OPTION, f"A {kind.kind} job has no option {name}.")
    option = kind.definitions()[name]
    value = option.checked(cells.value_of(value, option) if isinstance(value, str) else value)

    def located(text: str) -> str:
        is_picture = PureWindowsPath(text.strip('"')).suffix.lower() in _PICTURES
        is_path = text and text not in origin.in_scene and (is_picture or name not in ("blend", "mask"))
        return str(cells.path_of(text, origin.folder)) if is_path else text

    if name in (*kind.files, "like", "blend", "mask"):  # a blend may be a prompt, and a mask a colour attribute
        return located(value) if isinstance(value, str) else [*map(located, value)]
    return value


def _suffix(values: Mapping[str, Any], kind: str, own_format: bool) -> str:
    known, named = _SUFFIXES[kind], _split(str(values.get("name", "")))[1]
    suffix = f".{str(values['format']).casefold().removeprefix('.')}" if "format" in values else known[0]
    if not own_format and (named or (suffix not in known and suffix in (*_MESH_FORMATS, *FORMATS))):
        suffix = named or known[0]
    if suffix not in known:
        raise GessoError(Code.OPTION, f"The format of a {kind} job must be one of {', '.join(known)}, not {suffix}.")
    return suffix


def _split(name: str) -> tuple[str, str]:
    """Into a stem, and the suffix if it is that of an output."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and f".{suffix.lower()}" in (*_MESH_FORMATS, *FORMATS) else (name, "")


def file_name(text: str) -> str:
    """Safe on every system, in a shell and in a spreadsheet."""
    name = re.sub(r"[^\w .,()+-]+", "_", unicodedata.normalize("NFC", _split(text)[0]))
    name = name.encode()[:_NAME_BYTES].decode(errors="ignore").strip("_ .,+-")
    return f"_{name}" if re.fullmatch(r"(?i)(con|prn|aux|nul|(com|lpt)\d) *(\..*)?", name) else name


def _names(entries: Sequence[Entry]) -> list[str]:
    """All different, even where letter case does not count. A name that is given comes before one that is derived."""
    wanted = [file_name(str(entry.values.get("name", ""))) or _derived(entry.values) for entry in entries]
    names, taken, counts = list(wanted), set(map(str.casefold, wanted)), Counter[str]()
    for index in sorted(range(len(entries)), key=lambda index: "name" not in entries[index].values):
        key = wanted[index].casefold()
        counts[key] += 1
        if counts[key] > 1:
            while f"{key}_{counts[key]}" in taken:
                counts[key] += 1
            names[index] = f"{wanted[index]}_{counts[key]}"
            taken.add(names[index].casefold())
    return names


def _derived(values: Mapping[str, Any]) -> str:
    given = values.get("input") or values.get("image") or ""
    if isinstance(given, Selection):
        return file_name(given.name) or "job"
    stem = PureWindowsPath(str(given if isinstance(given, str) else given[0]).split("|")[0].strip(' "')).stem
    return file_name(stem) or file_name("_".join(str(values.get("prompt", "")).split()[:5])) or "job"
