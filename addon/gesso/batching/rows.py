"""A batch's rows: the name of each, and how far it has come."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from gesso.batching import cells, naming, spreadsheets
from gesso.batching.folder import Record
from gesso.batching.messages import RowJob
from gesso.batching.row_jobs import job_for
from gesso_backend.core import job_kinds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import Refers


class RowState(StrEnum):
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
    stem: str = field(repr=False)  # the name that it asked for
    reads: list[Path] = field(repr=False)  # what it may mean as files, even if it is faulty
    job: RowJob | None = field(default=None, repr=False)
    state: RowState = RowState.WAITING
    error: GessoError | None = None
    file: Path | None = None  # once it is there and up to date, as is the record
    record: Record | None = field(default=None, repr=False)
    status: Progress = field(default=Progress("Waiting"), repr=False)

    @property
    def open(self) -> bool:
        return self.state in (RowState.WAITING, RowState.RUNNING)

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
        self.state = RowState.CANCELLED if error.code == Code.CANCELLED else RowState.FAILED
        self.error = GessoError(error.code, error.cause, error.remedy)  # without the traceback, which holds its arrays

    def cancel(self) -> None:
        if self.open:
            self.fail(GessoError(Code.CANCELLED, "It was cancelled."))


def from_entries(entries: Sequence[spreadsheets.RowInput], defaults: spreadsheets.RowInput) -> list[Row]:
    """Those whose problems show without Blender have failed. A default that a row's kind lacks is not for that row."""
    if len(entries) > spreadsheets.MAX_ROWS:
        raise GessoError(Code.INPUT, f"There are {len(entries):,} jobs, and the limit is {spreadsheets.MAX_ROWS:,}.")
    if unknown := sorted(defaults.values.keys() - spreadsheets.columns()):
        raise GessoError(Code.OPTION, f"There is no option named {unknown[0]}.", spreadsheets.advice_on(unknown[0]))
    rows, options = [], job_kinds.all_options()
    mesh_columns = ["input", *(name for name, option in options.items() if option.refers == Refers.OBJECT)]
    for entry, name in zip(entries, naming.distinct(entries), strict=True):
        prompt = str(entry.values.get("prompt", defaults.values.get("prompt", "")))
        texts = [text for column in mesh_columns if isinstance(text := entry.values.get(column), str)]
        reads = [cells.path_of(text, entry.folder) for text in texts]
        rows.append(row := Row(entry.label, name, prompt, naming.wanted(entry), reads))
        try:
            row.job = job_for(entry, defaults)
        except GessoError as error:
            row.fail(error)
    return rows
