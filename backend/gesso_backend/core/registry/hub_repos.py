"""A hub repository's files on this machine: where they are, and which of them Gesso downloaded."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gesso_backend.core import disk, paths, records
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.headers import is_whole

_PART = r"\w[\w.-]*"


@dataclass(frozen=True)
class DownloadReceipt:
    revision: str | None = None
    files: dict[str, list[int]] = field(default_factory=dict)  # name: its `stamp` when it arrived


def stamp(path: Path) -> list[int]:
    """Enough to tell that the user has put another file in its place."""
    status = path.stat()
    return [status.st_size, int(status.st_mtime)]


@dataclass(frozen=True)
class HubRepo:
    """One repository's share of a model."""

    repository: str
    revision: str
    licence: str
    megabytes: float
    files: list[str]
    bundled: str = ""  # its folder in `weights`, if it comes with Gesso
    optional: bool = False  # it is downloaded with its model, which also runs without it
    terms: str = ""  # of a licence that must be accepted before the download: its gist
    terms_url: str = ""  # and its full text

    def __post_init__(self) -> None:
        expected = {self.repository: f"{_PART}/{_PART}", self.revision: _PART}
        for name, pattern in (*expected.items(), *((file, f"{_PART}(/{_PART})*") for file in self.files)):
            if not re.fullmatch(pattern, name):  # each becomes part of a path
                raise ValueError(f"{name!r:.40} is no plain name")

    @property
    def own_folder(self) -> Path:
        downloaded = paths.home() / "models" / self.repository.split("/")[1]
        return paths.PACKAGE / "weights" / self.bundled if self.bundled else downloaded

    @property
    def staging_dir(self) -> Path:
        """Holds the files that are still arriving, and the receipt."""
        return self.own_folder / ".gesso"

    def includes(self, other: "HubRepo") -> bool:
        return self.repository == other.repository and set(other.files) <= set(self.files)

    def snapshots(self) -> list[Path]:
        """In the hub's cache, the pinned one first."""
        folder = paths.hub_cache() / f"models--{self.repository.replace('/', '--')}" / "snapshots"
        return sorted(folder.glob("*"), key=lambda snapshot: (snapshot.name != self.revision, snapshot))

    def locate(self) -> Path | None:
        """The first folder with every file: Gesso's own, or else one in the hub's cache."""
        if not self.missing_from(self.own_folder):
            return self.own_folder
        return next((folder for folder in self.snapshots() if not self.missing_from(folder)), None)

    def missing_from(self, folder: Path) -> list[str]:
        """Full-precision weights stand in for the fp16 ones that the manifest names."""
        return [
            name
            for name in self.files
            if not is_whole(folder / name) and not is_whole(folder / name.replace(".fp16.", "."))
        ]

    def credit(self) -> dict[str, Any]:
        """For a recipe. The revision is None for a folder that the user filled, which could hold any."""
        revision: str | None = self.revision
        if (folder := self.locate()) and folder != self.own_folder:
            revision = folder.name
        elif not self.bundled:
            revision = self.receipt().revision if all(map(self.downloaded, self.files)) else None
        return {"repository": self.repository, "revision": revision, "licence": self.licence}

    def receipt(self) -> DownloadReceipt:
        with suppress(GessoError):  # without one, every file counts as the user's
            return records.read(DownloadReceipt, self.staging_dir / "receipt.json")
        return DownloadReceipt()

    def accept(self, verified: Path, name: str) -> None:
        """Put a file in its place. The receipt comes first, so that a crash cannot leave a file out of it."""
        files = self.receipt().files | {name: stamp(verified)}
        records.write(DownloadReceipt(self.revision, files), self.staging_dir / "receipt.json")
        (self.own_folder / name).parent.mkdir(parents=True, exist_ok=True)
        disk.retry_if_locked(lambda: verified.replace(self.own_folder / name))

    def downloaded(self, name: str) -> bool:
        path = self.own_folder / name
        return path.is_file() and self.receipt().files.get(name) == stamp(path)

    def stored(self, names: Collection[str]) -> list[Path]:
        """Those of the files that Gesso downloaded, and any that are still arriving."""
        arriving = [part for name in names for part in self.staging_dir.glob(f"{name.replace('/', '-')}.*.part")]
        return [self.own_folder / name for name in names if self.downloaded(name)] + arriving

    def part(self, name: str, digest: str) -> Path:
        """With the hash in its name, so that the start of one version is never finished with another."""
        return self.staging_dir / f"{name.replace('/', '-')}.{digest[:12]}.part"

    def tidy(self) -> None:
        """Once no download is left, drop the receipt and the folders that are empty."""
        downloads = self.stored(self.receipt().files)
        if self.staging_dir.exists() and not downloads and not any(self.staging_dir.glob("*.part")):
            shutil.rmtree(self.staging_dir, ignore_errors=True)
            for folder in sorted(self.own_folder.glob("**/"), reverse=True):
                with suppress(OSError):
                    folder.rmdir()
