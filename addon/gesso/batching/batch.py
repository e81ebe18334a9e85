"""The coordinator: it checks all rows, then keeps the backend supplied until they are made."""

import json
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from gesso.batching import naming, page
from gesso.batching.concurrency import RowSteps, WorkerPool, run_concurrently
from gesso.batching.export_kind import row_kinds
from gesso.batching.folder import FORMAT, PAGE, RECORDS, Folder, Record
from gesso.batching.messages import Checked, Made, SceneSnapshot, WorkerRequest
from gesso.batching.rows import Row, RowState
from gesso.client.backend import Backend
from gesso.client.task import Summary, Task
from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import QUEUED, CountRequest, Progress
from gesso_backend.core.options import seed_or_random

_CHECKERS = 2  # Blenders
_CHECKED_AT = 0.02  # of the progress bar
_PAGE_SHARE = 0.01  # of the time, at the most, for rewriting the page on the way


@dataclass(frozen=True)
class Report(Summary):
    """How a batch has ended. As text, it is the counts and then each error."""

    rows: tuple[Row, ...] = ()
    page: Path | None = None

    def __repr__(self) -> str:
        """Short, since the console prints it."""
        return f"<gesso.Report: {self.text}>"

    @property
    def files(self) -> list[Path]:
        return [row.file for row in self.rows if row.file]

    @property
    def errors(self) -> dict[str, GessoError]:
        return {row.name: row.error for row in self.rows if row.error}

    @property
    def exit_status(self) -> int:
        return int(bool(self.errors))


@dataclass(frozen=True)
class BatchContext:
    """Where a batch runs."""

    backend: Backend  # one that is on Ray is the batch's own, and ends with it
    program: str = ""  # see `headless.Blender`
    snapshot: SceneSnapshot | None = None
    tell: Callable[[str], None] = print  # gets the problems, before any model loads


class Batch(Task[Report]):
    """What `gesso.batch(wait=False)` returns. Rows that fail are in its report, and raise nothing."""

    def __init__(
        self, rows: list[Row], output: Path, context: BatchContext, check: bool, redo: Sequence[str], overwrite: bool
    ) -> None:
        self.rows, self.cleanup = rows, ExitStack()
        self.again: Callable[..., object]  # starts the same jobs anew, and takes `redo`
        self._folder, self._context = Folder(output, overwrite), context
        self._workers = WorkerPool(context.program)
        self._checks: dict[Row, Checked] = {}
        self._inputs: dict[str, set[Path]] = defaultdict(set)  # by their names, in lower case
        self._waits: dict[Row, float] = {}  # seconds behind other rows
        self._redone: set[Row] = set()
        self._to_make: deque[Row] = deque()  # in order, from the first that is open
        for name in redo:
            if not self._folder.record(naming.file_name(name)):  # else its row may yet get that number
                self._named(name)
        self._backend_workers = 1
        self._compared, self._page_due = False, 0.0
        super().__init__(self._run(check, redo))

    @property
    def page(self) -> Path:
        return self._folder.path / PAGE

    @property
    def counts(self) -> str:
        counts = Counter(row.state for row in self.rows)
        words = {RowState.DONE: "made", RowState.WAITING: "to make", RowState.KEPT: "up to date"}
        return ", ".join(f"{counts[state]} {words.get(state, state)}" for state in RowState if counts[state]) + "."

    def _named(self, name: str) -> Row:
        wanted = {name.casefold(), naming.file_name(name).casefold()}
        if not (row := next((row for row in self.rows if row.name.casefold() in wanted), None)):
            names = ", ".join(row.name for row in self.rows[:12]) + (", and more" if self.rows[12:] else "")
            raise GessoError(Code.OPTION, f'There is no row named "{name}" to redo.', f"There are {names}.")
        return row

    def _run(self, check: bool, redo: Sequence[str]) -> Generator[Progress | None, None, Report]:
        with self.cleanup:
            self.cleanup.callback(self._workers.stop)
            if self._context.backend.launch.ray:
                self.cleanup.callback(self._context.backend.stop)
            if not check:
                self.cleanup.callback(self._folder.release)
                self._folder.claim()
                if self.page.exists() and not page.is_ours(self.page):
                    for note in self._folder.set_aside([PAGE], None):
                        self._context.tell(note)
                self.cleanup.callback(self._end)
            yield from self._check_all(redo)
            for row in () if check else self._redone:
                self._folder.redo_marker(row.name).touch()
            if not check and (rows := [row for row in self.rows if row.open]):
                for row in self.rows:
                    if row.error:
                        self._context.tell(row.complaint)
                yield from self._make_all(sorted(rows, key=lambda row: self._checks[row].models))
        problems = tuple(row.complaint for row in self.rows if row.error)
        if check:
            return Report(self.counts, problems, tuple(self.rows))
        return Report(f"{self.counts} See {self.page}", problems, tuple(self.rows), self.page)

    def _check_all(self, redo: Sequence[str]) -> Generator[Progress | None, None, None]:
        def progress(ended: int, _: Collection[Row]) -> Progress:
            return Progress("Checking", _CHECKED_AT * len(self._checks) / len(self.rows))

        yield from run_concurrently([row for row in self.rows if row.open], self._check, _CHECKERS, progress)
        for row in self.rows:
            for path in [*row.reads, *map(Path, self._checks[row].files if row in self._checks else ())]:
                self._inputs[path.name.casefold()].add(path)
        self._match_previous_names()
        marked = [row for row in self.rows if self._folder.redo_marker(row.name).exists()]
        self._redone = {*map(self._named, redo), *marked}
        yield from run_concurrently([row for row in self.rows if row.open], self._compare, 1, progress)
        self._compared = True

    def _match_previous_names(self) -> None:
        as_key = partial(json.dumps, sort_keys=True)

        @cache
        def recorded(name: str) -> str | None:
            with suppress(GessoError):  # which its row will meet again
                if record := self._folder.record(name):
                    return as_key([record.asked, record.input_hash])
            return None

        jobs = {row: as_key([self._asked(row), checked.input_hash]) for row, checked in self._checks.items()}
        stems, numbered = [row.stem for row in self.rows], [row.name for row in self.rows]
        names = naming.match_previous_names(stems, numbered, [*map(jobs.get, self.rows)], recorded)
        for row, name in zip(self.rows, names, strict=True):
            row.name = name

    def _check(self, row: Row) -> RowSteps:
        self._checks[row] = yield from self._workers.call("checking:check", self._worker_request(row))

    def _compare(self, row: Row) -> RowSteps:
        assert row.job
        self._spare_inputs([row.name + row.job.suffix])
        if row not in self._redone and (record := self._folder.record(row.name)):
            same = (record.asked, record.input_hash) == (self._asked(row), self._checks[row].input_hash)
            if same and self._folder.holds(record):
                self._settle(row, RowState.KEPT, record)
        yield from ()

    def _make_all(self, rows: list[Row]) -> Generator[Progress | None, None, None]:
        if self._context.backend.launch.ray:
            yield Progress("Starting the workers", _CHECKED_AT)
            self._backend_workers = yield from self._context.backend.run(CountRequest(), quietly=True)
        elif any(self._checks[row].models for row in rows):
            self._context.backend.warm_up()  # while the first input is opened
        started, shown, self._to_make = time.monotonic(), 0.0, deque(rows)

        def progress(ended: int, running: Collection[Row]) -> Progress:
            nonlocal shown
            while self._to_make and not self._to_make[0].open:
                self._to_make.popleft()
            shown = max(shown, (ended + sum(0.9 * row.status.fraction for row in running)) / len(rows))
            left = (time.monotonic() - started) * (1 - shown) / shown if shown * len(rows) > 0.2 else None
            return Progress(f"{ended} of {len(rows)} done", _CHECKED_AT + (1 - _CHECKED_AT) * shown, left)

        # With one Blender more than there are workers, reading and writing never keep a worker waiting for long.
        yield from run_concurrently(rows, self._make, self._backend_workers + 1, progress)

    def _make(self, row: Row) -> RowSteps:
        assert row.job
        row.state, row.status, checked = RowState.RUNNING, Progress("Opening"), self._checks[row]
        before, started = self._folder.record(row.name), time.monotonic()
        earlier = before.recipe["options"]["seed"] if before else None
        # A row that has changed keeps its seed, even one from a re-roll, unless it now asks for another.
        asked = checked.options.get("seed")
        kept = earlier if before and before.asked["options"].get("seed") == asked else asked
        seed = seed_or_random(None if row in self._redone else kept)
        staging = self._folder.new_staging(row.name)
        try:
            output, folder = staging / (row.name + row.job.suffix), self._folder.path
            name = "" if row_kinds()[row.job.kind].edits_input and row.name == row.job.input_name else row.name
            request = replace(self._worker_request(row), output=str(output), seed=seed, folder=str(folder), name=name)
            made: Made = yield from self._workers.call("making:make", request, partial(self._serve, row))
            self._spare_inputs(list(made.files))
            source = self._folder.relative(row.job.file) or ", ".join(row.job.objects)
            recipe = recipes.with_paths(made.recipe, self._folder.relative)
            same_prompt = before and before.recipe["options"].get("prompt") == recipe["options"].get("prompt")
            same_job = before and same_prompt and self._folder.relative(before.input) == source
            notes = made.notes + self._folder.set_aside(made.files, before if same_job else None)
            if not before:  # whatever has the record's name is not one
                notes += self._folder.set_aside([f"{RECORDS}/{row.name}.json"], None)
            elif row in self._redone:
                notes.append(f"It was re-rolled, and had the seed {earlier}.")
            seconds = round(time.monotonic() - started - self._waits.pop(row, 0), 1)
            facts = self._asked(row), source, checked.input_hash, recipe, made.files, seconds, notes
            self._folder.commit(row.name, record := Record(FORMAT, *facts, staging.name, made.pictures))
        finally:
            self._folder.finish(staging)
        self._settle(row, RowState.DONE, record)
        if (now := time.monotonic()) > self._page_due:
            page.write(self.rows, self.page)
            self._page_due = now + (time.monotonic() - now) / _PAGE_SHARE

    def _serve(self, row: Row, request: object) -> Generator[None, None, Any]:
        models, ticked = self._checks[row].models, time.monotonic()
        row.status = replace(row.status, stage=QUEUED)
        while self._backend_workers == 1 and self._checks[self._to_make[0]].models != models:
            yield  # or one backend would swap models back and forth
        with closing(self._context.backend.run(request)) as stream:
            while True:
                try:
                    update = next(stream)
                except StopIteration as end:
                    row.status = replace(row.status, stage="Writing")
                    return end.value
                waited, ticked = time.monotonic() - ticked, time.monotonic()
                self._waits[row] = self._waits.get(row, 0) + waited * (row.status.stage == QUEUED)
                if isinstance(update, Progress):
                    row.status = update
                elif update is None:
                    yield

    def _worker_request(self, row: Row) -> WorkerRequest:
        assert row.job
        return WorkerRequest(row.job, self._context.snapshot, self._context.backend.launch.ray in ("", "local"))

    def _asked(self, row: Row) -> dict[str, Any]:
        assert row.job
        outputs = {"kind": row.job.kind, "format": row.job.suffix, "preset": row.job.preset}
        outputs |= {"engine": row.job.engine} if row.job.engine else {}
        return outputs | {"template": row.job.template, "options": self._checks[row].options}

    def _spare_inputs(self, files: list[str]) -> None:
        for path in (path for file in files if (path := self._folder.path / file).exists()):
            if any(each.exists() and each.samefile(path) for each in self._inputs[path.name.casefold()]):
                cause = f"Its result would overwrite {path}, which is an input."
                raise GessoError(Code.FILE, cause, "Give the row another name, or choose another folder.")

    def _settle(self, row: Row, state: RowState, record: Record) -> None:
        row.state, row.record, row.file = state, record, self._folder.path / next(iter(record.files))

    def _end(self) -> None:
        for row in self.rows:
            row.cancel()
        if self._compared:  # else the page that is there knows more
            page.write(self.rows, self.page)
