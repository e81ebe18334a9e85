"""The backend's environment on disk, and what is wrong with it."""

import csv
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gesso_backend.core import disk, paths, records
from gesso_backend.core.errors import Code, GessoError

PYTHON_VERSION = "{}.{}".format(*sys.version_info)


def lock_file() -> Path:
    return paths.packaged("requirements-backend.txt")


def lock_digest() -> str:
    return hashlib.sha256(" ".join(lock_file().read_text().split()).encode()).hexdigest()


class SetupNeeded(GessoError):
    def __init__(self, cause: str, button: str) -> None:
        super().__init__(Code.BACKEND, cause, f"Click {button} in Gesso's panel, or run `gesso setup`.")
        self.button = button


@dataclass(frozen=True)
class EnvironmentState:
    format: Literal[1]
    build: str
    python: str  # the Blender's that made it, which the environment borrows
    python_version: str
    has_torch: bool = False
    lock: str | None = None  # the digest of the lock file, once the installation has passed its check
    packages: dict[str, list[str]] = field(default_factory=dict)  # name: its entries in site-packages


class Environment:
    def __init__(self) -> None:
        self.folder = paths.home() / "gesso-backend"
        self.venv, self.cache = self.folder / "venv", self.folder / "cache"
        self.python = self.venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def state(self) -> EnvironmentState | None:
        with suppress(GessoError):  # then Set Up starts afresh
            return records.read(EnvironmentState, self.folder / "state.json")
        return None

    def save(self, state: EnvironmentState) -> None:
        records.write(state, self.folder / "state.json")

    def problem(self) -> SetupNeeded | None:
        """Quick enough for every redraw of a panel."""
        if not (state := self.state()):
            return SetupNeeded("The backend is not set up.", "Set Up")
        if not state.lock:
            return SetupNeeded("The backend's set-up has not finished.", "Resume")
        if not self.runs(state):
            return SetupNeeded("The Python that the backend was set up with has moved or gone.", "Repair")
        if state.lock != lock_digest():
            return SetupNeeded("The backend was set up for another version of Gesso.", "Update")
        present = {path.name for path in self._site_packages(state).glob("*")}
        if lost := [name for name, entries in state.packages.items() if not present.issuperset(entries)]:
            return SetupNeeded(f"The backend lacks the package {min(lost)}.", "Repair")
        return None

    def runs(self, state: EnvironmentState) -> bool:
        return self.python.exists() and Path(state.python).exists()

    def packages(self, state: EnvironmentState) -> Iterator[tuple[str, list[str]]]:
        """Each one's name, and its entries in site-packages."""
        for name, files in self._records(state):
            yield name, sorted({file.partition("/")[0] for file in files})

    def intact(self, state: EnvironmentState) -> Iterator[tuple[str, bool]]:
        """For each package, whether every file is there and has its size."""
        site = self._site_packages(state)
        for name, files in self._records(state):
            yield name, all((site / file).is_file() and (site / file).stat().st_size == files[file] for file in files)

    def _records(self, state: EnvironmentState) -> Iterator[tuple[str, dict[str, int]]]:
        for record in sorted(self._site_packages(state).glob("*.dist-info/RECORD")):
            rows = [row for row in csv.reader(record.read_text(encoding="utf-8").splitlines()) if len(row) == 3]
            files = {file: int(size) for file, _, size in rows if size.isdigit() and not file.startswith("..")}
            yield record.parent.name.partition("-")[0], files

    def _site_packages(self, state: EnvironmentState) -> Path:
        library = "Lib" if sys.platform == "win32" else f"lib/python{state.python_version}"
        return disk.long_path(self.venv) / library / "site-packages"
