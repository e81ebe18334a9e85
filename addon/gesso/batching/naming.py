"""The names of a batch's files."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from gesso.batching.spreadsheets import RowInput, Selection
from gesso_backend.core import job_kinds
from gesso_backend.core.data import PICTURE_SUFFIXES

_NAME_BYTES = 100


def formats() -> set[str]:
    """Of all kinds of job. Not a picture's, since a row may be named after the picture that it is made from."""
    return {suffix for kind in job_kinds.kinds().values() for suffix in kind.formats}.difference(PICTURE_SUFFIXES)


def split(name: str) -> tuple[str, str]:
    """Into a stem, and the suffix if it is that of an output."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and f".{suffix.lower()}" in formats() else (name, "")


def file_name(text: str) -> str:
    """Safe on every system, in a shell and in a spreadsheet."""
    name = re.sub(r"[^\w .,()+-]+", "_", unicodedata.normalize("NFC", split(text)[0]))
    name = name.encode()[:_NAME_BYTES].decode(errors="ignore").strip("_ .,+-")
    return f"_{name}" if re.fullmatch(r"(?i)(con|prn|aux|nul|(com|lpt)\d) *(\..*)?", name) else name


def wanted(entry: RowInput) -> str:
    return file_name(str(entry.values.get("name", ""))) or derived(entry.values)


def distinct(entries: Sequence[RowInput]) -> list[str]:
    """Even where letter case does not count. A name that is given comes before one that is derived."""
    names = [*map(wanted, entries)]
    taken, numbers = set(map(str.casefold, names)), dict[str, Iterator[int]]()
    for index in sorted(range(len(entries)), key=lambda index: "name" not in entries[index].values):
        if (key := names[index].casefold()) in numbers:
            names[index] += f"_{next(number for number in numbers[key] if f'{key}_{number}' not in taken)}"
            taken.add(names[index].casefold())
        numbers.setdefault(key, itertools.count(2))
    return names


def match_previous_names(
    stems: Sequence[str], names: Sequence[str], jobs: Sequence[str | None], recorded: Callable[[str], str | None]
) -> list[str]:
    """Rows that want one name are numbered by position. This gives each the number under which it was made before.

    `jobs` say what each row asks for, and `recorded` what was made under a name.
    """
    groups, taken, found = defaultdict(list), set(map(str.casefold, names)), list(names)
    for row, stem in enumerate(stems):
        groups[stem.casefold()].append(row)
    for rows in groups.values():
        mismatched = [row for row in rows if jobs[row] and jobs[row] != recorded(names[row])]
        numbered = (f"{stems[rows[0]]}_{number}" for number in itertools.count(2))
        used = itertools.takewhile(
            lambda name: name.casefold() in taken or recorded(name), numbered if mismatched else ()
        )
        free = [names[row] for row in mismatched] + [name for name in used if name.casefold() not in taken]
        by_job = defaultdict(list)
        for name in free:
            by_job[recorded(name)].append(name)
        matched = {row: by_job[jobs[row]].pop(0) for row in mismatched if by_job[jobs[row]]}
        claimed = set(matched.values())
        left = (names[row] for row in matched if names[row] not in claimed)
        for row in mismatched:
            found[row] = matched.get(row) or (next(left) if names[row] in claimed else names[row])
    return found


def derived(values: Mapping[str, Any]) -> str:
    given = values.get("input") or values.get("image") or ""
    if isinstance(given, Selection):
        return file_name(given.name) or "job"
    stem = PureWindowsPath(str(given if isinstance(given, str) else given[0]).split("|")[0].strip(' "')).stem
    return file_name(stem) or file_name("_".join(str(values.get("prompt", "")).split()[:5])) or "job"
