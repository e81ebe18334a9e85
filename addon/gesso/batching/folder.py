"""The output folder, and the record that it keeps of each row.

A row's files are made in a staging folder. Writing its record commits them, and then they are moved into place. If the
batch dies in between, the next one finishes the move.
"""

import secrets
import shutil
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gesso_backend.core import disk, records
from gesso_backend.core.errors import Code, GessoError

FORMAT = 1
RECORDS, SET_ASIDE, PAGE = "records", "replaced", "review.html"
_WORK = ".gesso"


@dataclass(frozen=True)
class Record:
    format: int
    asked: dict[str, Any]  # the row: its kind, format and the options that are not the defaults
    input: str  # a path from the folder, or the names of objects
    input_hash: str
    recipe: dict[str, Any]  # with the seed, and the models with their licences
    files: dict[str, str]  # the SHA-256 of each, by its path in the folder. The row's own file is the first
    seconds: float
    notes: list[str]
    staging: str
    pictures: list[str]  # JPEG, in Base64


class Folder:
    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self.path, self._overwrite = path.resolve(), overwrite
        self._lock: sqlite3.Connection | None = None
        if self.path.exists() and not self.path.is_dir():
            raise GessoError(Code.FILE, f"{path} is a file.", "Name a folder for the batch's results.")

    def claim(self) -> None:
        """Until `release`, or until this process ends in any way. SQLite's is the one such lock that Blender has."""
        try:
            (self.path / _WORK).mkdir(parents=True, exist_ok=True)
            self._lock = sqlite3.connect(self.path / _WORK / "lock", timeout=0)
            self._lock.execute("BEGIN EXCLUSIVE")
        except OSError as error:
            raise GessoError(Code.FILE, f"{self.path} cannot be written to ({error.strerror}).") from error
        except sqlite3.Error as error:
            self.release()
            cause = f"Another batch is writing to {self.path}, or it cannot be locked ({error})."
            raise GessoError(Code.FILE, cause, "Wait for that one, or choose another folder.") from error
        for staging in [each for each in (self.path / _WORK).iterdir() if each.is_dir()]:
            with suppress(GessoError):  # that row is then made again, and can fail by its name
                self.finish(staging)

    def release(self) -> None:
        if self._lock:
            self._lock.close()

    def record(self, name: str) -> Record | None:
        """None if there is none, or it is damaged."""
        try:
            content = records.read_json(path := self._record_path(name))
        except GessoError:
            return None
        if isinstance(content, dict) and isinstance(version := content.get("format"), int) and version > FORMAT:
            raise GessoError(Code.FILE, f"The record {path} is from a later Gesso.", "Update it.")
        with suppress(ValueError):
            record = records.build(Record, content, path.name)
            if record.files and all((self.path / file).resolve().is_relative_to(self.path) for file in record.files):
                return record
        return None

    def relative(self, name: str) -> str:
        """A path as records hold it. Any other name stays as it is."""
        return disk.relative(name, self.path) if Path(name).is_absolute() else name

    def holds(self, record: Record) -> bool:
        return all(disk.sha256(self.path / file) == digest for file, digest in record.files.items())

    def new_staging(self, name: str) -> Path:
        """Never used twice, since the worker of a batch that was killed may still be writing."""
        (staging := self.path / _WORK / f"{secrets.token_hex(4)}-{name}").mkdir()
        return staging

    def set_aside(self, files: Collection[str], outdated: Record | None) -> list[str]:
        """Keeps whatever has one of these names unless it is as the `outdated` record has it. Returns notes."""
        notes = []
        for file in () if self._overwrite else files:
            if (digest := disk.sha256(self.path / file)) and digest != (outdated.files.get(file) if outdated else None):
                kept = (self.path / SET_ASIDE / file).with_stem(f"{Path(file).stem}-{digest[:8]}")
                self._move(self.path / file, kept)
                notes.append(f"The {file} that was there is kept as {kept.relative_to(self.path)}.")
        return notes

    def commit(self, name: str, record: Record) -> None:
        records.write(record, self._record_path(name))
        self.redo_marker(name).unlink(missing_ok=True)

    def redo_marker(self, name: str) -> Path:
        """An empty file that asks for a re-roll, so that one which is interrupted is not forgotten."""
        return self.path / _WORK / f"{name}.redo"

    def finish(self, staging: Path) -> None:
        """Moves its files into place if they were committed, and deletes it."""
        record = self.record(staging.name.partition("-")[2])
        for file in record.files if record and record.staging == staging.name else ():
            if (staging / file).exists():
                self._move(staging / file, self.path / file)
        shutil.rmtree(staging, ignore_errors=True)

    def _record_path(self, name: str) -> Path:
        return self.path / RECORDS / f"{name}.json"

    def _move(self, source: Path, target: Path) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            disk.retry_if_locked(lambda: source.replace(target))
        except OSError as error:
            raise GessoError(Code.FILE, f"{target} could not be written ({error.strerror}).") from error
